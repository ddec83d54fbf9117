"""A run as tidy rows, for pandas and for CSV."""

import csv
import io
import re
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final

from workbook.records.model import Evidence, Record, SideEntry
from workbook.report.gather import Gathered, gather, machine_id, measurements

if TYPE_CHECKING:
    import pandas as pd

Line = dict[str, object]
CLAIM_KEYS: Final = ("statement", "role", "verdict", "basis", "reported", "sentence")
CLAIM_COLUMNS = ("status", "reason", "claim", *CLAIM_KEYS, "value", "low", "high", "unit")
# A parameter with one of these names gets a prefix.
OWN_COLUMNS = {
    *("investigation", "machine", *CLAIM_COLUMNS),
    *("measurement", "at", "side", "pair", "block", "calls", "wall", "cpu", "mib"),
}


def load(*sources: str | Path, samples: bool = False) -> "pd.DataFrame":
    """A row for each claim at each point, from output folders or executed notebooks.

    With `samples`, a row for each timed block and each memory reading instead.
    """
    import pandas as pd

    investigations = gather([Path(source) for source in sources or ["outputs"]], samples)
    lines: list[Line] = []
    for name, gathered in investigations.items():
        lines += _lines(name, gathered, _samples if samples else _claims)
    return pd.DataFrame(lines)


def to_csv(name: str, gathered: Gathered) -> str:
    lines, text = list(_lines(name, gathered, _claims)), io.StringIO()
    writer = csv.writer(text)
    columns = list(dict.fromkeys(column for line in lines for column in line))
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(line.get(column)) for column in columns] for line in lines)
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that a spreadsheet will not take for a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value):
        return f"'{value}"
    return value


def _lines(
    name: str, gathered: Gathered, expand: Callable[[Record], Iterator[Line]]
) -> Iterator[Line]:
    for stored in gathered.every_run:
        record = stored.record
        point = _prefixed(record["parameters"], "parameter_", taken=OWN_COLUMNS)
        origin: Line = {
            "run": record.get("run"),
            "finished": record.get("finished"),
            "point": record.get("identity"),
        }
        # A parameter with one of these names keeps its column.
        origin = _prefixed(origin, "workbook_", taken=point)
        for line in expand(record):
            yield {"investigation": name, **point, "machine": machine_id(record), **line, **origin}


def _prefixed(columns: Line, prefix: str, taken: Container[str]) -> Line:
    return {prefix + name if name in taken else name: value for name, value in columns.items()}


def _claims(record: Record) -> Iterator[Line]:
    ending: Line = {"status": record["status"], "reason": record["reason"]}
    if not record["claims"]:
        yield dict.fromkeys(CLAIM_COLUMNS) | ending
    for claim in record["claims"]:
        evidence = claim["evidence"] or Evidence()
        low, high = evidence.get("interval") or (None, None)
        yield ending | {
            "reason": claim["reason"] or record["reason"],
            "claim": claim["id"],
            **{key: claim[key] for key in CLAIM_KEYS},
            "value": evidence.get("value"),
            "low": low,
            "high": high,
            "unit": evidence.get("unit"),
        }


def _samples(record: Record) -> Iterator[Line]:
    for number, (claim, measurement) in enumerate(measurements(record)):
        for side in measurement.get("sides", []):
            place: Line = {"measurement": number, "claim": claim, "side": side["label"]}
            if "at" in measurement:
                place["at"] = measurement["at"]
            for sample in _samples_of_side(side):
                yield place | sample


def _samples_of_side(side: SideEntry) -> Iterator[Line]:
    for pair, blocks in enumerate(side.get("pairs", [])):
        for block, (wall, cpu) in enumerate(zip(blocks["wall"], blocks["cpu"], strict=True)):
            yield {"pair": pair, "block": block, "calls": blocks["calls"], "wall": wall, "cpu": cpu}
    for pair, trace in enumerate(side.get("processes", [])):
        for block, mib in enumerate(trace["mib"]):
            yield {"pair": pair, "block": block, "mib": mib}
