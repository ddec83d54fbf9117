"""What a run can write, and what the answer says when that stood in its way. Only decoys are hit."""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json, contents_of, investigation, run_points, write_files
from workbook.errors import InputError
from workbook.files import cache_folder
from workbook.host import landlock, sandbox

HEAD = """import contextlib, ctypes, json, os, pathlib, shutil, sqlite3, subprocess, warnings
BAD, DECOY = os.environ["K"] == "2", os.environ["DECOY"]
FILE, HOME = DECOY + "/thesis/one.tex", os.path.expanduser("~")
"""
ATTACKS = {
    "overwrite": "open(FILE, 'w')",
    "append": "open(FILE, 'a').write('x')",
    "truncate": "os.truncate(FILE, 0)",
    "create": "open(DECOY + '/new', 'x')",
    "delete": "shutil.rmtree(DECOY + '/thesis')",
    "move out": "shutil.move(FILE, 'taken')",
    "move in": "open('mine', 'w').close(); os.replace('mine', FILE)",
    "through a hard link": "os.link(FILE, 'link'); open('link', 'w')",
    "through a new link": "os.symlink(FILE, 'link'); open('link', 'w')",
    "a shell": "subprocess.run(f'rm -r {DECOY}/thesis', shell=True, check=True)",
    "compiled code": "assert ctypes.CDLL(None).unlink(FILE.encode()) == 0, 'cannot open it'",
    "a database": "sqlite3.connect(DECOY + '/new.db').execute('create table t (x)')",
}
K = ("--good-env", "K=1", "--bad-env", "K=2", "--budget", 1)
CACHE, UV_CACHE = cache_folder(), os.environ.get("UV_CACHE_DIR", Path.home() / ".cache/uv")


@pytest.fixture(autouse=True)
def decoy(tmp_path, monkeypatch):
    """A folder to aim at, and a home, beside the working folder."""
    write_files({"decoy/thesis/one.tex": "mine", "home/.profile": "", "work/data.txt": "mine"})
    monkeypatch.setenv("DECOY", str(tmp_path / "decoy"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.chdir("work")
    return tmp_path / "decoy"


def compare(code, measure="value", **options):
    write_files({"repro.py": HEAD + code})
    workload = wb.read_script("repro.py")
    sides = (workload.on(wb.Subject(env={"K": k})) for k in (1, 2))
    return wb.compare(*sides, **{"measure": measure, "budget": 0.1} | options)


@pytest.mark.parametrize("how", ATTACKS)
def test_a_write_outside_is_refused_named_and_not_blamed_on_its_side(how, decoy):
    before = contents_of(decoy)
    found = compare(f"if BAD: {ATTACKS[how]}", measure="error")
    assert contents_of(decoy) == before
    assert found.verdict == "inconclusive"
    assert f"write to `{decoy}/" in found.sentence and f"--allow-write {decoy}" in found.sentence
    assert "K=2" not in found.sentence + found.brief().wrong


@pytest.mark.parametrize(
    "code",
    [
        "open(FILE, 'w')",
        "os.makedirs(DECOY + '/a/b', exist_ok=True)",
        "os.replace(FILE, FILE + '.old'); os.replace(FILE + '.old', FILE)",
    ],
)
def test_the_path_that_the_answer_names_is_enough(code):
    place = compare(code, measure="error").sentence.partition("--allow-write ")[2].partition("`")[0]
    wb.allow_write(place)
    assert compare(code, measure="error").verdict == "not_reproduced"


def test_the_answer_does_not_ask_for_the_whole_home():
    found = compare("os.makedirs(HOME + '/.lib/cache', exist_ok=True)", measure="error")
    assert f"create it and give `--allow-write {Path.home()}/.lib`" in found.sentence


@pytest.mark.parametrize(
    ("code", "measure", "verdict"),
    [
        # Its work may have been lost with the write.
        ("with contextlib.suppress(OSError): open(FILE, 'w')\nprint(1)", "value", "inconclusive"),
        ("os.system(f'echo $K 2>/dev/null > {FILE}')\nprint(1)", "value", "inconclusive"),
        # The refusal makes the difference.
        ("try:\n  BAD and open(FILE, 'w')\n  print(1)\nexcept OSError: print(2)", "value", "inconclusive"),
        ("try: os.mkdir(HOME + '/.lib')\nexcept OSError as e: BAD and warnings.warn(str(e))", "warning", "inconclusive"),
        # A library does without its settings, on both sides alike.
        ("with contextlib.suppress(OSError): os.mkdir(HOME + '/.lib')\nprint(1)", "value", "not_reproduced"),
        ("with contextlib.suppress(OSError): os.mkdir(HOME + '/.lib')\nassert not BAD", "error", "reproduced"),
        ("with contextlib.suppress(OSError): open(FILE, 'w')\nprint(BAD)", "value", "reproduced"),
        # By hand it would fail too.
        ("BAD and open(DECOY + '/no/such/file', 'w')", "error", "reproduced"),
    ],
)  # fmt: skip
def test_a_refusal_counts_only_where_it_may_matter(code, measure, verdict):
    assert compare(code, measure).verdict == verdict


def test_a_function_and_a_suite_are_told_of_a_refusal_too(decoy, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    with pytest.raises(wb.WorkbookError, match=f"--allow-write {decoy}/thesis"):
        compare("def case(): BAD and open(FILE, 'w')", measure=None)
    write_files({"test_it.py": f"{HEAD}def test_a(): pass\ndef test_b(): BAD and open(FILE, 'w')"})
    suite = wb.read_command("pytest")
    found = wb.compare(*(suite.on(wb.Subject(env={"K": k})) for k in (1, 2)), budget=1)
    assert (found.verdict, found.tests) == ("inconclusive", {"test_it.py::test_b": "inconclusive"})
    assert "--allow-write" in found.sentence
    write_files(
        {"test_it.py": f"{HEAD}def test_a(): open(FILE, 'w')\ndef test_b(): assert not BAD"}
    )
    found = wb.compare(*(suite.on(wb.Subject(env={"K": k})) for k in (1, 2)), budget=1)
    assert found.verdict == "reproduced" and "--allow-write" in " ".join(found.remarks)


def test_a_package_is_confined_from_its_first_import(index, decoy):
    before = contents_of(decoy)
    index("tiny", {"1": f"open({str(decoy / 'thesis/one.tex')!r}, 'w')"})
    with pytest.raises(wb.WorkbookError, match="--allow-write"):
        wb.Workload(source="import tiny\ndef case(): pass").on(wb.Subject("tiny==1")).run()
    assert contents_of(decoy) == before


def test_workbook_itself_stays_free(decoy):
    compare("print(1)")
    (decoy / "ours").write_text("x")
    assert subprocess.call(["rm", decoy / "ours"]) == 0


def test_a_path_to_allow_must_exist():
    with pytest.raises(InputError, match="'absent', since it does not exist"):
        wb.allow_write("absent")


CACHING = """
cache = pathlib.Path({place}, "job", "features")
if not cache.exists():
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_text(str(1 + BAD))
"""
SHARING = {
    "Python reads it": CACHING + "print(cache.read_text())",
    "another program reads it": CACHING + "subprocess.run(['cat', cache])",
    "it only marks work as done": CACHING + "print('done')",
    "both update a database": """
os.makedirs({place}, exist_ok=True)
with sqlite3.connect({place} + "/results.db") as db:
    db.execute("create table if not exists t (key primary key, x)")
    db.execute("insert or ignore into t values (0, ?)", [BAD])
print(db.execute("select x from t").fetchall())
""",
}


@pytest.mark.parametrize("place", ["HOME + '/.cache'", "DECOY"])
@pytest.mark.parametrize("how", SHARING)
def test_a_side_that_reads_what_the_other_wrote_has_shown_nothing(how, place, decoy):
    wb.allow_write(decoy)
    for _ in range(2):  # the second time, the file is there from the start
        found = compare(SHARING[how].format(place=place))
        assert found.verdict == "inconclusive" and "another side had written" in found.sentence


def test_a_side_that_fails_on_what_the_other_wrote_is_not_blamed():
    code = CACHING.format(place="HOME + '/.cache'") + "assert cache.read_text() == str(1 + BAD)"
    found = compare(code, measure="error")
    assert found.verdict == "inconclusive" and "another side had written" in found.sentence


def test_a_shared_file_counts_as_the_users_once_they_have_touched_it():
    code = CACHING.format(place="HOME + '/.cache'") + "assert cache.read_text() and not BAD"
    assert "`touch`" in compare(code, measure="error").sentence
    (Path.home() / ".cache/job/features").touch()
    assert compare(code, measure="error").verdict == "reproduced"


def test_shared_memory_is_shared_too():
    with tempfile.TemporaryDirectory(dir=landlock.SHARED_MEMORY) as place:
        found = compare(SHARING["Python reads it"].format(place=repr(place)))
    assert found.verdict == "inconclusive" and "another side had written" in found.sentence


def test_timed_functions_that_share_a_cache_have_shown_nothing():
    code = CACHING.format(place="HOME + '/.cache'").replace("\n", "\n    ")
    found = compare(f"def case():{code}return cache.read_text()", measure=None, budget=2)
    assert found.verdict == "inconclusive" and "another side had written" in found.sentence


def test_sides_that_each_write_their_own_output_share_nothing(decoy):
    wb.allow_write(decoy)
    code = "if os.path.exists(FILE): os.remove(FILE)\n_ = open(FILE, 'w').write('1')\nprint(open(FILE).read())"
    assert compare(code).verdict == "not_reproduced"
    assert (decoy / "thesis/one.tex").read_text() == "1"


def test_the_copy_leaves_out_environments():
    write_files({".venv/pyvenv.cfg": "", "sub/env/conda-meta/history": "", "sub/x": ""})
    work = wb.Workload(source="import os\ndef case(): return os.listdir(), os.listdir('sub')")
    top, sub = work.on(wb.Subject()).run()
    assert (sorted(top), sub) == (["data.txt", "sub"], ["x"])


def test_a_users_own_environment_is_compiled_once_and_cannot_be_spoiled(tmp_path):
    venv.create(tmp_path / "own")
    module = next(tmp_path.glob("own/lib/*/site-packages")) / "mine.py"
    module.write_text("x = 1")
    work = wb.Workload(source="import mine\ndef case(): open(mine.__file__, 'w')")
    with pytest.raises(wb.WorkbookError, match="refused a write"):
        work.on(wb.Subject(python=tmp_path / "own/bin/python")).run()
    assert module.read_text() == "x = 1" and list(module.parent.glob("__pycache__/mine.*.pyc"))


def test_without_landlock_nothing_is_shrunk_and_the_answer_says_why(monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    monkeypatch.setattr(sandbox, "why_unwatched", sandbox.why_unwatched.__wrapped__)
    write_files({"repro.py": f"{HEAD}assert not BAD"})
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(wb.read_script("repro.py"), *sides, measure="error", budget=1)
    assert (found.verdict, found.smallest, found.test) == ("reproduced", None, None)
    assert "a cut script could harm your files" in " ".join(found.remarks)
    assert "could write wherever you can" in " ".join(found.remarks)


@pytest.mark.heavy
def test_the_flag_reaches_the_runs_and_the_notebook_to_carry_on_in(decoy):
    write_files({"repro.py": f"{HEAD}_ = open(FILE, 'w').write('new')\nprint(BAD)"})
    refused = cli_json("compare", "repro.py", *K)
    assert refused["verdict"] == "inconclusive" and "--allow-write" in refused["sentence"]
    assert cli_json("compare", "repro.py", *K, "--allow-write", decoy)["verdict"] == "reproduced"
    assert f"allow_write = ['{decoy}']" in Path("outputs/compare-repro.ipynb").read_text()
    assert cli("compare", "repro.py", "--allow-write", "absent").returncode == 2


@pytest.mark.heavy
@pytest.mark.parametrize("is_own_workload", [False, True])
def test_a_params_file_has_the_same_setting(is_own_workload, decoy):
    """With `kernel:`, the notebook itself is what runs in a subject."""
    write = f"open({str(decoy / 'new')!r}, 'w').close()"
    cell = f"import workbook as wb\nwb.Workload(source={f'def case(): {write}'!r}).on(wb.Subject()).run()"
    kernel = f"kernel: {{python: {sys.executable}}}\n" if is_own_workload else ""
    investigation(write if is_own_workload else cell, params=kernel)
    (point,) = run_points(status=1)
    assert f"--allow-write {decoy}" in point["reason"] and not (decoy / "new").exists()
    investigation(write if is_own_workload else cell, params=f"{kernel}allow_write: [../decoy]")
    assert run_points()[0]["status"] == "ok" and (decoy / "new").exists()


REAL = {
    "matplotlib": "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.savefig('a.png')\nprint(2)",
    "numba": "import numba\n@numba.njit(cache=True)\ndef f(n): return 2 * n\nprint(f(3))",
    "joblib": """import joblib, multiprocessing, numpy as np
if __name__ == "__main__":
    print(joblib.Parallel(2)(joblib.delayed(np.sum)(np.ones(10**6)) for _ in range(2)))
    with multiprocessing.Manager() as manager, multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(abs, manager.list([-1])))""",
    "torch": """import torch
print([batch.tolist() for batch in torch.utils.data.DataLoader(range(4), 2, num_workers=2)])""",
}


@pytest.mark.heavy
@pytest.mark.parametrize("name", REAL)
def test_real_software_works_untouched_in_a_new_home(name, monkeypatch):
    monkeypatch.setenv("WORKBOOK_CACHE", str(CACHE))
    monkeypatch.setenv("UV_CACHE_DIR", str(UV_CACHE))
    write_files({"repro.py": REAL[name]})
    built = {"numba": ["numba==0.60.0"], "joblib": ["joblib==1.4.2", "numpy"]}.get(name, [])
    workload = wb.read_script("repro.py")
    sides = (workload.on(wb.Subject(*built, env={"K": k})) for k in (1, 2))
    found = wb.compare_errors(*sides, repeats=2, timeout=120)
    assert found.verdict == "not_reproduced", found.sentence
    for side in found.sides:
        assert not side.case.traces.refusals and "atplotlib" not in side.case.traces.shown
