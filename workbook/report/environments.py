"""What ran where, and what differs between the subjects that were compared."""

from collections.abc import Iterator
from typing import Any

from workbook.evidence.markup import escape, table
from workbook.report.gather import measurements
from workbook.report.matrix import Matrix

MAX_ROWS, MAX_CHANGES = 30, 12
Subject = dict[str, Any]


def describe(matrix: Matrix) -> Iterator[str]:
    for letter, machine in matrix.machines.items():
        name = f"Machine {letter}" if len(matrix.machines) > 1 else "Machine"
        facts = f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB"
        yield escape(f"{name}: {facts}; {machine['system']}, {machine['libc']}.")
    rows: dict[tuple[str, ...], None] = {}
    for one, other in _compared(matrix):
        if changes := differences(one, other):
            more = [f"and {len(changes) - MAX_CHANGES} more"] if changes[MAX_CHANGES:] else []
            names = [side["label"] for side in (one, other)]
            if names[0] == names[1]:  # two settings of one release
                names = [side.get("side", side["label"]) for side in (one, other)]
            rows[*names, "; ".join(changes[:MAX_CHANGES] + more)] = None
    if rows:
        yield "Everything that differs between subjects that were compared:"
        yield _capped(["From", "To", "What differs"], list(rows))


def differences(one: Subject, other: Subject) -> list[str]:
    def flat(subject: Subject) -> dict[str, str]:
        basics = {"Python": subject["python"], "device": _device(subject)}
        return {**basics, **subject["facts"], **subject["variables"], **subject["packages"]}

    before, after = flat(one), flat(other)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    changed.sort(key=lambda name: name not in before or name not in after)
    return [
        f"{name} {before.get(name, 'absent')} → {after.get(name, 'absent')}" for name in changed
    ]


def subjects(matrix: Matrix) -> Iterator[str]:
    rows: dict[tuple[str, ...], None] = {}
    for row in matrix.rows:
        for subject in row.record["subjects"].values():
            pins = ", ".join([*subject["pip"], *subject["conda"]]) or "as installed"
            pins += f" (the rest as of {subject['as_of']})" if subject["as_of"] else ""
            settings = ", ".join(
                f"{k}={v}" for k, v in (subject["variables"] | subject["facts"]).items()
            )
            libraries = ", ".join(name.split("/")[-1] for name in subject["libraries"])
            rows[
                subject["label"], subject["python"], pins, _device(subject), settings, libraries
            ] = None
    if rows:
        header = ["Subject", "Python", "Pins", "Device", "Variables and facts", "Libraries loaded"]
        yield _capped(header, list(rows))


def _compared(matrix: Matrix) -> Iterator[tuple[Subject, Subject]]:
    seen, kernels = set(), []
    for row in matrix.by_merit:
        known = row.record["subjects"]
        if row.record.get("kernel") and known:
            kernels.append(next(iter(known.values())))
        for measurement in measurements(row.record):
            sides = [
                known[side["subject"]] | {"side": side["label"]}
                for side in measurement.get("sides", [])
                if side["subject"] in known
            ]
            for other in sides[1:]:
                if (pair := (id(sides[0]["packages"]), id(other["packages"]))) not in seen:
                    seen.add(pair)
                    yield sides[0], other
    yield from ((kernels[0], other) for other in kernels[1 : MAX_ROWS + 2])


def _device(subject: Subject) -> str:
    return ", ".join(filter(None, [subject["device"]["name"], subject["device"]["driver"]]))


def _capped(header: list[str], rows: list[Any]) -> str:
    more = f"\n\nThe records hold {len(rows) - MAX_ROWS:,} more." if rows[MAX_ROWS:] else ""
    return table(header, rows[:MAX_ROWS]) + more
