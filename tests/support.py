"""Small real notebooks, packages and processes for the tests and benchmarks."""

import base64
import html
import json
import os
import re
import subprocess
import sys
import textwrap
import time
import zipfile
from pathlib import Path

import nbformat
import psutil

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
WORKBOOK = [sys.executable, "-m", "workbook"]
CLAIM = (
    'import workbook as wb\nwb.claim("big", "n is over one", wb.finding(n > 1, f"n is {n}.",'
    " value=n))"
)


def write_notebook(path, *cells, parameters="n = 1"):
    sources = [textwrap.dedent(cell).strip() for cell in cells]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.cells.insert(
        0, nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})
    )
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python",
        "language": "python",
    }
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    return Path(path)


def investigation(*cells, params="", parameters="n = 1", name="demo"):
    """Write NAME.ipynb and NAME.yaml in the working folder."""
    write_notebook(f"{name}.ipynb", *cells, parameters=parameters)
    Path(f"{name}.yaml").write_text(f"notebook: {name}.ipynb\n{textwrap.dedent(params)}")
    return Path(f"{name}.yaml")


def cli(*arguments, env=None, **options):
    command = [*WORKBOOK, *map(str, arguments)]
    variables = os.environ | (env or {})
    return subprocess.run(
        command, capture_output=True, text=True, env=variables, timeout=900, **options
    )


def cli_json(*arguments, status=0, **options):
    result = cli(*arguments, "--json", **options)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


INTERRUPTING = """
import re, signal, sys
from workbook.cli import main, terminal
pattern, show, signals = sys.argv.pop(1), terminal.Activity.update, [signal.SIGINT]
def update(activity, name, news):
    show(activity, name, news)
    if signals and re.search(pattern, news.text):
        signal.raise_signal(signals.pop())
terminal.Activity.update = update
main.main()
"""


def interrupted(progress, *arguments):
    """The command with --json, which gets Ctrl-C once its progress matches that pattern."""
    command = [sys.executable, "-c", INTERRUPTING, progress, *map(str, arguments), "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def run_points(*arguments, **options):
    return cli_json("run", "demo", *arguments, **options)["points"]


def record_of(point):
    return json.loads(Path(point["notebook"]).with_suffix(".json").read_text())


def downloads(page):
    found = re.findall(r'download="([^"]+)" href="data:[^,]+,([^"]+)"', Path(page).read_text())
    return {html.unescape(name): base64.b64decode(content) for name, content in found}


def write_files(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def contents_of(folder):
    """Every file's bytes and mode, every link's target and every folder, by path."""
    found = {}
    for top, folders, files in os.walk(folder):
        for path in (Path(top, name) for name in folders + files):
            content = (
                os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            )
            found[str(path)] = content, path.lstat().st_mode
    return found


def publish_wheels(folder, project, sources, requires=None, tags=None, metadata=""):
    """A package index in a folder, with a wheel for each version. Returns its address."""
    page = Path(folder) / project
    page.mkdir(parents=True, exist_ok=True)
    for version, source in sources.items():
        tag, info = (tags or {}).get(version, "py3-none-any"), f"{project}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {one}\n" for one in (requires or {}).get(version, []))
        files = {
            f"{project}.py": source,
            f"{info}/METADATA": (
                f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n{needs}{metadata}"
            ),
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
        with zipfile.ZipFile(page / f"{project}-{version}-{tag}.whl", "w") as wheel:
            for name, text in files.items():
                wheel.writestr(name, text)
    links = (f'<a href="{path.name}">{path.name}</a>' for path in page.glob("*.whl"))
    (page / "index.html").write_text("\n".join(links))
    return Path(folder).absolute().as_uri()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


def descendants_of_test():
    """Live processes that inherited this test's variable, however they detached."""
    everyone = psutil.process_iter(["environ", "cmdline"])
    return [
        one
        for one in everyone
        if (one.info["environ"] or {}).get("TEST_FOLDER") == os.environ["TEST_FOLDER"]
        and "read -r line" not in " ".join(one.info["cmdline"] if one.ppid() == os.getpid() else [])
    ]
