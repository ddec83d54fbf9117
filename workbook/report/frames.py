"""A run as tidy rows, for pandas and for CSV."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Final

from workbook.records.model import Evidence, Record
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

    found = gather([Path(source) for source in sources or ["outputs"]], samples)
    for remark in (remark for one in found.values() for remark in one.replaced):
        warnings.warn(remark, stacklevel=2)
    expand = _samples if samples else _claims
    return pd.DataFrame([line for name, one in found.items() for line in _lines(name, one, expand)])


def to_csv(name: str, found: Gathered) -> str:
    lines, text = list(_lines(name, found, _claims)), io.StringIO()
    writer = csv.writer(text)
    columns = list(dict.fromkeys(column for line in lines for column in line))
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(line.get(column)) for column in columns] for line in lines)
    return text.getvalue()


def _inert(value: object) -> object:
    """Text that a spreadsheet will not take for a formula."""
    return (
        f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) else value
    )


def _lines(
    name: str, found: Gathered, expand: Callable[[Record], Iterator[Line]]
) -> Iterator[Line]:
    for record in (point.record for point in found.every_run):
        parameters = record["parameters"].items()
        point = {f"parameter_{k}" if k in OWN_COLUMNS else k: value for k, value in parameters}
        known = {
            "run": record.get("run"),
            "finished": record.get("finished"),
            "point": record.get("identity"),
        }
        # A parameter with one of these names keeps its column.
        origin = {f"workbook_{k}" if k in point else k: value for k, value in known.items()}
        for line in expand(record):
            yield {"investigation": name, **point, "machine": machine_id(record), **line, **origin}


def _claims(record: Record) -> Iterator[Line]:
    if not record["claims"]:
        yield dict.fromkeys(CLAIM_COLUMNS) | {
            "status": record["status"],
            "reason": record["reason"],
        }
    for claim in record["claims"]:
        evidence = claim["evidence"] or Evidence()
        low, high = evidence.get("interval") or (None, None)
        yield {
            "status": record["status"],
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
