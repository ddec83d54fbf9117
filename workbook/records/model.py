"""The stored format. docs/records.md says what each key holds."""

import math
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from workbook.host.machine import Machine
from workbook.measure.result import Verdict

FORMAT = 1
KEY = "workbook"  # in the metadata of a notebook, and of each output that carries evidence
HEADINGS = {"wrong": "What is wrong", "where": "Where", "do": "What to do", "sure": "How sure"}
# Attachments of these names are written beside the report, and the first stands for its Markdown.
COMMENT, SMALLEST, TEST = "comment.md", "smallest.py", "regression-test.py"

Basis = Literal["reported", "stand_in", "model"]
Role = Literal["symptom", "cause", "remedy", "check"]
NoteSection = Literal["answer", "cause", "workaround", "limits", "questions", "rerun"]
Status = Literal["ok", "skipped", "error"]
Parameters = dict[str, object]


class PairEntry(TypedDict):
    calls: int
    wall: list[float | None]
    cpu: list[float | None]


class TraceEntry(TypedDict):
    mib: list[float]


class SideEntry(TypedDict):
    label: str
    subject: str
    function: NotRequired[str]
    digest: NotRequired[str]  # of its code and arguments
    typical: NotRequired[float | None]  # seconds a call
    failed: NotRequired[int]  # of its runs
    pairs: NotRequired[list[PairEntry]]
    processes: NotRequired[list[TraceEntry]]


class FaultEntry(TypedDict):
    title: str
    lines: dict[str, str]  # by heading


class SummaryEntry(TypedDict):
    wrong: str
    where: str
    do: str
    sure: str
    title: str | None

    faults: NotRequired[list[FaultEntry]]
    links: NotRequired[dict[str, str]]
    stale: NotRequired[str]


class ShownEntry(TypedDict):
    """A result as a cell showed it."""

    id: str
    markdown: str
    summary: SummaryEntry | None


class Evidence(TypedDict, total=False):
    """The keys that reports read. Each kind of result keeps more."""

    measure: str
    sentence: str
    value: object
    interval: list[object] | None
    unit: str | None
    threshold: float
    figure: object  # what was compared, if not the time a call
    where: Any  # of values: the first that differ, each as its place and its two texts
    sides: list[SideEntry]
    sweep: list["Evidence"]
    at: object
    shown: ShownEntry
    measures: dict[str, Verdict]  # of a comparison, the gravest first
    sentences: dict[str, str]  # of each of those
    benchmarks: dict[str, Verdict]
    stale: str


class ClaimEntry(TypedDict):
    id: str
    statement: str
    verdict: Verdict
    basis: Basis
    stand_in: str | Literal[False] | None
    role: Role
    reason: str | None
    sentence: str
    details: str
    reported: str | None
    reported_value: float | str | None
    size: str | None
    evidence: Evidence | None
    depends_on: NotRequired[list[str]]  # the only parameters that bear on it
    summary: NotRequired[SummaryEntry]  # that its evidence would write
    stale: NotRequired[str]  # what has changed since it ran


class NoteEntry(TypedDict):
    id: str
    section: NoteSection
    markdown: str
    results: list[Evidence]
    origin: NotRequired[str]  # the same at every point for notes from one line of the notebook
    stale: NotRequired[str]


class DeviceEntry(TypedDict):
    kind: str | None
    name: str
    driver: str


class CheckoutEntry(TypedDict):
    folder: str
    commit: str
    has_edits: bool
    address: str | None  # of the commit's page


class SubjectEntry(TypedDict):
    label: str
    pip: list[str]
    conda: list[str]
    python: str
    as_of: str | None
    packages: dict[str, str]
    env: dict[str, str]
    variables: dict[str, str]
    device: DeviceEntry
    built: str | None
    interpreter: str | None
    files: NotRequired[str]  # the FOLDER@REVISION that its runs saw
    own_index: NotRequired[list[str]]  # the packages from an index that the user's files name
    checkout: NotRequired[CheckoutEntry]  # that it was built from
    workloads: list[str]
    facts: dict[str, str]
    libraries: list[str]


class CallEntry(TypedDict):
    label: str
    subject: str
    function: str
    arguments: str
    digest: NotRequired[str]  # as its side of a measurement has it


class CarriedFile(TypedDict):
    """With neither text nor base64, it could not be brought."""

    path: str
    text: NotRequired[str]
    base64: NotRequired[str]
    is_altered: NotRequired[bool]  # whether private text was taken out of an attachment


class Reproduction(TypedDict):
    hidden: NotRequired[list[str]]  # the names of the secrets in the user's code and files
    measure: str
    calls: float | None
    source: str
    sides: list[CallEntry]
    form: NotRequired[str | None]  # of a plain script
    command: NotRequired[list[str]]  # that runs in the project's folder, in place of the source
    ipython: NotRequired[bool]  # whether the source calls magics
    project: NotRequired[str]  # the package that this folder is
    files: NotRequired[list[CarriedFile]]
    stale: NotRequired[str]


class CellEntry(TypedDict):
    cell: int
    source: str
    text: str
    digest: str
    differs_on: NotRequired[list[str]]  # the labels of its live sides, if those did not agree


CellState = Literal["same", "differs", "form", "unsettled"]


class ComparedCell(TypedDict):
    cell: int
    source: str
    state: CellState
    outputs: dict[str, list[dict[str, Any]]]  # by a side's label, as nbformat has them


class ComparedCells(TypedDict):
    verdict: Verdict
    sentence: str
    cells: list[ComparedCell]


class FailedCell(TypedDict):
    cell: int | None
    source: str
    output: str


class FileEntry(TypedDict):
    path: str
    digest: str | None


class SubjectState(TypedDict):
    built: str | None
    interpreter: str | None
    packages: str
    device: DeviceEntry


class Surroundings(TypedDict):
    workbook: str
    machine: str
    variables: str
    kernel: str
    subjects: list[SubjectState]


class Depends(TypedDict):
    request: str
    files: list[FileEntry]
    setting: Surroundings
    beside: NotRequired[str | None]  # the digest of the data beside the notebook
    written: NotRequired[list[str]]  # the files there that the notebook only wrote


class KernelEntry(TypedDict):
    python: str | None
    pip: list[str]
    conda: list[str]
    env: dict[str, str]


class Ending(TypedDict):
    status: Status
    reason: str | None
    failure: FailedCell | None


class Unfinished(TypedDict):
    cells: list[int]  # the code cells that never ran
    main: str | None  # the statement of the main claim, if that was never made
    interrupted: bool
    failed: NotRequired[list[int]]  # the code cells that raised an error


class Record(Ending):
    format: int
    investigation: str
    title: str | None
    introduction: str
    parameters: Parameters
    defaults: Parameters
    source: str
    machine: Machine | None
    subjects: dict[str, SubjectEntry]
    claims: list[ClaimEntry]
    measurements: list[Evidence]
    notes: list[NoteEntry]
    fingerprints: dict[str, str]
    reproduction: Reproduction | None
    cells: list[CellEntry]
    compared: NotRequired[ComparedCells]
    compared_with: NotRequired[str]  # the `outputs_digest` of the other point, with `kernel:`
    summary: NotRequired[SummaryEntry | None]
    attachments: NotRequired[list[CarriedFile]]
    unfinished: NotRequired[Unfinished]
    pools: NotRequired[dict[str, str]]  # the sizes of the kernel's own pools of threads
    # The runner adds these.
    run: NotRequired[str]
    identity: NotRequired[str]  # a digest of the parameters, taken before any was scrubbed
    axis_digests: NotRequired[list[str]]  # the same for each axis
    outputs_digest: NotRequired[str]
    checksum: NotRequired[str]
    workbook: NotRequired[str]
    axes: NotRequired[list[str]]
    kernel: NotRequired[KernelEntry | None]
    rerun: NotRequired[str]
    finished: NotRequired[str]
    seconds: NotRequired[float]
    checkout: NotRequired[CheckoutEntry | None]  # of the bad side of `compare`
    depends: NotRequired[Depends]
    notebook: NotRequired[str]
    notebook_digest: NotRequired[str | None]


class PlannedPoint(TypedDict):
    id: str
    parameters: Parameters
    labels: NotRequired[dict[str, str]]  # for an axis, the author's name for this point's value
    reported: NotRequired[bool]
    control: NotRequired[bool]
    outdated: NotRequired[str]  # the digest of a stored notebook whose inputs have since changed


class StoredPlan(TypedDict):
    points: list[PlannedPoint]
    issue: NotRequired[str | None]
    reported: NotRequired[str | None]  # the reporter's set-up, in words


def skipped_claim(id: str, statement: str, basis: Basis, role: Role, reason: str) -> ClaimEntry:
    return {
        "id": id,
        "statement": statement,
        "verdict": "skipped",
        "basis": basis,
        "stand_in": None,
        "role": role,
        "reason": reason,
        "sentence": f"Skipped: {reason}",
        "details": "",
        "reported": None,
        "reported_value": None,
        "size": None,
        "evidence": None,
    }


def stored_parameters(value: object) -> object:
    """As `jsonable`, but a parameter that is NaN must not pass for one that is null."""
    return jsonable(value, nan="nan")


def jsonable(value: object, nan: str | None = None) -> object:
    """Strict JSON: NaN becomes null, and infinities become text."""
    if isinstance(value, dict):
        return {str(key): jsonable(item, nan) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item, nan) for item in value]
    if isinstance(value, float):
        if math.isnan(value):
            return nan
        return str(value) if math.isinf(value) else float(value)
    if value is None or isinstance(value, str | int):
        return value
    return jsonable(value.tolist(), nan) if hasattr(value, "tolist") else str(value)
