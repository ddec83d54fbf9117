"""A run as tidy rows, for pandas and for CSV."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbook.evidence.records import Record
from workbook.report.gather import Gathered, gather, measurements

if TYPE_CHECKING:
    import pandas as pd

Line = dict[str, Any]
CLAIM_KEYS = ("statement", "role", "verdict", "basis", "reported", "sentence")
# A parameter with one of these names gets a prefix.
OWN_COLUMNS = {
    *("investigation", "machine", "status", "reason", "claim", *CLAIM_KEYS),
    *("value", "low", "high", "unit"),
    *("measurement", "at", "side", "pair", "block", "calls", "wall", "cpu", "mib"),
}


def load(*sources: str | Path, samples: bool = False) -> "pd.DataFrame":
    """A row for each claim at each point, from output folders or executed notebooks.

    With `samples`, a row for each timed block and each memory reading instead.
    """
    import pandas as pd

    found = gather([Path(source) for source in sources or ["outputs"]], samples)
    expand = _samples if samples else _claims
    return pd.DataFrame([line for name, one in found.items() for line in _lines(name, one, expand)])


def to_csv(name: str, found: Gathered) -> str:
    lines, text = list(_lines(name, found, _claims)), io.StringIO()
    writer = csv.writer(text)
    columns = list(dict.fromkeys(column for line in lines for column in line))
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(line.get(column)) for column in columns] for line in lines)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """Text that a spreadsheet will not take for a formula."""
    return (
        f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    )


def _lines(name: str, found: Gathered, expand: Any) -> Iterator[Line]:
    for record in (point.record for point in found.points):
        parameters = record["parameters"].items()
        point = {f"parameter_{k}" if k in OWN_COLUMNS else k: value for k, value in parameters}
        machine = (record["machine"] or {}).get("id")
        for line in expand(record):
            yield {"investigation": name, **point, "machine": machine, **line}


def _claims(record: Record) -> Iterator[Line]:
    for claim in record["claims"] or [{}]:
        evidence = claim.get("evidence") or {}
        low, high = evidence.get("interval") or (None, None)
        yield {
            "status": record["status"],
            "reason": claim.get("reason") or record["reason"],
            "claim": claim.get("id"),
            **{key: claim.get(key) for key in CLAIM_KEYS},
            "value": evidence.get("value"),
            "low": low,
            "high": high,
            "unit": evidence.get("unit"),
        }


def _samples(record: Record) -> Iterator[Line]:
    for number, measurement in enumerate(measurements(record)):
        for side in measurement.get("sides", []):
            place = {"measurement": number, "claim": measurement["claim"], "side": side["label"]}
            place |= {"at": measurement["at"]} if "at" in measurement else {}
            for pair, blocks in enumerate(side.get("pairs", [])):
                for block, (wall, cpu) in enumerate(
                    zip(blocks["wall"], blocks["cpu"], strict=True)
                ):
                    times = {"calls": blocks["calls"], "wall": wall, "cpu": cpu}
                    yield {**place, "pair": pair, "block": block, **times}
            for pair, trace in enumerate(side.get("processes", [])):
                for block, mib in enumerate(trace["mib"]):
                    yield {**place, "pair": pair, "block": block, "mib": mib}
