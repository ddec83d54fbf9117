"""The options of the commands that take sides: why, compare, bisect and shell."""

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Context, Exit, Option

from workbook.cli.options import OUTPUTS, AllowWrite, Json, Out, many, pairs
from workbook.errors import InputError, suggest

if TYPE_CHECKING:
    from workbook.triage.intake.request import GivenSides, Request

Script = Annotated[
    Path | None,
    Argument(
        metavar="SCRIPT | -- COMMAND...",
        help="A program, session, pytest file or notebook, as it was written; or any command.",
    ),
]
MeasureName = Annotated[
    str | None, Option(metavar="NAME", help="error, score, value, memory, time, warning or all.")
]
SIDE = "A requirement, wheel, folder, FOLDER@REVISION, freeze file, interpreter or date."
Good = Annotated[list[str] | None, many("--good", "SIDE", f"Without the problem. {SIDE}")]
Bad = Annotated[list[str] | None, many("--bad", "SIDE", "With it.")]
GoodEnv = Annotated[list[str] | None, many("--good-env", "K=V", "For the good side.")]
BadEnv = Annotated[list[str] | None, many("--bad-env", "K=V", "For the bad side.")]
Device = Annotated[str | None, Option(metavar="NAME", help="For both sides: cpu, cuda, cuda:N …")]
GoodDevice = Annotated[str | None, Option(metavar="NAME", help="For the good side.")]
BadDevice = Annotated[str | None, Option(metavar="NAME", help="For the bad side.")]
FindGood = Annotated[
    bool, Option("--find-good", help="In place of --good: go back until it works.")
]
Python = Annotated[str | None, Option(metavar="X.Y", help="By default, one that has wheels.")]
With = Annotated[list[str] | None, many("--with", "REQUIREMENT", "A package for both sides.")]
Env = Annotated[list[str] | None, many("--env", "K=V", "A variable for both sides.")]
Threshold = Annotated[float | None, Option(metavar="RATIO", help="The least slowdown that counts.")]
Budget = Annotated[
    float, Option(metavar="SECONDS", help="For each comparison; also what counts as a hang.")
]
Rtol = Annotated[float, Option(metavar="X", help="The relative difference that does not count.")]
Atol = Annotated[float, Option(metavar="X", help="The absolute difference that does not count.")]
Score = Annotated[
    str | None, Option(metavar="NAME", help="A number to judge over seeds: higher is better.")
]
Loss = Annotated[str | None, Option(metavar="NAME", help="The same, where lower is better.")]
Margin = Annotated[
    float | None,
    Option(metavar="X", help="The least worsening that counts; by default, the seeds' spread."),
]
NoProfile = Annotated[bool, Option("--no-profile", help="Do not profile a slowdown.")]
Jobs = Annotated[
    int | None,
    Option(min=1, metavar="N", help="How many runs go at once; by default, one to a core."),
]
Force = Annotated[
    bool,
    Option("--force", envvar="WORKBOOK_FORCE", help="Use no run that this command stored."),
]
Attach = Annotated[
    list[str] | None, many("--attach", "FILE", "A data file to send with the report.")
]


def why(
    context: Context,
    script: Annotated[
        Path | None,
        Argument(
            metavar="SCRIPT | REPORT.md | -- COMMAND...",
            help="A script, a report's text, or any command, such as pytest.",
        ),
    ] = None,
    good: Good = None,
    bad: Bad = None,
    good_env: GoodEnv = None,
    bad_env: BadEnv = None,
    good_device: GoodDevice = None,
    bad_device: BadDevice = None,
    repo: Annotated[
        Path | None, Option(metavar="FOLDER", help="A git checkout of the likely culprit.")
    ] = None,
    find_good: FindGood = False,
    no_shrink: Annotated[
        bool, Option("--no-shrink", help="Do not look for the smallest script, nor write a test.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Run a report's code without asking.")] = False,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    device: Device = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    score: Score = None,
    loss: Loss = None,
    margin: Margin = None,
    no_profile: NoProfile = False,
    attach: Attach = None,
    allow_write: AllowWrite = None,
    jobs: Jobs = None,
    force: Force = False,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the cause: the change, the release, the commit and the line."""
    from workbook.cli import searching

    request, sides = _request(context), _sides(context)
    if find_good and (good or not (bad or script)):
        raise InputError("--find-good stands in place of --good. Give it with --bad alone.")
    searching.why(request, sides, repo, find_good, shrink=not no_shrink, has_consent=yes)


def compare(
    context: Context,
    script: Script = None,
    good: Good = None,
    bad: Bad = None,
    good_env: GoodEnv = None,
    bad_env: BadEnv = None,
    good_device: GoodDevice = None,
    bad_device: BadDevice = None,
    expect: Annotated[
        str | None, Option(metavar="VERDICT", help="Exit with status 1 on any other.")
    ] = None,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    device: Device = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    score: Score = None,
    loss: Loss = None,
    margin: Margin = None,
    no_profile: NoProfile = False,
    attach: Attach = None,
    allow_write: AllowWrite = None,
    jobs: Jobs = None,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Run a script or a command on two subjects, and give one verdict."""
    from workbook.cli import searching
    from workbook.measure.result import Verdict

    expected = expect.replace("-", "_").replace(" ", "_") if expect is not None else None
    if expected not in (None, *get_args(Verdict)):
        raise InputError(
            f"--expect: there is no verdict '{expect}'. {suggest(str(expect), get_args(Verdict))}"
        )
    searching.compare(_request(context), _sides(context), expected)


def bisect(
    context: Context,
    places: Annotated[
        list[str],
        Argument(
            metavar="[SCRIPT] PACKAGE|FOLDER [-- COMMAND...]",
            help="What to run, and the name that pip knows or a git checkout.",
        ),
    ],
    bad: Annotated[list[str], Option(metavar="VERSION|REVISION", help="One with the problem.")],
    good: Annotated[
        list[str] | None, Option(metavar="VERSION|REVISION", help="An earlier one without it.")
    ] = None,
    find_good: FindGood = False,
    find_fix: Annotated[
        bool, Option("--find-fix", help="Go on to the first that is good again.")
    ] = False,
    benchmark: Annotated[
        str | None, Option(metavar="NAME", help="The one case_ function to follow.")
    ] = None,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    device: Device = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    score: Score = None,
    loss: Loss = None,
    margin: Margin = None,
    no_profile: NoProfile = False,
    attach: Attach = None,
    allow_write: AllowWrite = None,
    jobs: Jobs = None,
    force: Force = False,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the release or the commit that brought a problem."""
    from workbook.cli import searching

    *scripts, package = places
    if len(scripts) > 1 or (not scripts and context.meta["command"] is None):
        raise InputError(
            "Give a script and then a package or folder, as in `bisect repro.py pandas`, or a"
            " package or folder and a command after `--`."
        )
    if len(good or ()) > 1 or len(bad) > 1:
        raise InputError("bisect takes one --good and one --bad. Give other packages with --with.")
    if benchmark and find_good:
        raise InputError("--find-good goes by the whole script. Give --good with --benchmark.")
    if bool(good) == find_good:
        raise InputError("Give either --good, or --find-good to have one found.")
    context.params["script"] = next(iter(scripts), None)
    good_end = good[0] if good else None
    searching.bisect(_request(context), package, good_end, bad[0], find_fix, benchmark)


def upgrade(
    context: Context,
    script: Script = None,
    base: Annotated[
        str | None, Option(metavar="REVISION", help="Go from its lock, and no further than yours.")
    ] = None,
    write: Annotated[bool, Option("--write", help="Replace the lock with what passed.")] = False,
    lock: Annotated[
        str | None, Option(metavar="FILE", help="If not uv.lock, pylock.toml or requirements.txt.")
    ] = None,
    measure: MeasureName = None,
    python: Annotated[str | None, Option(metavar="X.Y", help="By default, as uv chooses.")] = None,
    requirements: With = None,
    env: Env = None,
    device: Device = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    score: Score = None,
    loss: Loss = None,
    margin: Margin = None,
    no_profile: NoProfile = False,
    attach: Attach = None,
    allow_write: AllowWrite = None,
    jobs: Jobs = None,
    force: Force = False,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Move the project's lock as far forward as a command allows."""
    from workbook.cli import searching

    searching.upgrade(_request(context), lock, base, write)


def shell(
    context: Context,
    side: Annotated[list[str], Argument(metavar="SIDE... [-- COMMAND...]", help=SIDE)],
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    device: Device = None,
) -> None:
    """Open a side's environment, or run one command in it, for debugging by hand."""
    from workbook.cli.shell import open_side
    from workbook.triage.intake.sides.pairing import Shared

    shared = Shared(python, requirements or [], dict(pairs(env, "--env")), device=device)
    raise Exit(open_side(side, shared, context.meta["command"] or []))


def _request(context: Context) -> "Request":
    """From the options that the commands share, which typer has put in the context by name."""
    from workbook.host import parallel
    from workbook.measure.question import Question
    from workbook.triage.intake.request import Request

    given, words = context.params, context.meta["command"]
    script = Path(given["script"]) if given["script"] else None
    if script and words is not None:
        whole = shlex.join(["python", str(script), *words])
        example = f", as in `-- {whole}`" if words and words[0].startswith("-") else ""
        raise InputError(
            f"Both a script ({script}) and a command were given. Give one: to pass a script its"
            f" arguments, put the whole command after `--`{example}."
        )
    if not (script or words):
        raise InputError("Give a script, or a command after `--`, as in `-- pytest tests`.")
    if script and (script.is_dir() or "::" in str(script)):
        raise InputError(f"{script} is no script. To run tests, give `-- pytest {script}`.")
    if given["jobs"]:
        os.environ[parallel.VARIABLE] = str(given["jobs"])
    return Request(
        script=script,
        words=words or [],
        device=given["device"],
        requirements=list(given["requirements"] or []),
        env=dict(pairs(given["env"], "--env")),
        profile=not given["no_profile"],
        attach=list(given["attach"] or []),
        allow_write=list(given["allow_write"] or []),
        typed=_typed(script),
        out=Path(given["out"]),
        as_json=given["as_json"],
        force=given.get("force", False),
        python=given["python"],
        question=Question.from_options(**{name: given[name] for name in Question().options()}),
    )


def _sides(context: Context) -> "GivenSides":
    from workbook.triage.intake.request import GivenSides

    given = context.params
    good, bad = (dict(pairs(given[f"{side}_env"], f"--{side}-env")) for side in ("good", "bad"))
    devices = (given[f"{side}_device"] or given["device"] for side in ("good", "bad"))
    return GivenSides(given["good"] or [], given["bad"] or [], good, bad, *devices)


def _typed(script: Path | None) -> str:
    """The command, for someone who has the script in their working folder."""
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    words = [script.name if script and Path(word) == script else word for word in sys.argv[1:end]]
    if "--out" in words:
        del words[words.index("--out") : words.index("--out") + 2]
    words = [word for word in words if not word.startswith(("--json", "--force", "--out="))]
    return shlex.join(["workbook", *words, *sys.argv[end:]])
