import contextlib
import shutil

import pytest
from hypothesis import settings

from tests.support import publish_wheels
from workbook import credentials
from workbook.subjects import writable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
TIMED_INVESTIGATIONS = ("deepmd_gelu", "mvn_construction", "wgpu_regression")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A notebook's cells stay with one worker, and a real slowdown is timed on a quiet machine."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
            if item.path.stem != "tutorial":
                item.add_marker(pytest.mark.heavy)
            if item.path.stem in TIMED_INVESTIGATIONS:
                item.add_marker(pytest.mark.alone)


@pytest.fixture(autouse=True, scope="session")
def empty_folder(tmp_path_factory):
    """Every process gets a copy of the working folder, which must not be the whole checkout."""
    with contextlib.chdir(tmp_path_factory.mktemp("empty")):
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own working folder and machine lock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKBOOK_LOCK", str(tmp_path / ".lock"))
    monkeypatch.setenv("WORKBOOK_FORCE", "1")  # no command goes on from stored runs
    monkeypatch.setenv("TEST_FOLDER", str(tmp_path))
    monkeypatch.setattr(writable, "_allowed", [])
    monkeypatch.setattr(credentials, "known", {})


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Publishes wheels to an index of the test's own, with an empty cache of subjects."""
    monkeypatch.setenv("WORKBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))

    def publish(project, sources, **options):
        address = publish_wheels(tmp_path / "index", project, sources, **options)
        monkeypatch.setenv("UV_DEFAULT_INDEX", address)

    return publish


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    chromium = next(found, None)
    assert chromium, "These tests need Chromium on PATH."
    quiet = [
        f"--disable-{x}" for x in ("background-networking", "component-update", "sync", "quic")
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
