"""Hiding what differs by construction: paths, versions, addresses and the time of each run."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from workbook.measure.runs import Pair, SetUp
from workbook.measure.sides import Sides
from workbook.measure.values.printed import MASKED_TIME, TIME_OF_DAY
from workbook.subjects import folder, stored
from workbook.subjects.agent import meters
from workbook.subjects.agent.wire import Labelled
from workbook.subjects.run import Digested, Run

ADDRESS_IN_REPR = re.compile(r"(?<=at )0x[0-9a-fA-F]{7,16}\b")
COPY = re.compile(rf"/[\w./+@-]*/{folder.HOME}(?=/)")  # what a copy puts before the user's paths
DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%b +0?%-d")  # which give regular expressions
STAMP_FORMAT = r"%Y-?%m-?%d([-_T ]?\d\d[-_:]?\d\d([-_:]?\d\d)?)?"  # in the name of a file
SKEWED_DAYS = 4  # that a skewed clock may race through
EVERYONES_FOLDERS = {"/", "/usr"}
MAX_ITEMS = 10_000  # a longer list is data, and would be slow to go through
NOTHING = r"(?!)"
STARTED = time.time()  # before any run

# Where a short version, such as 2.0, is taken for one. It could as well be a result.
ShortVersions = Literal["after_its_name", "once", "anywhere"]


class Masks:
    """Both sides get the same masks, so that masking can never make equal texts differ."""

    def __init__(self, set_ups: Sides[SetUp], first: Pair) -> None:
        folders = (set_ups.good.folders | set_ups.bad.folders) - EVERYONES_FOLDERS
        self._paths = re.compile(rf"({_any_of(folders)})[\w./+@-]*")

        versions = _differing_versions(set_ups, first)
        long = {version for version in versions if version.count(".") > 1}
        short = versions.keys() - long
        self._long_versions = re.compile(_whole(long))
        self._short_versions = re.compile(_whole(short))
        names = _any_of({"version", *(versions[version] for version in short)})
        self._named_versions = re.compile(rf"((?i:{names})\W{{1,3}}){_whole(short)}")

        day = date.today()
        days = [day + timedelta(offset) for offset in (-1, 0, 1)]  # for midnight, and other zones
        dates = "|".join(one.strftime(form) for one in days for form in DATE_FORMATS)
        self._dated_times = re.compile(rf"((?:{dates})[ T])({TIME_OF_DAY})")
        skewed_day = day - timedelta(seconds=meters.SHIFT)
        days += [skewed_day + timedelta(offset) for offset in range(-1, SKEWED_DAYS)]
        self._stamps = re.compile("|".join(one.strftime(STAMP_FORMAT) for one in days))

    def apply(self, value: Any, short_versions: ShortVersions) -> Any:
        def masked(item: Any) -> Any:
            if isinstance(item, Path):
                item = str(item)
            if isinstance(item, str):
                return type(item)(self._text(item, short_versions))
            if isinstance(item, Labelled):
                parts = (item.data, item.labels, item.private_state, item.text)
                return Labelled(item.kind, *map(masked, parts))
            if isinstance(item, dict):
                return {key: masked(part) for key, part in self._keys(item).items()}
            if isinstance(item, list | tuple) and len(item) < MAX_ITEMS:
                return type(item)(map(masked, item))
            return item

        return masked(value)

    def in_file_names(self, run: Run) -> Run:
        files = [output for output in run.texts if output.kind == "file"]
        masked = {one: one._replace(name=self._file_name(one.name, run.pid)) for one in files}
        uses = Counter(masked.values())
        new = {old: output for old, output in masked.items() if uses[output] == 1}
        return replace(
            run,
            texts={new.get(output, output): text for output, text in run.texts.items()},
            values={new.get(output, output): value for output, value in run.values.items()},
            rewritten=frozenset(new.get(output, output) for output in run.rewritten),
        )

    def without_signed_files(self, pair: Pair) -> Pair:
        """A binary file that names the release which wrote it, as a picture does, must differ."""
        signed = {}
        for output, good in pair.good.texts.items():
            bad = pair.bad.texts.get(output)
            if isinstance(good, Digested) and isinstance(bad, Digested):
                named = good.versions - bad.versions, bad.versions - good.versions
                if all(any(map(self._long_versions.fullmatch, side)) for side in named):
                    signed[output] = "it names the release that wrote it, so its bytes must differ"
        good_run, bad_run = pair.runs.map(lambda run: replace(run, unread={**run.unread, **signed}))
        return pair._replace(good=good_run, bad=bad_run)

    def _file_name(self, name: str, pid: int) -> str:
        name = self._stamps.sub("<date>", name)
        name = self._short_versions.sub("<version>", self._long_versions.sub("<version>", name))
        return re.sub(rf"(?<!\d){pid}(?!\d)", "<process>", name)

    def _keys(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        masked = {
            self._long_versions.sub("<version>", key) if isinstance(key, str) else key: item
            for key, item in mapping.items()
        }
        return masked if len(masked) == len(mapping) else mapping

    def _text(self, text: str, short_versions: ShortVersions) -> str:
        if not any(map(str.isdigit, text)) and "/" not in text:
            return text
        text = self._paths.sub("<path>", COPY.sub("", text))
        text = self._long_versions.sub("<version>", text)
        text = self._dated_times.sub(_without_time_of_a_run, text)
        text = ADDRESS_IN_REPR.sub("<address>", text)
        if short_versions == "anywhere":
            return self._short_versions.sub("<version>", text)
        text = self._named_versions.sub(r"\1<version>", text)
        if short_versions == "once" and "<version>" not in text:
            return self._short_versions.sub("<version>", text, count=1)
        return text


def _without_time_of_a_run(match: re.Match[str]) -> str:
    """As a log has it, by the local clock or in UTC. Any other time of day may be a result."""
    day, time_of_day = match.groups()
    hour, minute = map(int, time_of_day.split(":")[:2])
    for began, ended in [(STARTED, time.time()), *stored.earlier_periods()]:
        for end in (datetime.fromtimestamp(ended), datetime.fromtimestamp(ended, UTC)):
            ago = timedelta(hours=end.hour - hour, minutes=end.minute - minute) % timedelta(days=1)
            if ago <= timedelta(seconds=ended - began, minutes=1):
                return day + MASKED_TIME
    return match[0]


def _differing_versions(set_ups: Sides[SetUp], first: Pair) -> Mapping[str, str]:
    """Each with its package's name: as it was installed, and as the runs' modules state it."""
    versions = {version: name for set_up in set_ups for name, version in set_up.versions.items()}
    good, bad = first.good.versions, first.bad.versions
    for place in good.keys() & bad.keys():
        if good[place] != bad[place]:
            package = place.partition(".")[0]
            versions |= {good[place]: package, bad[place]: package}
    return {version: name for version, name in versions.items() if version}


def _any_of(texts: set[str] | frozenset[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or NOTHING


def _whole(versions: set[str]) -> str:
    return rf"(?<!\d)(?<!\d\.)(?:{_any_of(versions)})(?!\.?\d)"
