"""The `workbook` command. Each subcommand imports what it needs, so that `--help` is quick."""

import errno
import json
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer
from typer import Argument, Context, Option

import workbook
from workbook.errors import InputError, WorkbookError, suggest
from workbook.host import reaper

if TYPE_CHECKING:
    from workbook.intake.bundled import Ends, Request

app = typer.Typer(
    help='Investigate "it got slower" and "the numbers changed" in numerical software.',
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _many(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help} May be repeated.")


OUTPUTS = Path("outputs")
Out = Annotated[Path, Option(metavar="DIR", help="Where to write records and reports.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
Script = Annotated[
    Path, Argument(help="A program, session, pytest file or notebook, as it was written.")
]
MeasureName = Annotated[
    str | None, Option(metavar="NAME", help="error, value, memory, time, warning or all.")
]
SIDE = "A requirement, wheel, folder, FOLDER@REVISION, freeze file or interpreter."
Good = Annotated[list[str] | None, _many("--good", "SIDE", f"Without the problem. {SIDE}")]
Bad = Annotated[list[str] | None, _many("--bad", "SIDE", "With it.")]
GoodEnv = Annotated[list[str] | None, _many("--good-env", "K=V", "For the good side.")]
BadEnv = Annotated[list[str] | None, _many("--bad-env", "K=V", "For the bad side.")]
Python = Annotated[str | None, Option(metavar="X.Y", help="By default, one that has wheels.")]
With = Annotated[list[str] | None, _many("--with", "REQUIREMENT", "A package for both sides.")]
Env = Annotated[list[str] | None, _many("--env", "K=V", "A variable for both sides.")]
Threshold = Annotated[float | None, Option(metavar="RATIO", help="The least slowdown that counts.")]
Budget = Annotated[
    float, Option(metavar="SECONDS", help="For each comparison; also what counts as a hang.")
]
Rtol = Annotated[float, Option(metavar="X", help="The relative difference that does not count.")]
Atol = Annotated[float, Option(metavar="X", help="The absolute difference that does not count.")]
NoProfile = Annotated[bool, Option("--no-profile", help="Do not profile a slowdown.")]


def _version(asked: bool) -> None:
    if asked:
        print(f"workbook {workbook.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    names: Annotated[list[str] | None, Argument(metavar="[NAME | FILE.yaml]...")] = None,
    full: Annotated[
        bool, Option("--full", help="Apply the params file's `full:` section.")
    ] = False,
    only: Annotated[
        list[str] | None, _many("--only", "KEY=VALUE", "Run these points only.")
    ] = None,
    out: Out = OUTPUTS,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Points at a time; one a core by default.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Run unchanged points again.")] = False,
    check: Annotated[bool, Option("--check", help="Fail unless `expect:` holds.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run investigations over their matrices. With no name, run every one."""
    from workbook.batch import catalog, params
    from workbook.cli import running

    paths = [catalog.find(name) for name in names] if names else catalog.available().values()
    plans = [params.load(path, full) for path in {path.resolve(): path for path in paths}.values()]
    plans = params.select(plans, _pairs(only, "--only"))
    summary, well = running.run(plans, out, check, jobs=jobs, force=force, scheduler=scheduler)
    running.publish([out / plan.name for plan in plans], out, quiet=as_json)
    _finish(summary, well, as_json)


@app.command()
def report(
    sources: Annotated[list[Path], Argument(metavar="DIR_OR_NOTEBOOK...")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default the one DIR given, or outputs.")
    ] = None,
) -> None:
    """Write reports from earlier runs, merging runs of the same investigation."""
    from workbook.cli import running
    from workbook.records.archive import PLAN

    if not out and len(sources) == 1 and sources[0].is_dir():
        out = sources[0].resolve().parent if (sources[0] / PLAN).exists() else sources[0]
    running.publish(sources, out or OUTPUTS, quiet=False)


@app.command()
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
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the cause: the change, the release, the commit and the line."""
    from workbook.cli import answers, terminal
    from workbook.intake import bundled

    request, ends = _request(context), _ends(context)
    if script.suffix.lower() in bundled.REPORTS:
        request, ends = bundled.from_report(request, ends)
    plan = bundled.for_why(request, ends, repo)
    if request.source:
        sides = f"good: {' '.join(ends.good)}; bad: {' '.join(ends.bad)}"
        terminal.say(f"The report's code ({sides}):\n\n{request.source}\n", to_stderr=True)
        if not (yes or terminal.agrees("It can do whatever you can. Run it?")):
            raise InputError("The report's code was not run. Read it, and answer y or give --yes.")
    answer = answers.run(plan, answers.of_explanation, out, as_json, told=True)
    _finish(answer, answer["status"] != "error", as_json)


@app.command()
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
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Run a script on two subjects, and give one verdict."""
    from workbook.cli import answers, terminal
    from workbook.intake import bundled
    from workbook.measure.result import Verdict

    expected = expect and expect.replace("-", "_").replace(" ", "_")
    if expected not in (None, *get_args(Verdict)):
        raise InputError(
            f"--expect: there is no verdict '{expect}'. {suggest(str(expect), get_args(Verdict))}"
        )
    answer = answers.run(
        bundled.for_compare(_request(context), _ends(context)), answers.of_comparison, out, as_json
    )
    if not (as_expected := expected in (None, answer["verdict"])):
        terminal.say(f"Expected {expected}, and got {answer['verdict']}.", to_stderr=True)
    _finish(answer, as_expected and answer["status"] != "error", as_json)


@app.command()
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
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the release or the commit that brought a problem."""
    from workbook.cli import answers
    from workbook.intake import bundled

    if good[1:] or bad[1:]:
        raise InputError("bisect takes one --good and one --bad. Give other packages with --with.")
    plan = bundled.for_bisect(_request(context), package, good[0], bad[0], find_fix)
    answer = answers.run(plan, answers.of_bisection, out, as_json)
    _finish(answer, answer["status"] != "error", as_json)


@app.command()
def new(
    name: str,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="A script, or a report's text.")
    ] = None,
) -> None:
    """Start an investigation: a notebook and a params file that run at once."""
    from workbook.cli.terminal import say
    from workbook.intake import starter

    say("\n".join([*starter.create(name, source), f"Run it with: workbook run {name}"]))


@app.command()
def copy(name: str) -> None:
    """Copy a shipped investigation, or the tutorial, into this folder to edit it."""
    from workbook.cli.terminal import say
    from workbook.intake import starter

    say("\n".join(f"Wrote {path}" for path in starter.copy(name)))


@app.command("list")
def list_investigations() -> None:
    """List this folder's investigations and the shipped ones."""
    from workbook.batch import catalog, params
    from workbook.cli.terminal import say
    from workbook.records.ipynb import heading

    found = catalog.available()
    for name, path in found.items():
        try:
            default, full = params.load(path), params.load(path, full=True)
            about = (
                f"{heading(default.notebook)[0] or ''} (points: {len(default.points)}, or"
                f" {len(full.points)} with --full)"
            )
        except InputError as error:
            about = f"cannot run: {error}"
        say(f"{name:<{max(map(len, found))}}  {about.strip()}")


@app.command()
def envs(
    prune: Annotated[bool, Option("--prune", help="Remove all that are not in use.")] = False,
) -> None:
    """List the subjects that have been built."""
    from workbook.cli.terminal import say
    from workbook.environments import store
    from workbook.files import cache_folder

    entries = list(store.entries())
    for entry in entries:
        line = f"{entry.size() / 1e6:8,.0f} MB  {entry.python or '-':8}  {entry.description}"
        say(line + ((": removed" if store.remove(entry) else ": in use, kept") if prune else ""))
    if prune:
        store.forget_the_rest()
    say(f"{'Found' if prune else 'There are'} {len(entries)} built subjects in {cache_folder()}.")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say what this machine can run, and what to do about each lack."""
    from workbook.cli.doctor import checks
    from workbook.cli.terminal import say

    found = checks()
    for name, ok, text in found:
        say(f"{'ok' if ok else 'no':3} {name:9} {text}", to_stderr=as_json)
    _finish({"format": 1, "checks": [one._asdict() for one in found]}, True, as_json)


def _request(context: Context) -> "Request":
    from workbook.intake.bundled import Request

    given = context.params
    return Request(
        script=Path(given["script"]),
        requirements=list(given["requirements"] or []),
        env=dict(_pairs(given["env"], "--env")),
        profile=not given["no_profile"],
        command=_typed(Path(given["script"])),
        **{
            name: given[name]
            for name in ("measure", "python", "threshold", "budget", "rtol", "atol")
        },
    )


def _ends(context: Context) -> "Ends":
    from workbook.intake.bundled import Ends

    given = context.params
    good, bad = (dict(_pairs(given[f"{side}_env"], f"--{side}-env")) for side in ("good", "bad"))
    return Ends(given["good"] or [], given["bad"] or [], good, bad)


def _typed(script: Path) -> str:
    """The command, for someone who has the script in their working folder."""
    words = [script.name if Path(word) == script else word for word in sys.argv[1:]]
    if "--out" in words:
        del words[words.index("--out") : words.index("--out") + 2]
    return shlex.join(["workbook", *(x for x in words if not x.startswith(("--json", "--out=")))])


def _pairs(texts: Sequence[str] | None, option: str) -> list[tuple[str, str]]:
    for text in texts or ():
        if "=" not in text[1:]:
            raise InputError(f"{option} got '{text}'. Write it as KEY=VALUE.")
    return [(text.partition("=")[0], text.partition("=")[2]) for text in texts or ()]


def _finish(summary: dict[str, object], well: bool, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
    raise typer.Exit(0 if well else 1)


def main() -> None:
    # Where JupyterLab is installed, jsonschema spends seconds loading this checker of web
    # addresses, which notebooks do not need.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
            signal.signal(number, signal.default_int_handler)
    status, message = 0, ""
    try:
        app()
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = 130
    except WorkbookError as error:
        status, message = 2 if isinstance(error, InputError) else 1, f"Error: {error}"
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if full else "Mend that"
        status = 1
        message = f"Error: {error}. {fix} and run the same command: finished points are kept."
    if status == 130:
        message = "Interrupted. Finished points are kept, and the same command resumes."
    if message:
        print(message, file=sys.stderr)
    _leave(status)


def _leave(status: int) -> None:
    """End at once: after a failure, threads may still be waiting on kernels or on the lock."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    reaper.sweep()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
