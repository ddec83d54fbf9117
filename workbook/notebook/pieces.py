"""A cell's outputs as pieces that are safe to show, and that can be compared between sides."""

import base64
import html
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import nh3

from workbook import credentials
from workbook.credentials import without_known
from workbook.files import digest
from workbook.measure.values.masks import ADDRESS_IN_REPR, COPY
from workbook.notebook import markup
from workbook.records.ipynb import Json
from workbook.subjects.agent.displays import WORDS

Kind = Literal["print", "warning", "text", "table", "page", "figure", "error"]
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
OVERWRITTEN = re.compile(r"(?m)^.*\r(?=.)")  # as by a progress bar
INSTALLED = re.compile(r"(?<![\w.])/\S*/(site|dist)-packages/")
CELL_FILE = re.compile(r"<ipython-input-\d+-\w+>")
WARNING_PLACE = re.compile(r"(?m)^\S+:\d+: (?=\w+: )")
NEEDS_MORE_THAN_TAGS = re.compile(r"(?i)<(script|svg|iframe|canvas|input|video|audio)\b")
WITHHELD = "[This figure is left out, since it holds private text.]"


@dataclass(frozen=True)
class Piece:
    """Two are equal if a reader would see no difference, paths and addresses aside."""

    kind: Kind
    key: str
    content: str = field(compare=False)  # clean HTML for a table, a page or a figure; else text
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # two look alike once hidden


def only_embedded_images(tag: str, attribute: str, value: str) -> str | None:
    """For a cleaner: nothing is fetched, and no link holds a page of its own."""
    if (tag, attribute) == ("img", "src"):
        return value if value.startswith("data:image/") else None
    if attribute == "href":
        return value if value.startswith(("https://", "http://")) else None
    return value


# With no style, class or id, and with every tag closed, nothing can leave its column.
_cleaner = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"area", "map"},
    attributes={"a": {"href"}, "img": {"src", "alt"}}
    | {cell: {"colspan", "rowspan"} for cell in ("td", "th")},
    url_schemes={"http", "https", "data"},
    attribute_filter=only_embedded_images,
)


def of(outputs: Sequence[Json]) -> list[Piece]:
    """From outputs as nbformat has them."""
    joined: list[Json] = []
    for output in outputs:
        if (
            joined
            and output["output_type"] == "stream"
            and joined[-1].get("name") == output["name"]
        ):
            joined[-1] = {**output, "text": joined[-1]["text"] + output["text"]}
        else:
            joined.append(output)
    return [replace(_piece(output), secrets=_secrets_in(output)) for output in joined]


def _secrets_in(output: Json) -> frozenset[str]:
    text = str(output.get("text") or output.get("evalue") or output.get("data"))
    return frozenset(secret for secret in credentials.known if secret in text)


def comparable(text: str) -> str:
    return ADDRESS_IN_REPR.sub("", WARNING_PLACE.sub("", text))


def _piece(output: Json) -> Piece:
    if output["output_type"] == "stream":
        return _text("warning" if output["name"] == "stderr" else "print", output["text"])
    if output["output_type"] == "error":
        error = _readable(f"{output['ename']}: {output['evalue']}".removesuffix(": "))
        return Piece("error", comparable(error), _readable("\n".join(output["traceback"])))
    data = output["data"]
    words = output.get("metadata", {}).get("image/png", {}).get(WORDS, "")
    words += data.get("image/svg+xml", "")
    if without_known(words) != words:  # no picture can be scrubbed
        return Piece("text", digest(data), WITHHELD)
    for mime in ("image/png", "image/jpeg", "image/svg+xml"):
        if mime in data:
            return _figure(mime, data[mime])
    page = data.get("text/html") or markup.to_html(without_known(data.get("text/markdown", "")))
    if not NEEDS_MORE_THAN_TAGS.search(page) and (clean := _cleaner.clean(_readable(page)).strip()):
        key = comparable(re.sub(r">\s+<", "><", clean))
        return Piece("table" if "<td" in clean else "page", key, clean)
    text = data.get("text/plain", "")
    if data.keys() - {"text/plain"} and text[:1] in ("", "<"):  # the text says nothing of it
        key = digest(comparable(json.dumps(data, sort_keys=True)))
        return Piece("text", key, _readable(f"{text}\n[This needs a script, and is not drawn.]"))
    return _text("text", text)


def _text(kind: Kind, text: str) -> Piece:
    text = _readable(text)
    return Piece(kind, comparable(text), text)


def _readable(text: str) -> str:
    """Secrets go here, since nothing could recognise one once it has been cut or marked."""
    text = OVERWRITTEN.sub("", without_known(COLOUR_CODE.sub("", text)))
    return CELL_FILE.sub("<cell>", INSTALLED.sub("", COPY.sub("", text))).strip("\n")


def _figure(mime: str, content: str) -> Piece:
    if mime == "image/svg+xml":  # in an img, an SVG can neither run scripts nor fetch
        key = re.sub(r'(?s)<metadata>.*?</metadata>|id="\w+"|#\w{11}\b', "", content)
        content = base64.b64encode(content.encode()).decode()
    else:
        key = _pixels(content)
    source = html.escape(f"data:{mime};base64,{''.join(content.split())}")
    return Piece("figure", digest(key), f'<img alt="A figure" src="{source}">')


def _pixels(content: str) -> str:
    """The file itself names the release that drew it."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(content))) as image:
            return f"{image.size}{hash(image.convert('RGBA').tobytes())}"
    except (OSError, ValueError, Image.DecompressionBombError):
        return content
