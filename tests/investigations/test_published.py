"""Each published page's script, downloaded and run as the page says."""

import ast
import html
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


def run_it_again(name):
    """The text of that section."""
    page = (PUBLISHED / f"{name}.html").read_text()
    section = page.partition("<h2>Run it again</h2>")[2].partition("<h2>")[0]
    return html.unescape(re.sub(r"<[^>]+>", "", section))


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_the_sides_of_a_pages_script_differ_as_the_page_says(name):
    printed, said = printed_by_each_side(name), run_it_again(name)
    if times := re.findall(f"(?m)^(.+): {TIME}$", said):
        on_the_page = {label: float(time) for label, time in times}
        here = {label: float(re.match(TIME, text)[1]) for label, text in printed.items()}
        assert sorted(here, key=here.get) == sorted(on_the_page, key=on_the_page.get)
    else:
        difference = wb.difference(*map(value_in, printed.values()))
        assert difference.verdict == "reproduced" and difference.sentence.lower() in said.lower()
