"""Hiding what differs between two sides by construction: paths, addresses, versions and dates."""

import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from workbook.subjects.agent.wire import Labelled
from workbook.subjects.subject import Subject, differences

ELAPSED = re.compile(r"[\d.]+(e[-+]?\d+)? ?([mµμun]?s|secs?|seconds?|milliseconds?|it/s|s/it)\b")
CLOCK = re.compile(r"\b\d?\d:\d\d(:\d\d([.,]\d+)?)?\b")
ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{7,16}\b")
ANY_VERSION = re.compile(r"\b\d+\.\d+\.\d+[\w.+-]*( \([^()]*\)\s*\[[^\]]*\])?")


class Masks:
    """The masks of one side."""

    def __init__(self, subject: Subject, other: Subject, scratch: str) -> None:
        roots = {str(subject.prefix), scratch, *subject.environment.import_path}
        starts = "|".join(map(re.escape, sorted(roots - {"/", "/usr"}, key=len, reverse=True)))
        self._paths = re.compile(rf"({starts})[\w./+@-]*")
        self._versions = {
            name: own for name, (own, _) in differences(subject, other).items() if own != "absent"
        }
        days = [date.today() + timedelta(days) for days in (-1, 0, 1)]
        dates = "|".join(
            day.strftime(form) for day in days for form in ("%Y-%m-%d", "%Y/%m/%d", "%b +0?%-d")
        )
        self._today = re.compile(rf"({dates})[ T]?({CLOCK.pattern})?")

    def apply(self, value: Any, fleeting: bool, versions: bool) -> Any:
        """`fleeting` and `versions` say that the script may have put such things in the value."""

        def masked(item: Any) -> Any:
            if isinstance(item, str):
                return type(item)(self._text(item, fleeting, versions))
            if isinstance(item, Labelled):
                return Labelled(
                    item.kind, *map(masked, (item.data, item.labels, item.inner, item.text))
                )
            if isinstance(item, dict):
                return {key: masked(part) for key, part in item.items()}
            if isinstance(item, list | tuple) and len(item) < 10_000:
                return type(item)(map(masked, item))
            return masked(str(item)) if isinstance(item, Path) else item

        return masked(value)

    def _text(self, text: str, fleeting: bool, versions: bool) -> str:
        if not any(map(str.isdigit, text)) and "/" not in text:
            return text
        text = self._today.sub("<date>", self._paths.sub("<path>", text))
        if fleeting:
            text = ADDRESS.sub("<address>", CLOCK.sub("<time>", ELAPSED.sub("<time>", text)))
        text = re.sub(rf"(?<=at ){ADDRESS.pattern}", "<address>", text)
        if versions:
            text = ANY_VERSION.sub("<version>", text)
        for name, version in self._versions.items():
            # A short version, such as 2.0, could just as well be a result.
            obvious = version.count(".") > 1 or (versions and "<version>" not in text)
            before = "" if obvious else rf"(?i:{re.escape(name)}|version)\W{{1,3}}"
            if version in text:
                pattern = rf"({before})(?<![\d.]){re.escape(version)}(?!\.?\d)"
                text = re.sub(
                    pattern, r"\1<version>", text, count=0 if version.count(".") > 1 else 1
                )
        return text
