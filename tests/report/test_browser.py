"""The report and JupyterLab, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import workbook as wb
from tests.support import FIXTURES, ROOT, cli, wait_for

pytestmark = pytest.mark.heavy
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PUBLISHED = sorted(
    set((ROOT / "outputs/published").glob("*.html")) - {ROOT / "outputs/published/index.html"}
)


@pytest.fixture(scope="module")
def browser():
    chromium = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    assert chromium, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.mark.parametrize(
    "path", [None, *PUBLISHED], ids=lambda path: path.stem if path else "fresh"
)
def test_a_report_answers_on_its_first_screen_and_fetches_nothing(browser, path):
    if path is None:
        cli("report", FIXTURES / "format-1", "--out", ".")
        path = Path("sample.html").absolute()
    page, requests, complaints = browser.new_page(viewport={"width": 1280, "height": 900}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    for part in (".answer", ".comparison", ".grid tbody tr"):
        expect(page.locator(part).first).to_be_in_viewport()
    assert page.locator("details[open]").count() == 0

    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints and path.stat().st_size < 5e6
    page.close()


def test_the_tutorial_runs_in_jupyterlab(browser, tmp_path):
    cli("copy", "tutorial")
    notebook = json.loads(Path("notebooks/tutorial.ipynb").read_text())
    for cell in notebook["cells"]:  # so that whatever appears was computed now
        cell |= {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
    Path("notebooks/tutorial.ipynb").write_text(json.dumps(notebook))
    settings = Path("settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings")
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')

    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    variables = (
        os.environ
        | dict.fromkeys(folders, str(tmp_path))
        | {"JUPYTERLAB_SETTINGS_DIR": str(tmp_path / "settings")}
    )
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        *offline,
    ]
    with subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL) as server:
        try:
            details = json.loads(
                wait_for(
                    lambda: [
                        p.read_text() for p in Path().glob("jpserver-*.json") if p.stat().st_size
                    ]
                )[0]
            )
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(120_000)
            page.goto(f"{details['url']}lab/tree/notebooks/tutorial.ipynb?token={details['token']}")
            page.get_by_text("| Idle").wait_for()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
            outputs = page.locator(".jp-OutputArea-output")
            outputs.get_by_text("Timing pandas 1.3.0 against").wait_for()
            outputs.get_by_text("Only a frame of integers was tried.").wait_for()
            expect(outputs.filter(has_text="to_dict is slower")).to_contain_text("● reproduced")
            assert outputs.locator("img").count() >= 3

            page.get_by_text("| Idle").wait_for()
            outputs.filter(has_text="to_dict is slower").scroll_into_view_if_needed()
            page.screenshot(path="lab.png")
            wait_for(
                lambda: (
                    page.keyboard.press("Control+s")
                    or page.wait_for_timeout(1000)
                    or set(wb.load("notebooks/tutorial.ipynb").status) == {"ok"}
                )
            )
        finally:
            server.terminate()
    assert (
        "to_dict is slower than on the baseline: reproduced"
        in cli("report", "notebooks/tutorial.ipynb").stdout
    )
