"""A stranger has published `helper`. The user's files take their own `helper` from elsewhere."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from pypi_simple import PYPI_SIMPLE_ENDPOINT

import workbook as wb
from tests.served import served as served
from tests.support import cli, publish_wheels, write_files
from workbook.environments import listings
from workbook.errors import BuildError, InputError
from workbook.triage.bisect import history_of
from workbook.triage.candidates import commits
from workbook.triage.candidates.changes import Mixes
from workbook.triage.candidates.releases import releases_from, with_releases
from workbook.triage.intake.scripts.commands import read_command
from workbook.triage.intake.sides import pairing
from workbook.triage.intake.sides.pairing import Shared

OURS, THEIRS = "WHOSE = 'ours'", "WHOSE = 'theirs'"
BACKEND = """\
import glob, shutil
def build_wheel(folder, *_, **__):
    return shutil.copy(glob.glob('built/*/*.whl')[0], folder).split('/')[-1]
"""
SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
APP = '[project]\nname = "app"\nversion = "1"\ndependencies = ["helper", "wrapper"]\n'
POETRY = '[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nwrapper = "*"\n'
UV = [sys.executable, "-m", "uv", "--quiet"]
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
    "git line without a name": {"requirements.txt": "git+file://HOME/helper\nwrapper"},
    "uv named index": {"pyproject.toml": APP + TIED},
    "uv named index of a dependency": {"pyproject.toml": APP.replace('"helper", ', "") + TIED},
    "uv index": {"pyproject.toml": APP + '[[tool.uv.index]]\nurl = "PRIVATE"'},
    "uv.toml": {"pyproject.toml": APP, "uv.toml": 'extra-index-url = ["PRIVATE"]'},
    "uv links": {
        "pyproject.toml": APP + TIED.replace("PRIVATE", "../private/helper") + 'format = "flat"'
    },
    "uv override": {
        "pyproject.toml": APP
        + '[tool.uv]\noverride-dependencies = ["helper>=1"]\nsources.helper.path = "../helper"'
    },
    "poetry source": {
        "pyproject.toml": POETRY + 'helper = { version = "*", source = "corp" }\n'
        '[[tool.poetry.source]]\nname = "corp"\nurl = "PRIVATE"\npriority = "explicit"'
    },
    "pdm source": {"pyproject.toml": APP + '[[tool.pdm.source]]\nname = "a"\nurl = "PRIVATE"'},
    "index of constraints": {
        "requirements.txt": "-c c.txt\nwrapper",
        "c.txt": "--extra-index-url PRIVATE",
    },
}


@pytest.mark.parametrize("form", FOLLOWED)
def test_a_projects_package_comes_from_where_it_says(world, form):
    world.write(FOLLOWED[form])
    assert list(map(whose, of_project())) == [OURS, OURS]
    assert not world.namesakes_fetched


REFUSED = {
    "uv lost path": {"pyproject.toml": APP + '[tool.uv.sources]\nhelper.path = "../gone"'},
    "uv unknown index": {"pyproject.toml": APP + '[tool.uv.sources]\nhelper.index = "corp"'},
    "pdm source": {"pyproject.toml": APP + '[[tool.pdm.source]]\nname = "a"'},
    "no name": {"requirements.txt": "git+file:///gone\nwrapper"},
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


def test_a_project_gets_what_uv_would_give_it(world):
    settings = '[tool.uv]\nconstraint-dependencies = ["wrapper<2"]\n'
    settings += 'override-dependencies = ["helper==1"]\n'
    world.write({"pyproject.toml": APP.replace('"helper", ', "") + settings})
    compiling = [*UV, "pip", "compile", "--no-header", "--no-annotate", "pyproject.toml"]
    by_uv = subprocess.check_output(compiling, text=True).split()
    assert by_uv == ["helper==1", "wrapper==1"]
    assert set(of_project()[0].pins.values()) == {*by_uv, "tiny==1"}


def test_a_date_works_with_a_private_index_that_has_no_dates(served):
    served.publish("dep", "1", "2024-01-01")
    served.publish("helper", "9", "2024-01-01", THEIRS)
    private = publish_wheels("private", "helper", {"1": OURS})
    write_files(
        {"pyproject.toml": APP.replace("wrapper", "tiny") + TIED.replace("PRIVATE", private)}
    )
    good, bad = wb.matched_subjects("2024-02-01", "today")
    assert whose(good) == whose(bad) == OURS and "helper==1" in good.untested[0]


def test_a_named_index_gets_the_credentials_of_its_name(served, index, monkeypatch):
    served.publish("helper", "1", "2024-01-01", OURS)
    served.password = b"me:word"
    index("helper", {"1": THEIRS})
    monkeypatch.setenv("UV_INDEX_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", "word")
    tied = TIED.replace("PRIVATE", served.address.removeprefix("corp="))
    for settings in (tied, tied.partition("}\n")[2].replace("explicit", "default")):
        write_files({"pyproject.toml": APP.replace(', "wrapper"', "") + settings})
        assert whose(of_project("helper==1", "helper==1")[0]) == OURS


def test_a_source_that_nothing_needs_is_no_obstacle(world):
    unused = '[dependency-groups]\ndocs = ["theme", "other"]\n[tool.uv.sources]\n'
    unused += 'theme.git = "file:///gone"\nother.path = "../gone"'
    world.write({"pyproject.toml": APP.replace('"helper", "wrapper"', '"tiny"') + unused})
    assert of_project()[1].packages == {"tiny": "2"}


def test_a_typed_release_does_not_replace_the_projects_own_package(world):
    world.write(FOLLOWED["uv git"])
    assert_refused(world, lambda: of_project("helper==1", "helper==2"), "pyproject.toml.*helper")


def test_a_tied_package_has_only_the_releases_of_its_index(world, monkeypatch):
    world.write({"pyproject.toml": APP + TIED})
    monkeypatch.setenv("UV_INDEX", world.public)
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    with pytest.raises(BuildError, match="no release 9"):
        of_project("helper==1", "helper==9")
    good, bad = of_project("helper==1", "helper==2")
    assert whose(good) == whose(bad) == OURS
    assert whose(with_releases(good, {"helper": "2"}, ["wrapper"], "candidate")) == OURS
    assert not any(path.startswith("/public/helper") for path in world.server.asked)


@pytest.mark.parametrize("line", ["--extra-index-url PRIVATE", "-r{toxinidir}/ci.txt"])
def test_the_lines_of_tox_count_too(world, line):
    tox = f"[testenv]\ndeps =\n  {line}\n  helper\n  py27: old"
    world.write({"tox.ini": tox, "ci.txt": "--extra-index-url PRIVATE", "requirements.txt": "tiny"})
    shared = pairing.with_project(Shared(), read_command("pytest"))
    assert whose(pairing.pair(["tiny==1"], ["tiny==1"], shared)[0]) == OURS


@pytest.mark.parametrize("settings", [TIED, '[tool.uv.sources]\nhelper.path = "../helper"'])
def test_a_scripts_block_is_followed(world, settings):
    block = "".join(f"# {line}\n" for line in settings.splitlines())
    world.write({"a.py": f'# /// script\n# dependencies = ["helper"]\n{block}# ///\npass'})
    good, _ = wb.matched_subjects("tiny==1", "tiny==2", workload=wb.read_script("a.py"))
    assert whose(good) == OURS and not world.namesakes_fetched


def test_a_typed_pin_for_a_script_heeds_the_project_around_it(world):
    def sides():
        return wb.matched_subjects("helper==1", "helper==2", workload=wb.read_script("sub/a.py"))

    world.write({"sub/a.py": "pass", **FOLLOWED["uv path"]})
    assert_refused(world, sides, "pyproject.toml takes helper")
    world.write(FOLLOWED["uv named index"])
    assert list(map(whose, sides())) == [OURS, OURS]


def test_a_folder_side_heeds_its_requirements_file(world):
    package(world.home / "library", "library", "", ["helper"])
    world.write({"../library/requirements.txt": "--extra-index-url PRIVATE\nsome prose"})
    assert whose(wb.matched_subjects("../library", "../library")[0]) == OURS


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


def test_a_build_tool_comes_from_its_source(world):
    package(world.home / "app", "app", settings='[tool.uv.sources]\nhelper.path = "../helper"')
    project = world.home / "app" / "pyproject.toml"
    project.write_text(project.read_text().replace("requires = []", 'requires = ["helper"]'))
    world.write({"backend.py": f"import helper\nassert helper.WHOSE == 'ours'\n{BACKEND}"})
    assert wb.matched_subjects("./", "./")[0].packages == {"app": "1"}
    assert not world.namesakes_fetched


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
    "pylock's files": f'[[packages]]\n{PINNED}wheels = [{{ url = "PRIVATE/helper/helper-1-py3-none-any.whl" }}]',
    "poetry": f'[[package]]\n{PINNED}[package.source]\ntype = "legacy"\nurl = "PRIVATE"',
    "conda": "dependencies:\n  - pip:\n    - -i PRIVATE\n    - helper==1",
    "Pipfile": json.dumps(
        {
            "_meta": {"sources": [{"name": "corp", "url": "PRIVATE"}]},
            "default": {"helper": {"version": "==1", "index": "corp"}},
        }
    ),
}


PDM = f'[metadata]\nlock_version = "4.5.0"\n[[package]]\n{PINNED}'
NAMING_A_PLACE = {
    "links": "--no-index\n-f ../private/helper\nhelper==1",
    "editable": "-e git+file://HOME/helper#egg=helper",
    "pdm's index": PDM,
    "pdm's folder": PDM + 'path = "../helper"',
    "poetry's git": f'[[package]]\n{PINNED}[package.source]\ntype = "git"\n'
    'url = "file://HOME/helper"',
    "pylock's folder": f'[[packages]]\n{PINNED}directory.path = "../helper"',
    "uv.lock's folder": UV_LOCK.partition("registry")[0] + 'directory = "../helper" }',
}


@pytest.mark.parametrize("form", NAMING_AN_INDEX | NAMING_A_PLACE)
def test_a_lists_package_comes_from_where_it_says(world, form):
    world.write({"list.txt": (NAMING_AN_INDEX | NAMING_A_PLACE)[form]})
    if "pdm" in form:
        world.write(FOLLOWED["pdm source"])
    side, _ = wb.matched_subjects("list.txt", "tiny==1")
    assert whose(side) == OURS and not side.untested and not world.namesakes_fetched


@pytest.mark.parametrize("form", ["extra index", "uv.lock"])
def test_in_a_mix_each_package_keeps_the_index_of_its_side(world, form):
    publish_wheels(world.home / "private", "tiny", {"1": THEIRS})
    world.write({"a.txt": "tiny==1", "b.txt": NAMING_AN_INDEX[form]})
    mixes = Mixes.of(*wb.matched_subjects("a.txt", "b.txt"))
    mix = mixes.subject([change for change in mixes.changes if change.name == "helper"])
    assert mix.packages == {"helper": "1", "tiny": "1"} and whose(mix) == OURS
    assert whose(with_releases(mix, {"helper": "2"}, ["tiny"], "candidate")) == OURS
    assert not any(path.startswith("/private/tiny/tiny") for path in world.server.asked)


HASHED = {
    "requirements": "tiny==1 \\\n    --hash=sha256:HASH",
    "uv.lock": UV_LOCK.replace('.whl"', '.whl", hash = "sha256:HASH"'),
    "pylock's files": NAMING_AN_INDEX["pylock's files"].replace(" }", ', hashes.sha256 = "HASH" }'),
    "poetry": '[[package]]\nname = "tiny"\nversion = "1"\nfiles = [{ hash = "sha256:HASH" }]',
}


@pytest.mark.parametrize("form", HASHED)
def test_a_file_must_have_the_hash_that_was_locked(world, form):
    wheel = "public/tiny/tiny-1" if "tiny" in HASHED[form] else "private/helper/helper-1"
    right = hashlib.sha256((world.home / f"{wheel}-py3-none-any.whl").read_bytes()).hexdigest()
    world.write({"list.txt": HASHED[form].replace("HASH", right)})
    assert wb.matched_subjects("list.txt", "list.txt")[0].packages
    world.write({"list.txt": HASHED[form].replace("HASH", "0" * 64)})
    with pytest.raises(BuildError, match="Hash mismatch"):
        _ = wb.matched_subjects("list.txt", "list.txt")[0].packages


def test_a_locks_hashes_do_not_bind_a_python_that_it_is_not_for(world):
    lock = HASHED["poetry"].replace("HASH", "0" * 64)
    world.write({"list.txt": f'{lock}\n[metadata]\npython-versions = "~3.8"'})
    side, _ = wb.matched_subjects("list.txt", "list.txt", python=sys.executable)
    assert side.packages == {"tiny": "1"}


def test_what_conda_forge_built_may_come_from_the_index(world):
    built = "file:///home/conda/feedstock_root/build_artifacts/helper_1695290862901/work"
    world.write({"list.txt": f"wrapper==1\nhelper @ {built}"})
    side, _ = wb.matched_subjects("list.txt", "tiny==1")
    assert "helper" in side.packages and built in side.untested[0]


@pytest.mark.parametrize("form", sorted(NAMING_AN_INDEX.keys() - {"pylock's files"}))
def test_a_mirror_stands_for_the_public_index(world, form):
    world.write({"list.txt": NAMING_AN_INDEX[form].replace("PRIVATE", PYPI_SIMPLE_ENDPOINT)})
    assert wb.matched_subjects("list.txt", "list.txt")[0].packages == {"helper": "1"}


LOST = {
    "address": "wrapper==1\nhelper @ file:///gone",
    "editable": "wrapper==1\n-e git+file:///gone#egg=helper",
    "also pinned": "helper==1\n-e /gone#egg=helper",
    "freeze": "# Editable install with no version control (helper==1)\n-e /gone\nwrapper==1",
    "table": "Package Version Editable project location\nhelper 1 /gone\nwrapper 1",
    "json": '[{"name": "helper", "version": "1", "editable_project_location": "/gone"},'
    ' {"name": "wrapper", "version": "1"}]',
    "wheel": "wrapper==1\nwheels/helper-1-py3-none-any.whl",
    "no name": "wrapper\n-e /gone",
    "pdm": f'[metadata]\nlock_version = "4.5.0"\n[[package]]\n{PINNED}path = "./helper"',
    "poetry": f'[[package]]\n{PINNED}[package.source]\ntype = "git"\n'
    '[[package]]\nname = "wrapper"\nversion = "1"',
}


@pytest.mark.parametrize("form", LOST)
def test_what_a_list_lost_does_not_come_back_from_the_index(world, form):
    world.write({"list.txt": LOST[form]})
    assert_refused(world, lambda: wb.matched_subjects("list.txt", "list.txt"), "list.txt")


def test_an_index_that_fails_is_not_named_and_not_replaced(world, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    world.server.forbidden = ("/t0ken",)
    address = world.private.replace("//", "//me:hunter2@").replace("private", "t0ken")
    world.write({"list.txt": f"--extra-index-url {address}\nhelper==1"})
    with pytest.raises(BuildError) as failure:
        _ = wb.matched_subjects("list.txt", "tiny")[0].packages
    assert not any(secret in str(failure.value) for secret in ("hunter2", "t0ken", "127.0.0.1"))
    assert not world.namesakes_fetched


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
    subprocess.run([*UV, "venv", "--python", sys.executable, "env"], check=True)
    install = ["pip", "install", "--python", "env", "../helper", "wrapper==1"]
    subprocess.run([*UV, *install], check=True)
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


@pytest.mark.parametrize("is_package", [False, True])
def test_each_revision_has_its_own_lock(world, is_package):
    world.write({"pyproject.toml": APP.replace("wrapper", "tiny") + TIED, "job.py": "pass"})
    if is_package:
        package(
            world.home / "app",
            "app",
            "",
            ["helper", "tiny"],
            TIED.replace("PRIVATE", world.private),
        )
    for version in "12":
        subprocess.run([*UV, "lock", "-P", f"helper=={version}", "-P", "tiny==1"], check=True)
        commit(".")
    workload = read_command("python job.py")
    history = commits.between(
        workload, world.home / "app", "HEAD~", "HEAD", pairing.with_project(Shared(), workload)
    )
    for sides in (of_project(".@HEAD~", ".@HEAD"), history.subjects(0, 1)):
        assert [(side.packages["helper"], side.packages["tiny"]) for side in sides] == [
            ("1", "1"),
            ("2", "1"),
        ]
        assert all(side.has_own_lock and ("app" in side.packages) == is_package for side in sides)
    assert not world.namesakes_fetched


@pytest.mark.parametrize("is_package", [False, True])
def test_a_revision_without_a_lock_gets_none_of_the_working_copys_dependencies(world, is_package):
    for needs in (["tiny<2"], ["tiny>=2", "helper"]):
        if is_package:
            package(world.home / "app", "app", "", needs)
        world.write({"requirements.txt": "\n".join(needs), "job.py": "pass"})
        commit(".")
    history = history_of(read_command("python job.py"), ".", "HEAD~", "HEAD", Shared())
    for good, bad in (of_project(".@HEAD~", ".@HEAD"), history.subjects(0, 1)):
        assert (good.packages["tiny"], good.packages.get("helper")) == ("1", None)
        assert (bad.packages["tiny"], bad.packages["helper"]) == ("2", "9")


def test_the_indexes_of_the_users_and_the_systems_settings_all_count(world, monkeypatch):
    table = '[[index]]\nurl = "{}"\n'
    world.write({"user/uv/uv.toml": table.format(publish_wheels("other", "other", {"1": ""}))})
    world.write({"system/uv/uv.toml": table.format("PRIVATE")})
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("user").absolute()))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(Path("system").absolute()))
    assert list(map(str, listings.releases("helper"))) == ["1", "2"] and listings.releases("other")
    assert whose(wb.Subject("helper", "other")) == OURS


def test_a_lock_that_its_project_has_outgrown_keeps_the_pins_that_fit(world):
    project = APP.replace('"helper", "wrapper"', '"tiny<2", "helper"')
    world.write({"pyproject.toml": project + TIED})
    subprocess.run([*UV, "lock", "-P", "helper==1"], check=True)
    commit(".")
    world.write({"pyproject.toml": project.replace("<", ">=") + TIED})
    good, bad = of_project(".@HEAD", "./")
    assert good.packages == {"helper": "1", "tiny": "1"}
    assert bad.packages == {"helper": "1", "tiny": "2"} and whose(bad) == OURS


@pytest.mark.parametrize("line", ["-e vendor", "helper-1-py3-none-any.whl"])
def test_a_revision_has_its_own_submodule_and_wheel(world, line):
    adding = ["-c", "protocol.file.allow=always", "submodule", "add", "../helper", "vendor"]
    world.write({"requirements.txt": line})
    wheel = Path(shutil.copy("../private/helper/helper-1-py3-none-any.whl", "."))
    commit(".")
    subprocess.run(["git", *adding], check=True, capture_output=True)
    commit(".")
    wheel.unlink()
    package(Path("vendor"), "helper", THEIRS)
    assert whose(wb.matched_subjects(".@HEAD", ".@HEAD")[0]) == OURS


@pytest.mark.heavy
def test_the_advice_is_never_a_release_of_the_namesake(world, monkeypatch):
    publish_wheels(world.home / "private", "helper", {"2": "raise ValueError"})
    monkeypatch.setenv("UV_INDEX", world.private)
    world.write({"repro.py": "import helper"})
    ran = cli("why", "repro.py", "--good", "helper==1", "--bad", "helper==2", "--budget", "1")
    assert "pip install helper==1" in ran.stdout, ran.stderr
    assert not world.namesakes_fetched


def test_nothing_that_is_handed_over_leads_to_the_namesake(index):
    index("helper", {"1": THEIRS, "2": THEIRS})
    private = publish_wheels("private", "helper", {"1": "ok = True", "2": "ok = False"})
    lists = {f"{n}.txt": f"--extra-index-url {private}\nhelper=={n}" for n in "12"}
    write_files(lists | {"repro.py": "import helper\nassert helper.ok"})
    words = ("--good", "1.txt", "--bad", "2.txt", "--budget", 1, "--no-shrink", "--json")
    answer = json.loads(cli("why", "repro.py", *words).stdout)
    assert answer["advice"] == {"pins": ["helper==1"], "command": None}
    assert "--index" in Path(answer["files"]["comment"]).read_text()
    script = [sys.executable, "outputs/why-repro-repro.py"]
    assert "UV_INDEX" in subprocess.run(script, capture_output=True, text=True).stderr
