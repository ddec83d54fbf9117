"""What ran where, and what differs between the subjects that were compared."""

from collections.abc import Iterator

from workbook.notebook.markup import escape, table
from workbook.records.model import SubjectEntry
from workbook.records.privacy import without_temporary_folders
from workbook.report.gather import measurements
from workbook.report.matrix import Matrix

MAX_ROWS, MAX_CHANGES = 30, 12
# The first of its variables that is set decides a pool's size.
POOL_VARIABLES = {
    "OpenBLAS threads": ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"),
    "MKL threads": ("MKL_NUM_THREADS", "OMP_NUM_THREADS"),
    "OpenMP threads": ("OMP_NUM_THREADS",),
}


def describe(matrix: Matrix) -> Iterator[str]:
    for letter, machine in matrix.machines.items():
        name = f"Machine {letter}" if len(matrix.machines) > 1 else "Machine"
        facts = f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']} GiB"
        own = [row.record for row in matrix.rows if row.record["machine"] == machine]
        day = max(record.get("finished", "") for record in own).partition("T")[0]
        last_run = f" Its last point ran on {day}." if day else ""
        yield escape(f"{name}: {facts}; {machine['system']}, {machine['libc']}.{last_run}")
    rows: list[tuple[str, ...]] = []
    for names, first, second in _compared(matrix):
        if changes := _changes(first, second):
            if len(changes) > MAX_CHANGES:
                changes = [*changes[:MAX_CHANGES], f"and {len(changes) - MAX_CHANGES} more"]
            if first["label"] != second["label"]:  # or else two settings of one release
                names = first["label"], second["label"]
            rows.append((*names, "; ".join(changes)))
    if rows:
        yield "Everything that differs between subjects that were compared:"
        yield _capped_table(["From", "To", "What differs"], rows)
    rows = [_subject_row(one) for row in matrix.rows for one in row.record["subjects"].values()]
    if rows:
        header = ["Subject", "Python", "Pins", "Device", "Variables and facts", "Libraries loaded"]
        yield _capped_table(header, rows)


def _changes(first: SubjectEntry, second: SubjectEntry) -> list[str]:
    def flat(subject: SubjectEntry) -> dict[str, str]:
        basics = {"Python": subject["python"], "device": _device(subject)}
        return {**basics, **subject["facts"], **_variables(subject), **subject["packages"]}

    before, after = flat(first), flat(second)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    # What both have comes before what was added or removed.
    changed.sort(key=lambda name: name not in before or name not in after)
    return [
        f"{name} {before.get(name, 'absent')} → {after.get(name, 'absent')}" for name in changed
    ]


def _variables(subject: SubjectEntry) -> dict[str, str]:
    variables = subject["variables"].items()
    return {name: without_temporary_folders(value) for name, value in variables}


def _subject_row(subject: SubjectEntry) -> tuple[str, ...]:
    pins = ", ".join([*subject["pip"], *subject["conda"]]) or "as installed"
    if subject["as_of"]:
        pins += f" (the rest as of {subject['as_of']})"
    values = _variables(subject) | subject["facts"]
    settings = ", ".join(f"{name}={value}" for name, value in values.items())
    libraries = ", ".join(path.split("/")[-1] for path in subject["libraries"])
    return subject["label"], subject["python"], pins, _device(subject), settings, libraries


def _compared(matrix: Matrix) -> Iterator[tuple[tuple[str, str], SubjectEntry, SubjectEntry]]:
    """Each two subjects that were compared, after the names of their sides."""
    kernels = []
    for row in matrix.by_merit:
        known = row.record["subjects"]
        if row.record.get("kernel") and known:
            kernels.append(next(iter(known.values())))  # the kernel's subject comes first
        for _, measurement in measurements(row.record):
            sides = [side for side in measurement.get("sides", []) if side["subject"] in known]
            for other in sides[1:]:
                names = sides[0]["label"], other["label"]
                yield names, known[sides[0]["subject"]], known[other["subject"]]
    for kernel in kernels[1 : MAX_ROWS + 2]:
        yield (kernels[0]["label"], kernel["label"]), kernels[0], kernel


def _device(subject: SubjectEntry) -> str:
    return ", ".join(filter(None, [subject["device"]["name"], subject["device"]["driver"]]))


def _capped_table(header: list[str], rows: list[tuple[str, ...]]) -> str:
    """A table of the distinct rows, up to MAX_ROWS of them."""
    distinct = list(dict.fromkeys(rows))
    text = table(header, distinct[:MAX_ROWS])
    if len(distinct) > MAX_ROWS:
        text += f"\n\nThe records hold {len(distinct) - MAX_ROWS:,} more."
    return text


def short_pools(matrix: Matrix) -> list[str]:
    """Where a library ran another number of threads than its variable asked for."""
    remarks: list[str] = []
    for row in matrix.rows:
        for subject in row.record["subjects"].values():
            remarks += _pool_remarks(subject["env"], subject["facts"])
        if kernel := row.record.get("kernel"):
            remarks += _pool_remarks(kernel["env"], row.record.get("pools", {}))
    return list(dict.fromkeys(remarks))


def _pool_remarks(variables: dict[str, str], sizes: dict[str, str]) -> Iterator[str]:
    for pool, names in POOL_VARIABLES.items():
        name = next((name for name in names if name in variables), None)
        if name and pool in sizes and sizes[pool] != variables[name]:
            library = pool.removesuffix(" threads")
            yield f"With {name}={variables[name]}, {library} really ran {sizes[pool]} threads."
