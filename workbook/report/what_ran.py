"""What ran where, and what differs between the subjects that were compared."""

from collections.abc import Iterator

from workbook.notebook.markup import escape, table
from workbook.records.model import SubjectEntry
from workbook.report.gather import measurements
from workbook.report.matrix import Matrix

MAX_ROWS, MAX_CHANGES = 30, 12
POOL_VARIABLES = {
    "OpenBLAS threads": ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"),
    "MKL threads": ("MKL_NUM_THREADS", "OMP_NUM_THREADS"),
    "OpenMP threads": ("OMP_NUM_THREADS",),
}


def describe(matrix: Matrix) -> Iterator[str]:
    for letter, machine in matrix.machines.items():
        name = f"Machine {letter}" if len(matrix.machines) > 1 else "Machine"
        facts = f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB"
        yield escape(f"{name}: {facts}; {machine['system']}, {machine['libc']}.")
    rows: dict[tuple[str, ...], None] = {}
    for names, one, other in _compared(matrix):
        if changes := _changes(one, other):
            more = [f"and {len(changes) - MAX_CHANGES} more"] if changes[MAX_CHANGES:] else []
            if one["label"] != other["label"]:  # or else two settings of one release
                names = one["label"], other["label"]
            rows[*names, "; ".join(changes[:MAX_CHANGES] + more)] = None
    if rows:
        yield "Everything that differs between subjects that were compared:"
        yield _capped(["From", "To", "What differs"], list(rows))


def _changes(one: SubjectEntry, other: SubjectEntry) -> list[str]:
    def flat(subject: SubjectEntry) -> dict[str, str]:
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


def _compared(matrix: Matrix) -> Iterator[tuple[tuple[str, str], SubjectEntry, SubjectEntry]]:
    kernels = []
    for row in matrix.by_merit:
        known = row.record["subjects"]
        if row.record.get("kernel") and known:
            kernels.append(next(iter(known.values())))
        for _, measurement in measurements(row.record):
            sides = [side for side in measurement.get("sides", []) if side["subject"] in known]
            for other in sides[1:]:
                names = sides[0]["label"], other["label"]
                yield names, known[sides[0]["subject"]], known[other["subject"]]
    for kernel in kernels[1 : MAX_ROWS + 2]:
        yield (kernels[0]["label"], kernel["label"]), kernels[0], kernel


def _device(subject: SubjectEntry) -> str:
    return ", ".join(filter(None, [subject["device"]["name"], subject["device"]["driver"]]))


def _capped(header: list[str], rows: list[tuple[str, ...]]) -> str:
    more = f"\n\nThe records hold {len(rows) - MAX_ROWS:,} more." if rows[MAX_ROWS:] else ""
    return table(header, rows[:MAX_ROWS]) + more


def short_pools(matrix: Matrix) -> list[str]:
    """Where a library ran another number of threads than its variable asked for."""
    found = []
    for row in matrix.rows:
        subjects = list(row.record["subjects"].values())
        sized = [(one["env"], one["facts"]) for one in subjects]
        if kernel := row.record.get("kernel"):
            sized.append((kernel["env"], row.record.get("pools", {})))
        for variables, sizes in sized:
            for pool, names in POOL_VARIABLES.items():
                asked = next((name for name in names if name in variables), None)
                if asked and sizes.get(pool, variables[asked]) != variables[asked]:
                    library, setting = pool.split()[0], f"{asked}={variables[asked]}"
                    found.append(f"With {setting}, {library} really ran {sizes[pool]} threads.")
    return list(dict.fromkeys(found))
