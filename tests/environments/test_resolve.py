"""Dates, indexes and credentials, against an index on loopback."""

import fcntl
import tarfile
from pathlib import Path

import pytest

import workbook as wb
from tests.served import served as served
from tests.support import publish_wheels
from workbook import progress
from workbook.environments import build, listings, resolve, uv
from workbook.errors import BuildError, IndexDown


def test_a_named_index_with_credentials_and_a_hiccup_still_gives_dates(served, monkeypatch):
    served.publish("dep", "1", "2024-01-01")
    served.publish("dep", "2", "2024-06-01")
    served.password = b"me:word"
    with pytest.raises(BuildError, match="answered 401"):
        listings.releases("tiny")
    monkeypatch.setenv("UV_INDEX_CORP_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_CORP_PASSWORD", "word")
    served.hiccups = 1
    assert wb.Subject("tiny==1").packages["dep"] == "1"


def test_the_credentials_that_uv_has_stored_list_releases_too(served, monkeypatch):
    served.password = b"me:word"
    monkeypatch.setenv("UV_CREDENTIALS_DIR", str(Path("credentials").absolute()))
    address = served.address.removeprefix("corp=")
    uv.run(["auth", "login", address, "--username=me", "--password=word"], "log in")
    assert list(map(str, listings.releases("tiny"))) == ["1"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "build_it",
    [lambda: wb.Subject("tiny==1"), lambda: wb.matched_subjects("tiny==1", "tiny==1")[0]],
)
def test_dependencies_that_do_not_import_give_way_to_the_next_date(served, build_it):
    served.publish("dep", "1", "2024-01-01", "raise TypeError")
    served.publish("dep", "2", "2024-01-20")
    served.publish("dep", "3", "2024-08-01")
    assert build_it().packages["dep"] == "2"


def test_a_known_package_that_a_release_forgot_to_require_is_added(served):
    served.publish("dep", "1", "2024-01-01", "import six")
    served.publish("six", "1", "2024-01-01")
    assert wb.Subject("tiny==1").packages["six"] == "1"


def test_a_kernels_plotting_backend_does_not_break_a_release(served, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    served.publish("dep", "1", "2024-01-01", "import os\nassert 'MPLBACKEND' not in os.environ")
    assert wb.Subject("tiny==1").packages["dep"] == "1"


def test_a_lacking_companion_gets_the_same_version_though_it_was_uploaded_later(served):
    served.publish("jax", "1", "2024-01-01", "import jaxlib")
    served.publish("jaxlib", "1", "2025-06-01")
    served.publish("jaxlib", "2", "2024-01-01")
    assert wb.Subject("jax==1").packages["jaxlib"] == "1"


def test_a_final_failure_names_the_dependency(served):
    served.publish("dep", "1", "2024-01-01", "raise TypeError('old descriptors')")
    with pytest.raises(BuildError, match="in its dependency dep 1: TypeError: old descriptors"):
        _ = wb.Subject("tiny==1").prefix


def test_the_nightly_and_a_release_can_be_compared(served, monkeypatch):
    served.publish("dep", "1", "2024-01-01")
    monkeypatch.setenv("UV_INDEX", publish_wheels("nightly", "tiny", {"3.0.dev0": "", "2+cpu": ""}))
    assert [side.packages["tiny"] for side in wb.matched_subjects("tiny==1", "tiny==3.0.dev0")] == [
        "1",
        "3.0.dev0",
    ]
    assert wb.Subject("tiny==2").packages["tiny"] == "2+cpu"
    assert list(map(str, listings.releases("tiny"))) == ["2+cpu", "3.0.dev0"]


def test_a_users_uv_settings_name_the_index_and_break_nothing(index, monkeypatch):
    address = publish_wheels("other", "tiny", {"1": ""})
    Path("uv.toml").write_text(
        f'[pip]\ngenerate-hashes = true\nemit-index-url = true\n[[index]]\nurl = "{address}"\ndefault = true'
    )
    monkeypatch.setenv("UV_CONFIG_FILE", str(Path("uv.toml").absolute()))
    for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    told = []
    monkeypatch.setattr(progress, "tell", told.append)
    assert resolve.resolve(["tiny==1"]).pins == {"tiny": "tiny==1"}
    assert "gives no date for tiny" in told[0]


def test_another_index_gives_other_pins(index, monkeypatch):
    for version in "12":
        publish_wheels(version, "dep", {version: ""})
        monkeypatch.setenv(
            "UV_DEFAULT_INDEX", publish_wheels(version, "tiny", {"1": ""}, {"1": ["dep"]})
        )
        assert wb.Subject("tiny==1").packages["dep"] == version


def test_a_pin_for_another_platform_is_passed_over(index):
    index("tiny", {"1": ""})
    index("windows", {"1": ""}, tags={"1": "py3-none-win32"})
    assert wb.Subject("tiny==1", "windows==1; sys_platform == 'win32'").packages == {"tiny": "1"}


def test_a_failure_that_is_not_about_packages_does_not_drop_the_date(served, monkeypatch):
    served.publish("dep", "1", "2024-01-01")
    real = uv.call
    monkeypatch.setattr(
        uv,
        "call",
        lambda words, *rest: real([x.replace("newer-package", "unknown") for x in words], *rest),
    )
    with pytest.raises(BuildError, match="Upgrade uv"):
        resolve.resolve(["tiny==1"])


def test_a_conda_pin_does_not_replace_the_date_of_a_pip_pin(served, monkeypatch):
    served.publish("dep", "1", "2024-01-01")
    monkeypatch.setattr(build, "_install_conda", lambda *_: "2025-03-13")
    spec = wb.Subject("tiny==1", conda=["cudnn=8"]).spec
    assert next(build.resolutions_to_try(spec, Path("none"), ())).as_of == "2024-01-11"


def test_a_mirror_of_conda_forge_can_be_named(index, monkeypatch):
    for folder in ("noarch", "linux-64", "linux-aarch64"):
        Path("mirror", folder).mkdir(parents=True)
        Path("mirror", folder, "repodata.json").write_text('{"packages": {}}')
    monkeypatch.setenv("WORKBOOK_CONDA_CHANNEL", Path("mirror").absolute().as_uri())
    with pytest.raises(BuildError, match="No candidates"):
        _ = wb.Subject(conda=["zlib"]).prefix


def test_a_cache_whose_locks_need_a_writable_file(index, monkeypatch):
    index("tiny", {"1": ""})
    monkeypatch.setattr(fcntl, "flock", fcntl.lockf)  # as Linux's NFS client does
    assert wb.Subject("tiny==1").packages == {"tiny": "1"}


def test_one_dependency_without_wheels_does_not_move_the_date():
    found = resolve.resolve(["tensorflow-cpu==2.8.0"])
    assert found.as_of < "2022-03" and found.pins["protobuf"].startswith("protobuf==3.")


@pytest.mark.heavy
def test_source_is_built_with_the_tools_of_its_time():
    Path("old-1").mkdir()
    Path("old-1/setup.py").write_text(
        "import pkg_resources, setuptools\nsetuptools.setup(name='old', version='1')"
    )
    with tarfile.open("old-1.tar.gz", "w:gz") as archive:
        archive.add("old-1")
    subject = wb.Subject(
        f"old @ {Path('old-1.tar.gz').absolute().as_uri()}", python="3.11", as_of="2023-06-01"
    )
    assert subject.packages["old"] == "1"


def test_an_index_that_is_down_never_means_that_a_release_is_absent(served):
    assert listings.releases("tiny")
    served.publish("tiny", "2", "2024-02-01")
    served.hiccups = 1000
    assert resolve.release_of("tiny==1")  # the stored listing shows that much
    Path("a.txt").write_text("tiny==2")
    for ask in (lambda: listings.releases("tiny"), lambda: wb.matched_subjects("a.txt", "a.txt")):
        with pytest.raises(IndexDown, match=r"is down \(it answers 503\)"):
            ask()


@pytest.mark.parametrize("requirement", ["tiny==1", "tiny"])
def test_an_index_that_stalls_is_named_at_the_first_time_out(served, monkeypatch, requirement):
    monkeypatch.setattr(listings, "PAGE_TIMEOUT", (0.1, 0.1))
    monkeypatch.setattr(listings, "STALL_SECONDS", 0.1)
    served.stall.clear()
    with pytest.raises(IndexDown, match="no answer"):
        wb.matched_subjects(requirement, requirement)
