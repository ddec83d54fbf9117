"""A stranger has published `helper`. The user's files take their own `helper` from elsewhere."""

import json
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pypi_simple import PYPI_SIMPLE_ENDPOINT

import workbook as wb
from tests.served import served as served
from tests.support import cli, publish_wheels, write_files
from workbook.environments import listings
from workbook.errors import BuildError, InputError
from workbook.triage.candidates import commits
from workbook.triage.candidates.changes import Mixes
from workbook.triage.candidates.releases import releases_from, with_releases
from workbook.triage.scripts.commands import read_command
from workbook.triage.sides.pairing import Shared

OURS, THEIRS = "WHOSE = 'ours'", "WHOSE = 'theirs'"
BACKEND = """\
import glob, shutil
def build_wheel(folder, *_, **__):
    return shutil.copy(glob.glob('built/*/*.whl')[0], folder).split('/')[-1]
"""
SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
APP = '[project]\nname = "app"\nversion = "1"\ndependencies = ["helper", "wrapper"]\n'
POETRY = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nwrapper = "*"\n'
TIED = '[tool.uv.sources]\nhelper = { index = "corp" }\n'
TIED += '[[tool.uv.index]]\nname = "corp"\nurl = "PRIVATE"\nexplicit = true\n'


class Logging(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.asked.append(self.path)
        if self.path.startswith(self.server.forbidden):
            return self.send_error(403)
        return super().send_head()

    def log_message(self, *_):
        pass


class World:
    """A public index, which is in use, and a private one, which is not."""

    def __init__(self, server, home):
        self.server, self.home = server, home
        self.public, self.private = (
            f"http://127.0.0.1:{server.server_port}/{name}" for name in ("public", "private")
        )

    def write(self, files):
        write_files(
            {
                name: text.replace("PRIVATE", self.private).replace("HOME", str(self.home))
                for name, text in files.items()
            }
        )

    @property
    def namesakes_fetched(self):
        return [path for path in self.server.asked if path.startswith("/public/helper/helper")]


@pytest.fixture
def world(index, tmp_path, monkeypatch):
    """Works in the folder `app`, beside the user's own `helper`, which is a repository."""
    publish_wheels("public", "helper", dict.fromkeys(["1", "2", "9"], THEIRS))
    publish_wheels("private", "helper", dict.fromkeys("12", OURS))
    needs = {version: ["helper"] for version in "12"}
    publish_wheels("public", "wrapper", dict.fromkeys("12", ""), needs)
    publish_wheels("public", "tiny", dict.fromkeys("12", ""))
    package(tmp_path / "helper", "helper", OURS)
    commit(tmp_path / "helper")
    (tmp_path / "app").mkdir()
    monkeypatch.chdir("app")

    def handler(*arguments):
        return Logging(*arguments, directory=tmp_path)

    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(asked=[], forbidden=())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        world = World(server, tmp_path)
        monkeypatch.setenv("UV_DEFAULT_INDEX", world.public)
        yield world
        server.shutdown()


def package(folder, name, source="", needs=(), settings=""):
    """A project whose build needs no tools."""
    publish_wheels(folder / "built", name, {"1": source}, {"1": needs})
    table = f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(needs)}\n'
    write_files(
        {folder / "backend.py": BACKEND, folder / "pyproject.toml": SYSTEM + table + settings}
    )


def commit(folder):
    author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    for words in (["init"], ["add", "."], [*author, "commit", "--allow-empty", "-m", "more"]):
        subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True)


def whose(subject):
    (module,) = subject.prefix.glob("lib/*/site-packages/helper.py")
    return module.read_text()


def of_project(good="tiny==1", bad="tiny==2"):
    write_files({"job.py": "pass"})
    return wb.matched_subjects(good, bad, workload=read_command("python job.py"))


def assert_refused(world, action, match):
    with pytest.raises(InputError, match=match) as refusal:
        action()
    assert not world.namesakes_fetched
    assert not list(world.home.glob("cache/subjects/*/lib/*/site-packages/*.dist-info"))
    return str(refusal.value)


FOLLOWED = {
    "uv path": {"pyproject.toml": APP + '[tool.uv.sources]\nhelper = { path = "../helper" }'},
    "uv git": {"pyproject.toml": APP + '[tool.uv.sources]\nhelper.git = "file://HOME/helper"'},
    "uv url": {
        "pyproject.toml": APP
        + '[tool.uv.sources]\nhelper.url = "PRIVATE/helper/helper-1-py3-none-any.whl"'
    },
    "uv workspace": {
        "pyproject.toml": APP + "[tool.uv.sources]\nhelper.workspace = true",
        "../pyproject.toml": '[tool.uv.workspace]\nmembers = ["app", "help*"]',
    },
    "poetry path": {"pyproject.toml": POETRY + 'helper = { path = "../helper" }'},
    "poetry git": {"pyproject.toml": POETRY + 'helper = { git = "file://HOME/helper" }'},
    "git line": {"requirements.txt": "git+file://HOME/helper#egg=helper\nwrapper"},
    "editable git": {"requirements.txt": "-e git+file://HOME/helper#egg=helper\nwrapper"},
    "editable": {"requirements.txt": "-r sub/more.txt\nhelper", "sub/more.txt": "-e ../helper"},
    "constraint": {
        "requirements.txt": "-c limits.txt\nwrapper",
        "limits.txt": "helper @ git+file://HOME/helper",
    },
    "file beside pyproject": {"pyproject.toml": APP, "requirements.txt": "../helper"},
}


@pytest.mark.parametrize("form", FOLLOWED)
def test_a_projects_package_comes_from_where_it_says(world, form):
    world.write(FOLLOWED[form])
    assert list(map(whose, of_project())) == [OURS, OURS]
    assert not world.namesakes_fetched


REFUSED = {
    "uv named index": {"pyproject.toml": APP + TIED},
    "uv index": {"pyproject.toml": APP + '[[tool.uv.index]]\nurl = "PRIVATE"'},
    "uv.toml": {"pyproject.toml": APP, "uv.toml": 'extra-index-url = ["PRIVATE"]'},
    "uv links": {"pyproject.toml": APP + '[tool.uv]\nfind-links = ["wheels"]'},
    "uv lost path": {"pyproject.toml": APP + '[tool.uv.sources]\nhelper.path = "../gone"'},
    "poetry source": {
        "pyproject.toml": POETRY + 'helper = { version = "*", source = "corp" }\n'
        '[[tool.poetry.source]]\nname = "corp"\nurl = "PRIVATE"\npriority = "explicit"'
    },
    "pdm source": {"pyproject.toml": APP + '[[tool.pdm.source]]\nname = "a"\nurl = "PRIVATE"'},
    "index": {"requirements.txt": "-i PRIVATE\nhelper"},
    "index of constraints": {"requirements.txt": "-c c.txt\nhelper", "c.txt": "-i PRIVATE"},
    "no name": {"requirements.txt": "git+file://HOME/helper\nwrapper"},
    "lost dependency": {"requirements.txt": "wrapper\n-c c.txt", "c.txt": "helper @ file:///gone"},
}


@pytest.mark.parametrize("sides", [("tiny==1", "tiny==2"), ("2024-01-01", "today")])
@pytest.mark.parametrize("form", REFUSED)
def test_a_project_whose_source_cannot_be_followed_is_refused(world, form, sides, monkeypatch):
    if form == "lost dependency":  # this index has no dates, and uv has to get as far as `helper`
        monkeypatch.setattr("workbook.environments.resolve.date_options", lambda *_: [])
    world.write(REFUSED[form])
    assert_refused(world, lambda: of_project(*sides), "|".join(REFUSED[form]))


def test_a_projects_constraints_hold_unless_a_side_pins_the_package(world):
    world.write({"requirements.txt": "-c limits.txt\nwrapper", "limits.txt": "helper<2\ntiny<2"})
    assert of_project()[1].packages == {"helper": "1", "tiny": "2", "wrapper": "2"}


def test_a_source_that_nothing_needs_is_no_obstacle(world):
    unused = '[dependency-groups]\ndocs = ["theme", "other"]\n[tool.uv.sources]\n'
    unused += 'theme.git = "file:///gone"\nother.path = "../gone"'
    world.write({"pyproject.toml": APP.replace('"helper", "wrapper"', '"tiny"') + unused})
    assert of_project()[1].packages == {"tiny": "2"}


def test_a_typed_release_does_not_replace_the_projects_own_package(world):
    world.write(FOLLOWED["uv git"])
    assert_refused(world, lambda: of_project("helper==1", "helper==2"), "pyproject.toml.*helper")


def test_the_index_that_a_project_names_serves_once_it_is_in_use(world, monkeypatch):
    world.write({"pyproject.toml": APP + TIED})
    monkeypatch.setenv("UV_INDEX", world.private + "/")
    assert_refused(world, lambda: of_project("helper==1", "helper==9"), "lacks 9")
    assert list(map(whose, of_project("helper==1", "helper==2"))) == [OURS, OURS]
    monkeypatch.setenv("UV_INDEX", f"{world.public} {world.private}")
    with pytest.raises(InputError, match="another index would supply it"):
        of_project()
    assert not world.namesakes_fetched


@pytest.mark.parametrize("line", ["-i PRIVATE", "-r{toxinidir}/ci.txt"])
def test_the_lines_of_tox_count_too(world, line):
    tox = f"[testenv]\ndeps =\n  {line}\n  helper\n  py27: old"
    world.write({"tox.ini": tox, "ci.txt": "-i PRIVATE", "requirements.txt": "tiny"})
    suite = read_command("pytest")
    assert_refused(
        world, lambda: wb.matched_subjects("tiny==1", "tiny==2", workload=suite), "DEFAULT_INDEX"
    )


def test_a_scripts_block_is_followed_or_refused(world):
    def sides(settings):
        block = "".join(f"# {line}\n" for line in settings.splitlines())
        world.write({"a.py": f'# /// script\n# dependencies = ["helper"]\n{block}# ///\npass'})
        return wb.matched_subjects("tiny==1", "tiny==2", workload=wb.read_script("a.py"))

    assert_refused(world, lambda: sides(TIED), r"a\.py takes helper.*UV_INDEX")
    assert whose(sides('[tool.uv.sources]\nhelper.path = "../helper"')[0]) == OURS


def test_a_folder_and_its_commits_keep_the_sources_that_their_wheels_lose(world):
    folder = world.home / "library"
    package(folder / "inner", "helper", OURS)
    package(folder, "library", "", ["helper"], '[tool.uv.sources]\nhelper.path = "inner"')
    commit(folder)
    package(folder / "inner", "helper", f"{OURS}  # later")
    commit(folder)
    sides = wb.matched_subjects(f"{folder}@HEAD~", folder)
    history = commits.between(wb.Workload(source="pass"), folder, "HEAD~", "HEAD", Shared())
    for subjects in (sides, history.subjects(0, 1)):
        assert list(map(whose, subjects)) == [OURS, f"{OURS}  # later"]
    assert not world.namesakes_fetched


def test_a_build_tool_is_not_taken_from_the_index_in_place_of_its_source(world):
    settings = SYSTEM.replace("[]", '["helper"]') + '[tool.uv.sources]\nhelper.path = "../helper"'
    world.write({"pyproject.toml": settings})
    assert_refused(world, lambda: wb.matched_subjects("./", "./"), "takes helper")


PINNED = 'name = "helper"\nversion = "1"\n'
UV_LOCK = (
    'version = 1\nrequires-python = ">=3.8"\n[[package]]\nname = "app"\nversion = "1"\n'
    'source = { virtual = "." }\ndependencies = [{ name = "helper" }]\n[[package]]\n'
    + PINNED
    + 'source = { registry = "PRIVATE" }\n'
    + 'wheels = [{ url = "PRIVATE/helper/helper-1-py3-none-any.whl" }]'
)
NAMING_AN_INDEX = {
    "index": "--index-url PRIVATE\nhelper==1",
    "extra index": "--extra-index-url=PRIVATE\nhelper==1",
    "uv.lock": UV_LOCK,
    "pylock": f'[[packages]]\n{PINNED}index = "PRIVATE"',
    "pylock's files": f'[[packages]]\n{PINNED}wheels = [{{ url = "PRIVATE/helper/a.whl" }}]',
    "poetry": f'[[package]]\n{PINNED}[package.source]\ntype = "legacy"\nurl = "PRIVATE"',
    "Pipfile": json.dumps(
        {
            "_meta": {"sources": [{"name": "corp", "url": "PRIVATE"}]},
            "default": {"helper": {"version": "==1", "index": "corp"}},
        }
    ),
}


@pytest.mark.parametrize("form", NAMING_AN_INDEX)
def test_a_list_is_refused_until_its_index_is_in_use(world, form, monkeypatch):
    world.write({"list.txt": NAMING_AN_INDEX[form]})
    assert_refused(world, lambda: wb.matched_subjects("tiny==1", "list.txt"), "list.txt")
    monkeypatch.setenv("UV_DEFAULT_INDEX", world.private)
    side, _ = wb.matched_subjects("list.txt", "list.txt")
    assert whose(side) == OURS and not side.remarks


@pytest.mark.parametrize("form", sorted(NAMING_AN_INDEX.keys() - {"pylock's files"}))
def test_a_mirror_stands_for_the_public_index(world, form):
    world.write({"list.txt": NAMING_AN_INDEX[form].replace("PRIVATE", PYPI_SIMPLE_ENDPOINT)})
    assert wb.matched_subjects("list.txt", "list.txt")[0].packages == {"helper": "1"}


LOST = {
    "address": "wrapper==1\nhelper @ file:///gone",
    "editable": "wrapper==1\n-e git+https://example.invalid/helper#egg=helper",
    "also pinned": "helper==1\n-e /gone#egg=helper",
    "freeze": "# Editable install with no version control (helper==1)\n-e /gone\nwrapper==1",
    "table": "Package Version Editable project location\nhelper 1 /gone\nwrapper 1",
    "json": '[{"name": "helper", "version": "1", "editable_project_location": "/gone"},'
    ' {"name": "wrapper", "version": "1"}]',
    "wheel": "wrapper==1\nwheels/helper-1-py3-none-any.whl",
    "no name": "wrapper\n-e /gone",
    "links": "-f wheels\nhelper==1",
    "no index": "--no-index\nhelper==1",
    "conda": "dependencies:\n  - pip:\n    - -i PRIVATE\n    - helper==1",
    "pdm": f'[metadata]\nlock_version = "4.5.0"\n[[package]]\n{PINNED}path = "./helper"',
    "poetry": f'[[package]]\n{PINNED}[package.source]\ntype = "git"\n'
    '[[package]]\nname = "wrapper"\nversion = "1"',
}


@pytest.mark.parametrize("form", LOST)
def test_what_a_list_lost_does_not_come_back_from_the_index(world, form):
    world.write({"list.txt": LOST[form]})
    assert_refused(world, lambda: wb.matched_subjects("list.txt", "list.txt"), "list.txt")


def test_a_refusal_shows_no_credentials(world):
    world.write({"list.txt": "-i https://me:hunter2@example.invalid/t0ken/all?key=k3y\nhelper==1"})
    said = assert_refused(world, lambda: wb.matched_subjects("list.txt", "tiny"), "example.invalid")
    assert not any(secret in said for secret in ("hunter2", "t0ken", "k3y"))


def test_what_one_side_lost_is_not_borrowed_from_the_index(world):
    world.write({"a.txt": "tiny==1\nhelper==2", "b.txt": "tiny==2\nhelper @ file:///gone"})
    sides = wb.matched_subjects("a.txt", "b.txt")
    assert [side.packages for side in sides] == [{"tiny": "1"}, {"tiny": "2"}]
    assert all(side.untested for side in sides) and not world.namesakes_fetched


def test_a_typed_release_replaces_a_line_that_was_lost(world):
    world.write({"list.txt": LOST["address"]})
    side, _ = wb.matched_subjects(["list.txt", "helper==2"], "tiny")
    assert side.packages == {"helper": "2", "wrapper": "1"}


@pytest.mark.parametrize("line", ["-e ../helper", "helper @ git+file://HOME/helper"])
def test_a_place_outranks_a_pin_and_stays_in_mixes_and_candidates(world, line):
    for version in "12":
        world.write({f"{version}.txt": f"{line}\nhelper==1\nwrapper==1\ntiny=={version}"})
    mixes = Mixes.of(*wb.matched_subjects("1.txt", "2.txt"))
    candidate = with_releases(mixes.subject([]), {"wrapper": "2"}, [], "candidate")
    assert whose(mixes.good) == whose(candidate) == OURS and candidate.packages["wrapper"] == "2"
    assert not world.namesakes_fetched


def test_a_line_without_a_name_lets_no_dependency_in(world):
    world.write({"list.txt": "wrapper==1\n-e /gone"})
    side, _ = wb.matched_subjects("list.txt", "list.txt")
    assert side.packages == {"wrapper": "1"}
    assert with_releases(side, {"wrapper": "2"}, [], "candidate").packages == {"wrapper": "2"}
    assert not world.namesakes_fetched


def test_an_interpreters_package_from_a_folder_stays_in_candidates(world):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, "env"], check=True)
    install = ["pip", "install", "--python", "env", "../helper", "wrapper==1"]
    subprocess.run([*uv, *install], check=True)
    home = wb.Subject(python="env/bin/python")
    assert whose(with_releases(home, {"wrapper": "2"}, ["wrapper"], "candidate")) == OURS
    assert not world.namesakes_fetched


def test_releases_are_those_of_the_first_index_that_has_the_project(world, monkeypatch):
    monkeypatch.setenv("UV_INDEX", world.private)
    assert list(map(str, releases_from("helper", "1", "2"))) == ["1", "2"]
    assert not any(path.startswith("/public/helper") for path in world.server.asked)
    with pytest.raises(InputError, match="not on the first index"):
        releases_from("helper", "1", "9")
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    assert list(map(str, listings.releases("helper"))) == ["1", "2", "9"]


def test_a_typed_pin_opens_the_later_index_for_no_other_package(world, monkeypatch):
    publish_wheels(world.home / "private", "greedy", {"3.dev0": ""})
    needs = {"1": ["helper>2"], "2": ["helper"]}
    publish_wheels(world.home / "public", "greedy", dict.fromkeys("12", ""), needs)
    monkeypatch.setenv("UV_INDEX", world.private)
    assert whose(wb.Subject("greedy==2")) == OURS
    with pytest.raises(BuildError, match="helper"):
        _ = wb.Subject("greedy==1").packages
    assert not world.namesakes_fetched


def test_a_later_index_keeps_its_credentials(served, monkeypatch):
    served.publish("dep", "1", "2024-01-01")
    served.password = b"me:word"
    monkeypatch.setenv("UV_INDEX_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", "word")
    monkeypatch.setenv("UV_INDEX", publish_wheels("nightly", "tiny", {"3.dev0": ""}))
    assert wb.Subject("tiny==1").packages == {"dep": "1", "tiny": "1"}


def test_a_files_pin_is_not_looked_for_on_a_later_index(world, monkeypatch):
    monkeypatch.setenv("UV_INDEX", world.private)
    world.write({"list.txt": "helper==9"})
    assert_refused(world, lambda: wb.matched_subjects("list.txt", "list.txt"), "lacks 9")
    world.write({"requirements.txt": "helper==9"})
    assert_refused(world, of_project, "lacks 9")
    commit(".")
    assert_refused(world, lambda: wb.matched_subjects(".@HEAD", ".@HEAD"), "lacks 9")


def test_a_release_that_the_first_index_has_gained_comes_from_it(world, monkeypatch):
    monkeypatch.setenv("UV_INDEX", world.private)
    assert wb.Subject("helper==9").packages == {"helper": "9"}
    publish_wheels(world.home / "private", "helper", {"9": OURS})
    monkeypatch.setenv("UV_NO_CACHE", "1")
    assert whose(wb.Subject("helper==9", "tiny")) == OURS


def test_an_index_that_forbids_everything_may_have_the_project(world, monkeypatch):
    monkeypatch.setenv("UV_INDEX", world.private)
    world.server.forbidden = ("/private/tiny",)
    assert listings.releases("tiny")
    world.server.forbidden = ("/private",)
    with pytest.raises(BuildError, match="answered 403"):
        listings.releases("helper")


@pytest.mark.heavy
def test_the_advice_is_never_a_release_of_the_namesake(world, monkeypatch):
    publish_wheels(world.home / "private", "helper", {"2": "raise ValueError"})
    monkeypatch.setenv("UV_INDEX", world.private)
    world.write({"repro.py": "import helper"})
    ran = cli("why", "repro.py", "--good", "helper==1", "--bad", "helper==2", "--budget", "1")
    assert "pip install helper==1" in ran.stdout, ran.stderr
    assert not world.namesakes_fetched
