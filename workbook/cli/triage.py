"""The commands that take a script: why, compare and bisect."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

from typer import Argument, Context, Option

from workbook.cli.options import OUTPUTS, Json, Out, finish, many, pairs
from workbook.errors import InputError, suggest

if TYPE_CHECKING:
    from workbook.triage.plans import Ends, Request

Script = Annotated[
    Path, Argument(help="A program, session, pytest file or notebook, as it was written.")
]
MeasureName = Annotated[
    str | None, Option(metavar="NAME", help="error, value, memory, time, warning or all.")
]
SIDE = "A requirement, wheel, folder, FOLDER@REVISION, freeze file or interpreter."
Good = Annotated[list[str] | None, many("--good", "SIDE", f"Without the problem. {SIDE}")]
Bad = Annotated[list[str] | None, many("--bad", "SIDE", "With it.")]
GoodEnv = Annotated[list[str] | None, many("--good-env", "K=V", "For the good side.")]
BadEnv = Annotated[list[str] | None, many("--bad-env", "K=V", "For the bad side.")]
Python = Annotated[str | None, Option(metavar="X.Y", help="By default, one that has wheels.")]
With = Annotated[list[str] | None, many("--with", "REQUIREMENT", "A package for both sides.")]
Env = Annotated[list[str] | None, many("--env", "K=V", "A variable for both sides.")]
Threshold = Annotated[float | None, Option(metavar="RATIO", help="The least slowdown that counts.")]
Budget = Annotated[
    float, Option(metavar="SECONDS", help="For each comparison; also what counts as a hang.")
]
Rtol = Annotated[float, Option(metavar="X", help="The relative difference that does not count.")]
Atol = Annotated[float, Option(metavar="X", help="The absolute difference that does not count.")]
NoProfile = Annotated[bool, Option("--no-profile", help="Do not profile a slowdown.")]
Attach = Annotated[
    list[str] | None, many("--attach", "FILE", "A data file to send with the report.")
]


def why(
    context: Context,
    script: Annotated[
        Path, Argument(metavar="SCRIPT|REPORT.md", help="A script, or a report's text.")
    ],
    good: Good = None,
    bad: Bad = None,
    good_env: GoodEnv = None,
    bad_env: BadEnv = None,
    repo: Annotated[
        Path | None, Option(metavar="FOLDER", help="A git checkout of the likely culprit.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Run a report's code without asking.")] = False,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    no_profile: NoProfile = False,
    attach: Attach = None,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the cause: the change, the release, the commit and the line."""
    from workbook.cli import answers, terminal
    from workbook.triage import plans

    request, ends = _request(context), _ends(context)
    if script.suffix.lower() in plans.REPORTS:
        request, ends = plans.from_report(request, ends)
    plan = plans.for_why(request, ends, repo)
    if request.source:
        terminal.say(_understood(request, ends), to_stderr=True)
        if not (yes or terminal.agrees("It can do whatever you can. Run it?")):
            raise InputError("The report's code was not run. Read it, and answer y or give --yes.")
    answer = answers.run(plan, answers.of_explanation, out, as_json, told=True)
    finish(answer, answer["status"] != "error", as_json)


def _understood(request: "Request", ends: "Ends") -> str:
    sides = f"good: {' '.join(ends.good)}; bad: {' '.join(ends.bad)}"
    if request.requirements:
        sides += f"; both: {' '.join(request.requirements)}"
    text = f"The report's code ({sides}):\n\n{request.source}\n\n"
    if request.not_code:
        text += f"Taken for output, and not run: the blocks at {', '.join(request.not_code)}.\n"
    return f"{text}If that is wrong, save the code as a script, or give --good and --bad."


def compare(
    context: Context,
    script: Script,
    good: Good = None,
    bad: Bad = None,
    good_env: GoodEnv = None,
    bad_env: BadEnv = None,
    expect: Annotated[
        str | None, Option(metavar="VERDICT", help="Exit with status 1 on any other.")
    ] = None,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    no_profile: NoProfile = False,
    attach: Attach = None,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Run a script on two subjects, and give one verdict."""
    from workbook.cli import answers, terminal
    from workbook.measure.result import Verdict
    from workbook.triage import plans

    expected = expect.replace("-", "_").replace(" ", "_") if expect is not None else None
    if expected not in (None, *get_args(Verdict)):
        raise InputError(
            f"--expect: there is no verdict '{expect}'. {suggest(str(expect), get_args(Verdict))}"
        )
    answer = answers.run(
        plans.for_compare(_request(context), _ends(context)), answers.of_comparison, out, as_json
    )
    as_expected = expected in (None, answer["verdict"])
    if not as_expected:
        terminal.say(f"Expected {expected}, and got {answer['verdict']}.", to_stderr=True)
    finish(answer, as_expected and answer["status"] != "error", as_json)


def bisect(
    context: Context,
    script: Script,
    package: Annotated[
        str, Argument(metavar="PACKAGE|FOLDER", help="The name that pip knows, or a git checkout.")
    ],
    good: Annotated[list[str], Option(metavar="VERSION|REVISION", help="One without the problem.")],
    bad: Annotated[list[str], Option(metavar="VERSION|REVISION", help="A later one with it.")],
    find_fix: Annotated[
        bool, Option("--find-fix", help="Go on to the first that is good again.")
    ] = False,
    measure: MeasureName = None,
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    threshold: Threshold = None,
    budget: Budget = 30,
    rtol: Rtol = 0,
    atol: Atol = 0,
    no_profile: NoProfile = False,
    attach: Attach = None,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the release or the commit that brought a problem."""
    from workbook.cli import answers
    from workbook.triage import plans

    if len(good) > 1 or len(bad) > 1:
        raise InputError("bisect takes one --good and one --bad. Give other packages with --with.")
    plan = plans.for_bisect(_request(context), package, good[0], bad[0], find_fix)
    answer = answers.run(plan, answers.of_bisection, out, as_json)
    finish(answer, answer["status"] != "error", as_json)


def _request(context: Context) -> "Request":
    from workbook.measure.question import Question
    from workbook.triage.plans import Request

    given = context.params
    return Request(
        script=Path(given["script"]),
        requirements=list(given["requirements"] or []),
        env=dict(pairs(given["env"], "--env")),
        profile=not given["no_profile"],
        attach=list(given["attach"] or []),
        command=_typed(Path(given["script"])),
        python=given["python"],
        question=Question.from_options(**{name: given[name] for name in Question().options()}),
    )


def _ends(context: Context) -> "Ends":
    from workbook.triage.plans import Ends

    given = context.params
    good, bad = (dict(pairs(given[f"{side}_env"], f"--{side}-env")) for side in ("good", "bad"))
    return Ends(given["good"] or [], given["bad"] or [], good, bad)


def _typed(script: Path) -> str:
    """The command, for someone who has the script in their working folder."""
    words = [script.name if Path(word) == script else word for word in sys.argv[1:]]
    if "--out" in words:
        del words[words.index("--out") : words.index("--out") + 2]
    return shlex.join(["workbook", *(x for x in words if not x.startswith(("--json", "--out=")))])
