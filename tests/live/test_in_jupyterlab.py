"""Live sides in real JupyterLab in headless Chromium."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.notebook.test_jupyterlab import expect, lab  # noqa: F401
from tests.support import wait_for, write_notebook

pytestmark = pytest.mark.heavy
TALLY = """
class Table:
    def _repr_html_(self):
        return "<table><tr><th>sum<td>{}<tr><th>count<td>3</table></div></div><b>after</b>"
"""


@pytest.fixture
def tally(index):
    index("tally", {"1.0": TALLY.format(6), "2.0": TALLY.format(5)})


def stand_side_by_side(output):
    old, new = (output.locator("b", has_text=f"tally {n}.0").bounding_box() for n in (1, 2))
    return old["y"] == new["y"] and old["x"] + 200 < new["x"]


def is_a_side(process):
    with suppress(psutil.Error):
        return "serve" in process.cmdline() and os.environ["WORKBOOK_CACHE"] in process.cmdline()[0]
    return False


def test_live_sides_through_an_interrupt_and_a_restart(tally, lab):  # noqa: F811
    cells = [
        "%load_ext workbook",
        "%sides tally==1.0 tally==2.0",
        "%%sides\nimport time, tally\nkept = 'still here'\ntally.Table()",
        "%%sides\nopen('asleep', 'w') and time.sleep(999)",
        "%%sides\nkept",
    ]
    Path("work").mkdir()
    lab.open(write_notebook("work/live.ipynb", *cells))
    lab.run(0, 1, 2, 3)
    expect(lab.output(3).locator("td[style*='background-color']")).to_have_text(["6", "5"])
    assert stand_side_by_side(lab.output(3))

    lab.start(4)
    expect(lab.output(4)).to_contain_text("Running on tally 1.0 and tally 2.0")
    sides = [one for one in psutil.Process().children(True) if is_a_side(one)]
    assert len(sides) == 2
    wait_for(lambda: all(Path(one.cwd(), "asleep").exists() for one in sides))
    lab.menu("Kernel", "Interrupt Kernel")
    expect(lab.output(4)).to_contain_text("Interrupted.")
    lab.edit(4, "%%sides\n")
    lab.page.keyboard.type("tally.Tab", delay=100)
    lab.page.keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item", has_text="Table").click()
    expect(lab.cell(4).locator(".cm-content")).to_contain_text("tally.Table")
    lab.run(5)
    expect(lab.output(5)).to_contain_text("still here")

    lab.menu("Kernel", "Restart Kernel…")
    lab.page.get_by_role("button", name="Confirm Kernel Restart").click()
    wait_for(lambda: not any(map(is_a_side, sides)))
    lab.page.get_by_text("| Idle").wait_for()
    lab.run(1, 5)
    expect(lab.output(5)).to_contain_text("No sides are live")
    lab.start(2)  # its count will be the same as before
    lab.run(5)
    expect(lab.output(5)).to_contain_text("NameError")
    lab.run(3, 4, 5)
    expect(lab.output(5)).to_contain_text("still here")

    assert lab.report().returncode == 0
    lab.page.goto(next(Path().rglob("outputs/live.html")).absolute().as_uri())
    lab.page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    columns = lab.page.locator("div[style*='flex-wrap']").first
    assert stand_side_by_side(columns)
    lab.page.set_viewport_size({"width": 390, "height": 800})
    assert not stand_side_by_side(columns)
    assert lab.page.evaluate("document.documentElement.scrollWidth") <= 390
