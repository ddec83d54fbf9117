"""Hiding what differs between two sides by construction: paths, addresses, versions and dates."""

import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from workbook.measure.runs import SetUp
from workbook.subjects.agent.wire import Labelled

ELAPSED = re.compile(r"[\d.]+(e[-+]?\d+)? ?([mµμun]?s|secs?|seconds?|milliseconds?|it/s|s/it)\b")
CLOCK = re.compile(r"\b\d?\d:\d\d(:\d\d([.,]\d+)?)?\b")
ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{7,16}\b")
ADDRESS_IN_REPR = re.compile(rf"(?<=at ){ADDRESS.pattern}")
ANY_VERSION = re.compile(r"\b\d+\.\d+\.\d+[\w.+-]*( \([^()]*\)\s*\[[^\]]*\])?")
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%b +0?%-d")  # which give regular expressions
EVERYONES_FOLDERS = {"/", "/usr"}
MAX_ITEMS = 10_000  # a longer list is data, and would be slow to go through
NOTHING = r"(?!)"


class Masks:
    """The masks of one side."""

    def __init__(self, set_up: SetUp, day: date) -> None:
        folders = sorted(set_up.folders - EVERYONES_FOLDERS, key=len, reverse=True)
        starts = "|".join(map(re.escape, folders)) or NOTHING
        self._paths = re.compile(rf"({starts})[\w./+@-]*")
        self._versions = set_up.versions
        days = [day + timedelta(offset) for offset in (-1, 0, 1)]  # for midnight, and other zones
        dates = "|".join(one.strftime(form) for one in days for form in DATE_FORMATS)
        self._today = re.compile(rf"({dates})[ T]?({CLOCK.pattern})?")

    def apply(self, value: Any, varies_by_nature: bool, shows_versions: bool) -> Any:
        """The flags say what the script's text suggests that it has put in the value."""

        def masked(item: Any) -> Any:
            if isinstance(item, Path):
                item = str(item)
            if isinstance(item, str):
                return type(item)(self._text(item, varies_by_nature, shows_versions))
            if isinstance(item, Labelled):
                parts = (item.data, item.labels, item.private_state, item.text)
                return Labelled(item.kind, *map(masked, parts))
            if isinstance(item, dict):
                return {key: masked(part) for key, part in item.items()}
            if isinstance(item, list | tuple) and len(item) < MAX_ITEMS:
                return type(item)(map(masked, item))
            return item

        return masked(value)

    def _text(self, text: str, varies_by_nature: bool, shows_versions: bool) -> str:
        if not any(map(str.isdigit, text)) and "/" not in text:
            return text
        text = self._paths.sub("<path>", text)
        text = self._today.sub("<date>", text)
        if varies_by_nature:
            text = ELAPSED.sub("<time>", text)
            text = CLOCK.sub("<time>", text)
            text = ADDRESS.sub("<address>", text)
        text = ADDRESS_IN_REPR.sub("<address>", text)
        if shows_versions:
            text = ANY_VERSION.sub("<version>", text)
        for package, version in self._versions.items():
            if version in text:
                is_expected = shows_versions and "<version>" not in text
                text = _without_version(text, package, version, is_expected)
        return text


def _without_version(text: str, package: str, version: str, is_expected: bool) -> str:
    """A short version, such as 2.0, could be a result. It goes once, and only where it is named."""
    is_long = version.count(".") > 1
    name = "" if is_long or is_expected else rf"(?i:{re.escape(package)}|version)\W{{1,3}}"
    pattern = rf"({name})(?<![\d.]){re.escape(version)}(?!\.?\d)"
    return re.sub(pattern, r"\1<version>", text, count=0 if is_long else 1)
