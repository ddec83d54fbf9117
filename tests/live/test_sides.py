"""Live sides on a real kernel, and under the runner and nbval."""

import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.notebook.live import opened
from tests.support import (
    cli,
    cli_json,
    investigation,
    record_of,
    wait_for,
    write_files,
    write_notebook,
)
from workbook.notebook import columns, pieces
from workbook.records import ipynb

pytestmark = pytest.mark.heavy
OLD = "import time\ndef total(items): return sum(items)\ndef wait(): time.sleep(0.001)"
NEW = "import time\ndef total(items): return sum(items[1:])\ndef wait(): time.sleep(0.02)"


@pytest.fixture(autouse=True)
def tally(index, monkeypatch):
    index("tally", {"1.0": OLD, "2.0": OLD, "3.0": NEW})
    Path("work").mkdir()
    monkeypatch.chdir("work")


class Typist:
    """Adds one cell after another."""

    def __init__(self, notebook):
        self.notebook = notebook

    def __call__(self, source):
        cell = type(self.notebook.cells[0])(self.notebook.cells[0], source=source)
        cell |= {"id": f"cell-{len(self.notebook.cells)}", "metadata": {}}
        self.notebook.cells.append(cell)
        self.notebook.notebook.cells.append(cell)
        self.notebook.run(-1)
        return self.notebook.shown(-1)

    def values(self, expression):
        """On each side, or once if they are equal."""
        return re.findall(
            r"=(\S*)=", re.sub("<.*?>", " ", self(f"%%sides\nprint(f'={{{expression}}}=')"))
        )

    @property
    def errors(self):
        return [one["ename"] for one in self.notebook.cells[-1].outputs if "ename" in one]


@pytest.fixture
def run():
    with opened(write_notebook("live.ipynb", "%load_ext workbook")) as notebook:
        notebook.run()
        yield Typist(notebook)


def test_each_side_keeps_its_state_in_a_copy_that_follows_edits(run):
    write_files({"data.txt": "1 2 3", "gone.txt": "", "kept/a.txt": "mine", "../up/n.txt": "7"})
    write_files({"tally.py": "raise ImportError('a checkout must not hide the releases')"})
    assert "No sides are live" in run("%%sides\n1")
    run("%sides tally==1.0 tally==3.0")
    run("%%sides\nimport os, tally\nread = lambda: list(map(int, open('data.txt').read().split()))")
    assert run.values("tally.total(read())") == ["6", "5"]
    assert "Differs" in run("%%sides\nprint('.' * 300_000, tally.total([1]))")
    assert run.values("__name__") == ["__main__"]

    run("%%sides\nopen('own.txt', 'w').write(str(tally.total([4])))\nos.remove('kept/a.txt')")
    write_files({"data.txt": "10 20 30", "helper.py": "N = 8"})
    Path("gone.txt").unlink()
    assert run.values("tally.total(read())") == ["60", "50"]
    assert run.values('open("own.txt").read()') == ["4", "0"]
    assert run.values('__import__("helper").N + os.path.exists("gone.txt")') == ["8"]
    assert run.values('open("../up/n.txt").read()') == ["7"]
    assert Path("kept/a.txt").exists() and not Path("own.txt").exists()

    write_files({"../decoy.txt": "decoy"})
    for path in (Path("data.txt").resolve(), Path("../decoy.txt").resolve()):
        before = path.read_text()
        run(f"%%sides\nopen({str(path)!r}, 'w').write('lost')")
        run(f"%%sides\nos.remove({str(path)!r})")
        assert path.read_text() == before

    # A link that a side has put in its copy leads no later edit to a decoy outside it.
    write_files({"../decoy/a.txt": "decoy"})
    run(f"%%sides\nos.rmdir('kept')\nos.symlink({str(Path('../decoy').resolve())!r}, 'kept')")
    write_files({"kept/a.txt": "edited"})
    assert "ZeroDivisionError" in run("%%sides\nn = 5\n1 / tally.total([4])") and not run.errors
    assert Path("../decoy/a.txt").read_text() == "decoy"
    assert run.values("n") == ["5"]
    run("%%sides\nos.remove('kept')\nopen('kept', 'w').close()")
    write_files({"kept/b.txt": "new"})
    assert run.values("n") == ["5"]
    assert "--with numpy" in run("%%sides\nnp.zeros(1)")

    reply = run.notebook.client.complete("%%sides\nx = tally.to", reply=True)["content"]
    assert "%%sides\nx = tally.to"[: reply["cursor_start"]] + reply["matches"][0] == (
        "%%sides\nx = tally.total"
    )
    reply = run.notebook.client.complete("impor", reply=True)["content"]
    assert "import" in reply["matches"]


def test_a_package_that_a_cell_misses_is_added_and_the_variables_stay(index, run):
    index("tabulate", {"1.0": "WIDTH = 7"})
    index("toolz", {"1.0": "WIDTH = 9"})
    run("%sides tally==1.0 tally==3.0")
    run("%%sides\nimport os, tally\nfirst, seen = os.getpid(), []")
    run("%%sides\nimport tabulate\nwidth = tally.total([tabulate.WIDTH])")
    assert run.values("width") == ["7", "0"]
    assert "ModuleNotFoundError" in run("%%sides\nseen.append(1)\nimport toolz")
    assert run.values('len(seen) + __import__("toolz").WIDTH') == ["10"]
    assert run.values("first is not None and os.getpid() - first") == ["0"]


def test_no_secret_reaches_a_report(monkeypatch):
    secrets = ["kernel-9f3a7c1e", "shared-4b8d2e6a", "oneside-77c1d0aa", "dotenv-5e2f8b3c"]
    monkeypatch.setenv("DEPLOY_TOKEN", secrets[0])
    write_files({".env": f"DB_PASSWORD={secrets[3]}"})
    code = f"""%%sides
import os
from IPython.display import SVG
values = [os.environ.get(name, '') for name in ('DEPLOY_TOKEN', 'API_KEY', 'MY_SECRET')]
for value in [*values, open('.env').read().partition('=')[2]]:
    print('.' * {columns.MAX_LINE - 12} + value)
display(SVG(f'<svg><text>{{values[0]}}</text></svg>'))"""
    line = f"%sides MY_SECRET={secrets[2]} OTHER=1 --env API_KEY={secrets[1]}"
    with opened(write_notebook("live.ipynb", "%load_ext workbook", line, code)) as notebook:
        notebook.run()
        notebook.record()
    assert cli("report", "live.ipynb").returncode == 0
    shared = [path.read_text(errors="replace") for path in Path("outputs").rglob("*.*")]
    assert pieces.WITHHELD in Path("outputs/live.html").read_text()
    assert [one for one in secrets if one[:12] in "".join(shared)] == []


def test_an_interrupt_keeps_the_state_and_a_crash_is_replayed(run, tmp_path):
    """The sides tell the test where they are through files in the shared temporary folder."""
    run(f"import workbook as wb\nwb.allow_write({str(tmp_path)!r})")
    run("%sides SIDE=a SIDE=b")
    run(
        f"%%sides\nimport os, signal, time\nside, n = os.environ['SIDE'], 1\nsigns = {str(tmp_path)!r}"
    )

    def interrupted(code, *signs):
        def interrupt():
            for sign in signs:
                wait_for(
                    lambda sign=sign: all((tmp_path / f"{sign}{one}").exists() for one in "ab")
                )
                run.notebook.manager.interrupt_kernel()

        thread = threading.Thread(target=interrupt)
        thread.start()
        shown = run(
            f"%%sides\nsign = lambda name: open(f'{{signs}}/{{name}}{{side}}', 'w')\n{code}"
        )
        thread.join()
        assert run.errors == ["KeyboardInterrupt"]
        return shown

    # Each waits for the test, which waits for both: so they run at once.
    assert "so far" in interrupted(
        "n = 2\nprint('so far')\nsign('first') and time.sleep(999)", "first"
    )
    assert run.values("n") == ["2"]

    assert "SIGABRT" in run("%%sides\nif side == 'b': os.abort()") and not run.errors
    assert run.values("side * n") == ["aa", "bb"]

    deaf = "signal.signal(2, lambda *_: sign('heard'))\nsign('deaf') and time.sleep(999)"
    assert "SIGKILL" in interrupted(deaf, "deaf", "heard")
    assert run.values("side * n") == ["aa", "bb"]


def test_time_and_why_make_claims_from_the_state(run):
    run("%sides tally==1.0 tally==3.0")
    run("%%sides\nimport tally\nitems = [1]\nunrelated = tally.total([5])\n1 / unrelated")
    run("%%sides\nitems.append(2)\nitems")
    run("%%sides --time slower --threshold 2 --budget 20\ntally.wait()")
    run("%%sides --time broken\n1 / unrelated")
    run("%%sides --why cause --measure value\ntally.total(items)")
    assert not run.errors
    run("source = cause.comparison.cases.good.workload.source\nassert 'unrelated' not in source")
    assert not run.errors
    run("assert cause.releases['tally'].first_bad and slower.verdict == 'reproduced'")
    assert not run.errors

    run(
        f"assert (cause.divergence.cell, cause.divergence.line) == ({len(run.notebook.cells) - 2}, 2)"
    )
    assert not run.errors

    # No name leads to the cell that grows the list, so the whole state is taken.
    run("%%sides\nmore = []\ndef grow(): more.append(3)\n_ = grow()")
    run("%%sides --why hidden --measure value\ntally.total(more)")
    run("assert 'grow()' in hidden.comparison.cases.good.workload.source")
    assert not run.errors

    verdicts = {claim["id"]: claim["verdict"] for claim in run.notebook.record()["claims"]}
    assert verdicts == dict.fromkeys(["slower", "cause", "hidden"], "reproduced") | {
        "broken": "skipped"
    }
    report = cli("report", "live.ipynb")
    assert report.returncode == 0 and "Stale" not in report.stdout
    assert "flex-wrap" in Path("outputs/live.html").read_text()

    run.notebook.edit(4, "append(2)", "append(7)")
    claims = run.notebook.record()["claims"]
    stale = {claim["id"] for claim in claims if "stale" in claim}
    assert {"slower", "cause"} <= stale


def test_a_matrix_sets_the_sides_and_nbval_compares_the_sentence():
    cells = ["%load_ext workbook", "%sides tally==1.0 tally==$version"]
    cells += ["%%sides\nimport tally\ntally.total([1, int(open('n.txt').read())])"]
    params = investigation(
        *cells, parameters="version = '3.0'", params="matrix: {version: ['2.0', '3.0']}"
    )
    write_files({"n.txt": "2"})
    points = cli_json("run", params)["points"]
    assert [point["status"] for point in points] == ["ok", "ok"]
    differs = [
        entry["differs"]
        for point in points
        for entry in ipynb.entries(*ipynb.read(Path(point["notebook"]))["cells"])
        if entry["kind"] == "sides"
    ]
    assert differs == [False, True]
    assert record_of(points[1])["cells"][-1]["differs_on"] == ["tally 1.0", "tally 3.0"]

    assert any(file["path"] == "n.txt" for file in record_of(points[0])["depends"]["files"])

    assert cli("refresh", "demo.ipynb").returncode == 0
    nbval = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "demo.ipynb"]
    result = subprocess.run(nbval, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
