"""Outputs of several sides, drawn next to each other."""

import base64
import io
import re

import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

from workbook import credentials
from workbook.notebook import columns
from workbook.report import notebook_view
from workbook.subjects.agent.displays import WORDS


def printed(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def shown(mime, content):
    return {"output_type": "display_data", "data": {mime: content}, "metadata": {}}


def table(index=("x", "y"), **named):
    return shown("text/html", pd.DataFrame(named, index=list(index))._repr_html_())


def picture(colour, software):
    file, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", software)
    Image.new("RGB", (4, 4), colour).save(file, "png", pnginfo=notes)
    return shown("image/png", base64.b64encode(file.getvalue()).decode())


def marked(page):
    return re.findall(r'(?s)font-weight: ?bold"[^>]*>(.*?)<', page)


def in_a_report(page):
    cell = {"cell_type": "code", "source": "x", "outputs": [shown("text/html", page)]}
    return notebook_view.render({"cells": [cell]})


def test_what_is_equal_is_shown_once_and_differing_lines_are_marked():
    drawing = columns.draw(
        {
            "old": [table(a=[71, 72]), printed("one\n"), printed("two\nend\n")],
            "new": [table(a=[71, 72]), printed("one\nadded\n2\nend\n")],
        }
    )
    assert drawing.differs and drawing.html.count("<td>71</td>") == 1
    assert marked(drawing.html) == marked(in_a_report(drawing.html)) == ["two", "added\n2"]
    assert drawing.sentence == "Differs: the printed text is not the same in 2 of its 4 lines."


@pytest.mark.parametrize(
    "new, cells, words",
    [
        (table(a=[1, 2], b=[3, 5]), ["4", "5"], "in 1 cell, under `b`"),
        (table(b=[3, 4]), ["a", "1", "2"], "old has the column `a`, unlike new"),
        (table("wxy", a=[0, 1, 2], b=[0, 3, 4]), ["w", "0", "0"], "new has the row `w`"),
        (table("yx", a=[2, 1], b=[4, 3]), list("x13y24y24x13"), "in another order"),
    ],
)
def test_a_tables_cells_are_paired_by_their_headings(new, cells, words):
    drawing = columns.draw({"old": [table(a=[1, 2], b=[3, 4])], "new": [new]})
    assert marked(drawing.html) == cells and words in drawing.sentence


def test_paths_addresses_and_a_pictures_signature_are_no_difference():
    def outputs(side, colour="red"):
        warning = f"/cache/{side}/lib/site-packages/lib/core.py:{side}: FutureWarning: soon\n"
        value = shown("text/plain", f"<Thing at 0x7f00000{side}>")
        return [printed(warning, "stderr"), value, picture(colour, f"release {side}")]

    assert not columns.draw({"old": outputs(1), "new": outputs(2)}).differs
    drawing = columns.draw({"old": outputs(1), "new": outputs(2, "blue")})
    assert drawing.sentence == "Differs: the figure is not the same."
    assert in_a_report(drawing.html).count('src="data:image/png;base64,') == 2


def test_sides_that_agree_share_a_column_and_an_error_leads_the_sentence():
    error = {
        "output_type": "error",
        "ename": "TypeError",
        "evalue": "no",
        "traceback": ["\x1b[31mhere"],
    }
    drawing = columns.draw({"a": [printed("1")], "b": [printed("2"), error], "c": [printed("1")]})
    assert drawing.sentence == "Differs: only b raises `TypeError`."
    assert "<b>a and c</b>" in drawing.html and "\x1b" not in drawing.html


def test_a_difference_in_the_middle_of_a_long_text_is_kept():
    text = "\n".join(map(str, range(9000)))
    drawing = columns.draw({"a": [printed(text)], "b": [printed(text.replace("4500", "odd"))]})
    assert marked(drawing.html) == ["4500", "odd"] and len(drawing.html) < 5000


def test_a_known_secret_is_in_no_text_and_no_figure():
    credentials.known["hunter2hunter2"] = credentials.HIDDEN
    figure = picture("red", "") | {"metadata": {"image/png": {WORDS: "key hunter2hunter2"}}}
    drawn = columns.draw({"a": [printed("hunter2hunter2"), figure], "b": []}).html
    assert "hunter2" not in drawn and "<img" not in drawn


def test_what_only_a_script_could_draw_is_still_compared():
    one, other = (shown("text/html", f"<script>plot({n})</script>") for n in (1, 2))
    assert columns.draw({"a": [one], "b": [other]}).differs


@pytest.mark.parametrize(
    "page",
    [
        "</div></div></div><h1 style='position: fixed' class='jp-Cell'>out",
        "<script>alert(1)</script>",
        "<p onclick='alert(1)'><a href='javascript:alert(1)'>x</a><a href='data:text/html,alert'>y",
        "<style>body { position: fixed }</style><img src='fetched.png' onerror='alert(1)'>",
        "<table><tr><td><div><plaintext>",
    ],
)
def test_an_output_stays_in_its_column_and_runs_nothing(page):
    outputs = [shown("text/html", page), shown("image/png", '"><script>'), printed("</pre><div>")]
    drawn = columns.draw({"<script>": outputs, "b": []}).html
    assert not re.search("<script|alert|position|jp-Cell|fetched|<plaintext", drawn)
    assert drawn.count("<div") == drawn.count("</div>")


def test_two_secrets_are_hidden_and_still_differ(monkeypatch):
    for secret in ("first-4b8d2e6a", "second-77c1d0aa"):
        monkeypatch.setitem(credentials.known, secret, credentials.HIDDEN)
    drawing = columns.draw({"a": [printed("first-4b8d2e6a")], "b": [printed("second-77c1d0aa")]})
    assert drawing.differs and "4b8d" not in drawing.html and "77c1" not in drawing.html
