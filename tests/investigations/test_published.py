"""Each published page's script, downloaded and run as the page says."""

import ast
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

import workbook as wb
from tests.support import ROOT, downloads

PUBLISHED = ROOT / "outputs/published"
NAMES = sorted(path.stem for path in (ROOT / "params").glob("*.yaml"))
TIME = r"([\d.e+-]+) ms a call"


def sides_of(script):
    (assignment,) = re.findall(r"(?ms)^SIDES = (.*?)\n\n", script)
    return ast.literal_eval(assignment)


def what_it_needs(side):
    """The variables that give a script its Python and its device."""
    device = side["env"].get("WORKBOOK_DEVICE")
    if device == "gpu":  # the script takes any Vulkan device
        device = "lavapipe"
    subject = wb.Subject(python=side["python"], device=device)
    if subject.unavailable:
        pytest.skip(subject.unavailable)
    python = (subject.prefix / "bin/python").resolve()  # uv passes over a virtual environment's
    return subject.variables() | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}


def printed_by_each_side(name):
    file = f"{name}-repro.py"
    script = downloads(PUBLISHED / f"{name}.html")[file].decode()
    Path(file).write_text(script)
    sides = sides_of(script)
    variables = os.environ | {"UV_PYTHON_DOWNLOADS": "never"} | what_it_needs(sides[0])
    ran = subprocess.run(
        [find_uv_bin(), "run", "--quiet", file], env=variables, capture_output=True, text=True
    )
    printed = dict(re.findall(r"(?ms)^(\w.*?): (.*?)\(exit status 0, ", ran.stdout))
    assert list(printed) == [side["label"] for side in sides], ran.stdout + ran.stderr
    return printed


def value_in(text):
    literal = re.sub(r"array\(|,\s+dtype=float32\)|digest of .*", "", text)
    return np.array(ast.literal_eval(literal), "float32" if "float32" in text else None)


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_the_sides_of_a_pages_script_differ_as_the_page_says(name):
    printed = printed_by_each_side(name)
    good, bad = printed.values()
    if re.match(TIME, good):
        assert float(re.match(TIME, bad)[1]) > float(re.match(TIME, good)[1])
    else:
        assert wb.difference(value_in(good), value_in(bad)).verdict == "reproduced"
