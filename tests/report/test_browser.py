"""The reports, in headless Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import FIXTURES, ROOT, cli, publish_wheels

pytestmark = [pytest.mark.heavy, pytest.mark.xdist_group("browser")]  # so the pages are made once
PUBLISHED = sorted(
    set((ROOT / "outputs/published").glob("*.html")) - {ROOT / "outputs/published/index.html"}
)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A page of each kind, by name."""
    folder = tmp_path_factory.mktemp("pages")
    source = "def f(): return sum(range({}))"
    sources = {v: source.format(90_000 if v > "2" else 9000) for v in "1234"}
    env = {"UV_DEFAULT_INDEX": publish_wheels(folder / "index", "tiny", sources)}
    env |= {"WORKBOOK_CACHE": str(folder / "cache")}
    (folder / "repro.py").write_text("import tiny\ndef case(): tiny.f()")
    pins = ["--good", "tiny==1", "--bad", "tiny==4"]
    for command in (
        ["compare", "repro.py", *pins],
        ["why", "repro.py", *pins],
        ["bisect", "repro.py", "tiny", "--good", "1", "--bad", "4"],
    ):
        ran = cli(*command, "--measure", "time", "--threshold", "2", env=env, cwd=folder)
        assert ran.returncode == 0, ran.stderr
    cli("report", FIXTURES / "format-1", "--out", "outputs", cwd=folder)
    return {path.stem: path for path in [*(folder / "outputs").glob("*.html"), *PUBLISHED]}


SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('main *')]
    .filter(one => [...one.childNodes].some(x => x.nodeType == 3 && x.data.trim()))
    .map(one => parseFloat(getComputedStyle(one).fontSize)))"""
SCROLLING = """[...document.querySelectorAll('html, main *')].filter(one =>
    one.scrollWidth > one.clientWidth + 1 && one.clientWidth && !one.closest('.scroll')).length"""
# A plot's smallest label is 15 px at the plot's own size, and must come to 11 px on the page.
SHRUNK = "[...document.images].filter(image => image.width < image.naturalWidth * 11 / 15).length"


@pytest.mark.parametrize(
    "name",
    ["sample", "compare-repro", "bisect-repro", "why-repro", *(path.stem for path in PUBLISHED)],
)
@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("size", [(1280, 800), (390, 844)], ids=["desktop", "phone"])
def test_a_report_answers_on_its_first_screen_and_fetches_nothing(
    browser, pages, name, scheme, size
):
    page = browser.new_page(viewport={"width": size[0], "height": size[1]}, color_scheme=scheme)
    path, requests, complaints = pages[name], [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    expect(page.locator(".answer dt")).to_have_text(
        ["What is wrong", "Where", "What to do", "How sure"]
    )
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
    assert page.locator("details[open]").count() == 0
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")

    page.locator("summary").first.focus()
    page.keyboard.press("Enter")
    assert page.locator("details[open]").count() == 1
    with page.expect_download() as download:
        page.locator("a[download$='.csv']").press("Enter")
    assert Path(download.value.path()).read_text().startswith("investigation,")

    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate(SCROLLING) == 0 and page.evaluate(SMALLEST_TEXT) >= 11
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert name == "sample" or page.evaluate(SHRUNK) == 0  # the release stored no plots for phones
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints and path.stat().st_size < 5e6
    page.close()


def test_one_click_selects_the_whole_comment(browser, pages):
    page, path = browser.new_page(), pages["why-repro"]
    page.goto(path.as_uri())
    page.get_by_text("Copy the comment").click()
    page.locator("pre.comment").click()
    selected = page.evaluate("getSelection().toString()")
    assert selected.strip() == path.with_suffix(".md").read_text().strip()
    page.close()
