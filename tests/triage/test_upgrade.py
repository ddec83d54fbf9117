"""`upgrade`, on small projects whose packages come from an index of the test's own."""

import json
import socket
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

import workbook as wb
from tests.served import served as served
from tests.support import cli, contents_of, publish_wheels, write_files
from workbook.environments import store
from workbook.environments.repository import git
from workbook.errors import IndexDown, InputError, WorkbookError
from workbook.triage.locking.lockfile import Lockfile
from workbook.triage.place.divergence import NOT_KNOWN

PROJECT = '[project]\nname = "app"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = {}\n'
WARNS = (
    "import warnings\ndef f():\n    warnings.warn({!r}, FutureWarning, stacklevel=2)\n    return 1"
)
ONE, TWO = "def f(): return 1", "def f(): return 2"
COMPILE = ("pip", "compile", "requirements.in", "-o")


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def commit():
    git(Path.cwd(), "init", "-q")
    git(Path.cwd(), "add", ".")
    git(Path.cwd(), "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "a")


def versions(name=None):
    lock = Lockfile(name)
    return {name: str(found[-1]) for name, found in lock.versions(lock.text).items()}


@pytest.fixture
def project(index, tmp_path, monkeypatch):
    """Two packages, with one release each so far."""
    index("alpha", {"1.0": ONE})
    index("beta", {"1.0": ONE})
    job = "import alpha, beta\nprint('result', alpha.f() + beta.f())\n"
    files = {"pyproject.toml": PROJECT.format(["alpha", "beta"]), "job.py": job}
    write_files({f"app/{name}": text for name, text in files.items()})
    monkeypatch.chdir("app")
    return wb.read_command("python job.py")


@pytest.mark.heavy
def test_a_suite_holds_each_culprit_below_its_first_bad_release(tmp_path, monkeypatch):
    address = publish_wheels(tmp_path / "index", "alpha", {"1.0": WARNS.format("f will go")})
    for name in ("beta", "gamma", "follower"):
        publish_wheels(tmp_path / "index", name, {"1.0": ONE})
    settings = f'[dependency-groups]\ntest = ["pytest"]\n[[tool.uv.index]]\nurl = "{address}"\n'
    tests = "".join(
        f"def test_{name}():\n    import {name}\n    assert {name}.f() == 1\n"
        for name in ("alpha", "beta", "gamma")
    )
    stated = PROJECT.format(["alpha", "beta", "gamma", "follower"]) + settings
    write_files({"app/pyproject.toml": stated, "app/test_app.py": tests})
    monkeypatch.chdir("app")
    uv("lock")
    notes = "Project-URL: Changelog, https://example.org/alpha\n"
    publish_wheels(tmp_path / "index", "alpha", {"1.1": ONE, "2.0": "", "2.1": ""}, metadata=notes)
    publish_wheels(tmp_path / "index", "beta", {"1.1": TWO})
    publish_wheels(tmp_path / "index", "gamma", {"3.0": WARNS.format("use g instead")})
    publish_wheels(tmp_path / "index", "follower", {"1.5": "", "2.0": ""}, {"2.0": ["alpha>=2"]})

    result = cli("upgrade", "--write", "--json", "--", "pytest")
    assert result.returncode == 0, result.stderr
    answer = json.loads(result.stdout)
    assert answer["verdict"] == "reproduced"
    assert sorted(tuple(held.values()) for held in answer["held"]) == [
        ("alpha", "1.1", "2.0", ["test_app.py::test_alpha"]),
        ("beta", "1.0", "1.1", ["test_app.py::test_beta"]),
    ]
    moved = {one["package"]: (one["from"], one["to"]) for one in answer["upgraded"]}
    assert moved == {"alpha": ("1.0", "1.1"), "follower": ("1.0", "1.5"), "gamma": ("1.0", "3.0")}
    assert {"alpha==1.1", "beta==1.0"} <= set(answer["advice"]["pins"])
    assert answer["files"].keys() == {"lock", "comment", "report"}
    assert Path(answer["files"]["lock"]).samefile("uv.lock")
    assert Path("pyproject.toml").read_text() == stated
    uv("run", "--locked", "--group", "test", "pytest", "-q")
    comment = Path(answer["files"]["comment"]).read_text()
    for fact in (
        "f will go",
        "use g instead",
        "https://example.org/alpha",
        "| gamma | 1.0 | 3.0 |",
    ):
        assert fact in comment
    assert NOT_KNOWN not in comment


@pytest.mark.heavy
def test_a_changed_result_holds_a_package_and_nothing_is_written_unasked(project, index):
    write_files({"requirements.in": "alpha\nbeta\n"})
    uv(*COMPILE, "requirements.txt", "--generate-hashes")
    index("alpha", {"1.1": ONE, "1.2": TWO, "1.3": TWO})
    index("beta", {"2.0": WARNS.format("use g instead")})
    before = contents_of(".")
    found = wb.upgrade(project)
    assert contents_of(".") == before
    assert found.held == [{"package": "alpha", "version": "1.1", "first_bad": "1.2", "tests": []}]
    assert "beta==2.0 \\\n    --hash=" in found.lock
    assert found.lock.splitlines()[:2] == Path("requirements.txt").read_text().splitlines()[:2]
    assert len(found.new_warnings) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("needs, locked", [("alpha", "1.1"), ("alpha>=2.1", "2.1")])
def test_a_pull_request_gets_its_guilty_bump_and_goes_no_further(project, index, needs, locked):
    uv("lock")
    commit()
    index("alpha", {"1.1": ONE, "2.0": "", "2.1": ""})
    index("beta", {"2.0": ONE})
    write_files({"pyproject.toml": PROJECT.format([needs, "beta"])})
    uv("lock", "--upgrade")
    index("beta", {"3.0": ONE})
    found = wb.upgrade(project, base="HEAD", write=True)
    assert found.verdict == "reproduced"
    assert found.held == [{"package": "alpha", "version": "1.1", "first_bad": "2.0", "tests": []}]
    assert versions() == {"alpha": locked, "beta": "2.0"}
    assert bool(found.lock) == (needs == "alpha")


@pytest.mark.heavy
def test_an_upgrade_that_drops_a_package_in_use_is_held(project, index):
    index("alpha", {"1.0": ONE}, requires={"1.0": ["beta"]})
    write_files({"pyproject.toml": PROJECT.format(["alpha"])})
    uv("lock")
    index("alpha", {"1.1": ONE, "2.0": ONE, "2.1": ONE}, requires={"1.1": ["beta"]})
    found = wb.upgrade(project)
    assert found.held == [{"package": "alpha", "version": "1.1", "first_bad": "2.0", "tests": []}]
    assert found.upgraded == [{"package": "alpha", "from": "1.0", "to": "1.1"}]


@pytest.mark.heavy
def test_a_release_that_cannot_be_installed_is_not_written(project, index):
    uv("lock")
    index("alpha", {"2.0": ONE}, tags={"2.0": "py3-none-win_amd64"})
    index("beta", {"2.0": ONE})
    found = wb.upgrade(project, write=True)
    assert [(held["package"], held["version"]) for held in found.held] == [("alpha", "1.0")]
    assert versions() == {"alpha": "1.0", "beta": "2.0"}


@pytest.mark.heavy
def test_a_release_for_another_platform_is_marked_as_not_tested(project, index):
    index("beta", {"2.0": ONE})
    needs = ["alpha", "beta<2; os_name == 'nt'", "beta>=2; os_name != 'nt'"]
    write_files({"pyproject.toml": PROJECT.format(needs)})
    uv("lock")
    index("beta", {"1.5": ONE})
    found = wb.upgrade(project)
    assert found.upgraded == [{"package": "beta", "from": "1.0", "to": "1.5"}]
    assert "| 1.5, 2.0 | not installed here, so not tested: 1.5 |" in found.comment


@pytest.mark.heavy
def test_a_score_lets_a_better_result_through_and_holds_a_worse_one(project, index):
    uv("lock")
    index("alpha", {"2.0": "def f(): return -5"})
    index("beta", {"2.0": TWO})
    found = wb.upgrade(project, score="result")
    assert found.held == [{"package": "alpha", "version": "1.0", "first_bad": "2.0", "tests": []}]
    assert found.upgraded == [{"package": "beta", "from": "1.0", "to": "2.0"}]
    assert (found.record()["score"]["good"], found.record()["score"]["bad"]) == (2, -3)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "command", ["python job.py", "python -m unittest job", "sh -c 'python job.py'"]
)
def test_a_command_that_shows_no_result_has_only_to_pass(project, index, command):
    uv("lock")
    index("alpha", {"1.1": WARNS.format("f will go"), "2.0": TWO})
    test = "class Test(unittest.TestCase):\n    def test(self): pass"
    write_files({"job.py": f"import alpha, unittest\nassert alpha.f() == 1\n{test}"})
    found = wb.upgrade(command, write=True)
    assert versions()["alpha"] == "1.1", found.sentence


@pytest.mark.heavy
def test_a_command_that_fails_already_is_refused(project, index):
    uv("lock")
    found = wb.upgrade(project)
    assert (found.verdict, found.upgraded, found.held) == ("not_reproduced", [], [])
    index("alpha", {"2.0": ONE})
    write_files({"job.py": "import alpha\nraise ValueError('no data')"})
    result = cli("upgrade", "--write", "--", "python", "job.py")
    assert result.returncode == 2
    assert "fails before any upgrade" in result.stderr and "no data" in result.stderr
    assert versions()["alpha"] == "1.0"
    assert not store.stored_runs()  # or a flaky failure would come back all day


@pytest.mark.parametrize(
    "files, cause",
    [
        ({}, "There is no lock"),
        ({"poetry.lock": "", "requirements.txt": "alpha==1.0"}, "cannot write poetry.lock"),
        ({"requirements.txt": "alpha==1.0"}, "Nothing says what"),
        ({"uv.lock": "<<<<<<< HEAD"}, "cannot be read"),
        ({"requirements.txt": "alpha==1.0", "requirements.in": "alpha\nbeta"}, "changes beta"),
        ({"requirements.txt": "alpha==1.0", "requirements.in": "alpha>5"}, "does not match"),
    ],
)
def test_a_bad_lock_gets_its_cause(project, files, cause):
    write_files(files)
    with pytest.raises(InputError, match=cause):
        wb.upgrade(project)


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_names_the_projects_index_and_not_the_machines(
    project, index, tmp_path, monkeypatch, name
):
    with Path("pyproject.toml").open("a") as file:
        file.write(f'[[tool.uv.index]]\nurl = "{(tmp_path / "index").as_uri()}"\ndefault = true\n')
    uv("lock") if name == "uv.lock" else uv("pip", "compile", "pyproject.toml", "-o", name)
    index("alpha", {"2.0": ONE})
    mirror = publish_wheels(tmp_path / "mirror", "alpha", {"1.0": ONE, "9.0": ONE})
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX"):
        monkeypatch.setenv(variable, mirror)
    lock = Lockfile()
    lock.require_current()
    text = lock.renewed(["alpha"])
    assert "alpha-2.0" in text and "/mirror" not in text


def test_a_lock_of_the_public_index_stays_so_beside_a_mirror(tmp_path, monkeypatch):
    write_files({"app/pyproject.toml": PROJECT.format(["six"])})
    monkeypatch.chdir("app")
    uv("lock")
    monkeypatch.setenv("UV_DEFAULT_INDEX", publish_wheels(tmp_path / "mirror", "six", {"99": ""}))
    assert Lockfile().renewed(["six"]) == Path("uv.lock").read_text()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for name in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{refusing.getsockname()[1]}")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "empty"))
        with pytest.raises(IndexDown, match="lock the project on the mirror"):
            Lockfile().renewed(["six"])


@pytest.mark.parametrize(
    "words, is_refused",
    [
        ("-o {0}/decoy", False),
        ("-qo{0}/decoy --cache-dir {0}/cached -p {0}/decoy", False),
        ("--resolver=backtracking --config=pyproject.toml --no-emit-index-url", False),
        ("--index-url=https://me:****@127.0.0.1/simple", False),
        ("--directory {0}", True),
        ("--config-file={0}/decoy", True),
        ("-C--build-option=-d{0}", True),
        ("--", True),
    ],
)
def test_a_header_only_says_what_to_lock(project, tmp_path, words, is_refused):
    header = f"#    uv pip compile requirements.in {words.format(tmp_path / 'own')}\n"
    write_files({"requirements.in": "alpha", "requirements.txt": f"{header}alpha==1.0\n"})
    write_files({"../own/decoy": "mine"})
    before = contents_of(tmp_path / "own"), contents_of(".")
    if is_refused:
        with pytest.raises(InputError, match="does not repeat"):
            Lockfile()
    else:
        assert Lockfile().renewed().startswith(f"{header}alpha==1.0\n")
    assert (contents_of(tmp_path / "own"), contents_of(".")) == before


def test_an_index_may_have_its_login_in_its_address(served, monkeypatch):
    served.publish("alpha", "1.0", "2024-01-01")
    served.password = b"me:opensesame"
    address = f"http://me:opensesame@127.0.0.1:{served.server_port}"
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    settings = f'[[tool.uv.index]]\nurl = "{address}"\ndefault = true\n'
    write_files({"pyproject.toml": PROJECT.format(["alpha"]) + settings})
    uv("lock")
    served.publish("alpha", "2.0", "2024-02-01")
    text = Lockfile().renewed(["alpha"])
    assert "alpha-2.0" in text and "opensesame" not in text


def test_a_private_package_is_never_sought_on_another_index(project):
    package = '[[package]]\nname = "alpha"\nversion = "1.0"\n'
    write_files({"uv.lock": package + 'source = { registry = "http://127.0.0.1:1/simple" }'})
    with pytest.raises(InputError, match="neither the project nor"):
        Lockfile()


def test_pip_compiles_lock_keeps_its_header_and_index(project, tmp_path, monkeypatch):
    own = publish_wheels(tmp_path / "own", "alpha", {"1.0": ONE, "1.5": ONE})
    header = f"#\n#    pip-compile dev.in\n#\n--index-url {own}\n\n"
    write_files({"needs/dev.in": "alpha", "needs/dev.txt": f"{header}alpha==1.0\n"})
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    text = Lockfile("needs/dev.txt").renewed(["alpha"])
    assert text.startswith(f"{header}alpha==1.5\n")


def test_a_lock_that_changed_meanwhile_is_not_replaced(project):
    uv("lock")
    Path("uv.lock").chmod(0o600)
    lock = Lockfile()
    lock.replace(edited := f"{lock.text}# edited\n")
    assert Path("uv.lock").stat().st_mode & 0o777 == 0o600
    with pytest.raises(WorkbookError, match="has changed"):
        lock.replace(lock.text)
    assert Path("uv.lock").read_text() == edited
