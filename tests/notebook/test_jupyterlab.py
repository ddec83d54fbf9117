"""The live loop, in real JupyterLab in headless Chromium."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import cli, wait_for, write_notebook

pytestmark = pytest.mark.heavy
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "completer-extension/manager": {"providerTimeout": 60_000},  # or a slow reply is dropped
    "codemirror-extension/plugin": {"defaultConfig": {"autoClosingBrackets": False}},
}


class Lab:
    def __init__(self, page, address, token):
        self.page, self._address, self._token = page, address, token

    def open(self, path):
        self.path = Path(path)
        # A page that connects while its kernel starts can miss the status. No cell has run yet.
        for _ in range(5):
            self.page.goto(f"{self._address}lab/tree/{path}?token={self._token}")
            with suppress(playwright.TimeoutError):
                return self.page.get_by_text("| Idle").wait_for(timeout=40_000)
        pytest.fail(f"The kernel never became idle:\n{self.page.inner_text('body')}")

    def cell(self, number):
        return self.page.locator(".jp-CodeCell").nth(number)

    def output(self, number):
        return self.cell(number).locator(".jp-OutputArea")

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def edit(self, number, source):
        self.cell(number).locator(".cm-content").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(source)

    def start(self, number):
        self.cell(number).locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")

    def run(self, *numbers):
        for number in numbers:
            prompt = self.cell(number).locator(".jp-InputPrompt")
            before = prompt.inner_text()
            self.start(number)
            wait_for(
                lambda prompt=prompt, before=before: (
                    prompt.inner_text() not in (before, "[*]:", "[ ]:")
                )
            )

    def report(self):
        self.page.get_by_text("| Idle").wait_for()
        before = self.path.stat().st_mtime_ns
        self.page.keyboard.press("Control+s")
        wait_for(lambda: self.page.wait_for_timeout(300) or self.path.stat().st_mtime_ns != before)
        self.page.wait_for_timeout(500)
        return cli("report", self.path)


@pytest.fixture
def lab(browser, tmp_path):
    for name, values in SETTINGS.items():
        path = Path(f"settings/@jupyterlab/{name}.jupyterlab-settings")
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    variables = os.environ | dict.fromkeys(folders, str(tmp_path))
    variables["JUPYTERLAB_SETTINGS_DIR"] = str(tmp_path / "settings")
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    with subprocess.Popen([*command, *OFFLINE], env=variables) as server:
        try:
            files = wait_for(
                lambda: [p for p in Path().glob("jpserver-*.json") if p.stat().st_size]
            )
            details = json.loads(files[0].read_text())
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(120_000)
            expect.set_options(timeout=60_000)
            yield Lab(page, details["url"], details["token"])
            page.close()
        finally:
            server.terminate()


def test_the_tutorial_runs(lab):
    cli("copy", "tutorial")
    notebook = json.loads(Path("notebooks/tutorial.ipynb").read_text())
    for cell in notebook["cells"]:  # so that whatever appears was computed now
        cell |= {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
    Path("notebooks/tutorial.ipynb").write_text(json.dumps(notebook))
    lab.open("notebooks/tutorial.ipynb")
    lab.menu("Run", "Run All Cells")
    outputs = lab.page.locator(".jp-OutputArea-output")
    outputs.get_by_text("Only one expression was tried.").wait_for(timeout=300_000)
    answer = outputs.filter(has_text="The smallest script")
    for words in ("● reproduced", "numexpr 2.8.6", "stringToExpression", "What changed"):
        expect(answer).to_contain_text(words)
    expect(outputs.filter(has_text="A variable gives the old result")).to_contain_text("✓ works")
    assert outputs.locator("img").count() >= 2
    printed = lab.report().stdout
    assert "forbidden control characters" in printed and "Stale" not in printed


def claim(id):
    return f"value = case.run()\nwb.claim('{id}', '{id} is large', wb.finding(value > 1, f'{id} is {{value}}.'));"


def test_an_edited_workload_is_measured_and_what_rests_on_the_old_one_is_marked(lab):
    cells = [
        "import workbook as wb",
        "%%workload work\ndef case(): return 1",
        "case = work.on(wb.Subject())",
    ]
    lab.open(write_notebook("live.ipynb", *cells, claim("a"), claim("b"), "print('aside')"))
    lab.run(0, 1, 2, 3, 4, 5)
    result = lab.report()  # P5: a cell that was left out is a remark
    assert result.returncode == 0 and "Code cell 7 never ran" in result.stdout
    assert "a is large: not reproduced" in result.stdout and "ailed" not in result.stdout

    lab.edit(2, "%%workload work\ndef case(): return 5")
    lab.run(2, 4)
    expect(lab.output(4)).to_contain_text("a is 5.")  # P1
    expect(lab.output(4)).not_to_contain_text("Stale")
    expect(lab.output(5)).to_contain_text("Stale: the workload work has changed")
    assert "Stale: `b`. For these, the workload work has changed" in lab.report().stdout  # P2

    lab.edit(2, "%%workload work\ndef case(:")
    lab.run(2)
    expect(lab.output(2)).to_contain_text("line 2: this is not Python")  # P7


def test_the_latest_run_of_a_claim_wins_across_a_restart(lab):
    made = "import workbook as wb\nwb.claim('a', 'a is large', wb.finding({0} > 1, 'a is {0}.'));"
    lab.open(write_notebook("live.ipynb", made.format(7), made.format(1)))
    lab.run(0, 0, 0, 2)
    lab.menu("Kernel", "Restart Kernel…")
    lab.page.get_by_role("button", name="Confirm Kernel Restart").click()
    lab.page.wait_for_timeout(2000)
    lab.page.get_by_text("| Idle").wait_for()
    lab.run(1)
    assert "a is large: reproduced. a is 7." in lab.report().stdout  # P3


def test_an_interrupted_measurement_takes_one_line_and_the_report_says_so(lab):
    first = "import workbook as wb\nwb.claim('fine', 'The set-up is fine', wb.finding(True, ''), role='check');"
    measure = "case = work.on(wb.Subject())\nwb.claim('slow', 'It is slower', wb.compare_time(case, case))"
    lab.open(
        write_notebook(
            "live.ipynb",
            first,
            "%%workload work\ndef case(): __import__('time').sleep(99)",
            measure,
        )
    )
    lab.run(0, 1, 2)
    lab.start(3)
    expect(lab.output(3)).to_contain_text("Timing")  # progress shows in the cell
    lab.menu("Kernel", "Interrupt Kernel")
    expect(lab.output(3)).to_have_text("Interrupted. Run the cell again to measure.")  # P6
    result = lab.report()
    assert result.returncode == 1  # P4
    assert "What is wrong: Interrupted before its main claim: It is slower." in result.stdout


def test_new_sides_mark_the_old_result_and_a_restart_cuts_a_measurement_off(lab):
    value = "case = wb.Workload(source='def case(n): return n').on(wb.Subject(), n=size)"
    slow = (
        "case = wb.Workload(source='def case(): __import__(\"time\").sleep(99)').on(wb.Subject())"
    )
    cells = ["import workbook as wb", "size = 2", value, claim("a")]
    lab.open(write_notebook("live.ipynb", *cells, f"{slow}\nwb.compare_time(case, case)"))
    lab.run(0, 1, 2, 3, 4)
    lab.edit(2, "size = 3")
    lab.run(2)
    expect(lab.output(4)).to_contain_text("Stale: the cell that set size has been edited")
    lab.start(5)
    expect(lab.output(5)).to_contain_text("Timing")
    lab.menu("Kernel", "Restart Kernel…")
    lab.page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(lab.cell(5).locator(".jp-InputPrompt")).not_to_contain_text("*")
    result = lab.report()
    assert result.returncode == 1 and "The notebook was interrupted." in result.stdout
