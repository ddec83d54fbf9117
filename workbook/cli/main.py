"""The `workbook` command. Each subcommand imports what it needs, so that `--help` is quick."""

import errno
import json
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import workbook
from workbook.errors import InputError, WorkbookError
from workbook.host import reaper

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
    Path, Argument(help="A workload that defines case(), or a snippet with %timeit.")
]
MeasureName = Annotated[str, Option(metavar="NAME", help="What to compare, such as time or value.")]
Python = Annotated[str | None, Option(metavar="X.Y", help="By default, one that has wheels.")]
With = Annotated[list[str] | None, _many("--with", "REQUIREMENT", "A package for both sides.")]
Env = Annotated[list[str] | None, _many("--env", "K=V", "A variable for both sides.")]
Threshold = Annotated[float, Option(metavar="RATIO", help="The least slowdown that counts.")]
Budget = Annotated[
    float, Option(metavar="SECONDS", help="For each timing; also what counts as a hang.")
]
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
def compare(
    script: Script,
    good: Annotated[
        str | None, Option(metavar="REQUIREMENT", help="Such as pandas==1.2.5.")
    ] = None,
    bad: Annotated[str | None, Option(metavar="REQUIREMENT", help="Such as pandas==1.3.0.")] = None,
    good_env: Annotated[list[str] | None, _many("--good-env", "K=V", "For the good side.")] = None,
    bad_env: Annotated[list[str] | None, _many("--bad-env", "K=V", "For the bad side.")] = None,
    measure: MeasureName = "time",
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    threshold: Threshold = 1.02,
    budget: Budget = 30,
    no_profile: NoProfile = False,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Run a script on two subjects, and give one verdict."""
    from workbook.cli import running
    from workbook.intake import bundled

    request = bundled.Request(
        script,
        measure,
        python,
        requirements or [],
        dict(_pairs(env, "--env")),
        threshold,
        budget,
        not no_profile,
        _typed(script),
    )
    sides = dict(_pairs(good_env, "--good-env")), dict(_pairs(bad_env, "--bad-env"))
    plan = bundled.comparison(request, good, bad, *sides)
    _finish(*running.answer(plan, ("ratio", "interval"), out, as_json), as_json)


@app.command()
def bisect(
    script: Script,
    package: Annotated[str, Argument(help="The name that pip knows it by.")],
    good: Annotated[str, Option(metavar="VERSION", help="A release without the problem.")],
    bad: Annotated[str, Option(metavar="VERSION", help="A later release with it.")],
    find_fix: Annotated[
        bool, Option("--find-fix", help="Go on to the first release that is good again.")
    ] = False,
    measure: MeasureName = "time",
    python: Python = None,
    requirements: With = None,
    env: Env = None,
    threshold: Threshold = 1.02,
    budget: Budget = 30,
    no_profile: NoProfile = False,
    out: Out = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Find the release of a package that brought a problem."""
    from workbook.cli import running
    from workbook.intake import bundled

    request = bundled.Request(
        script,
        measure,
        python,
        requirements or [],
        dict(_pairs(env, "--env")),
        threshold,
        budget,
        not no_profile,
        _typed(script),
    )
    plan = bundled.bisection(request, package, good, bad, find_fix)
    _finish(*running.answer(plan, ("last_good", "first_bad", "first_fixed"), out, as_json), as_json)


@app.command()
def new(
    name: str,
    source: Annotated[
        Path | None, Option("--from", metavar="REPORT.md", help="Take code and versions from it.")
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
        store.forget_resolutions()
    say(f"{'Found' if prune else 'There are'} {len(entries)} built subjects in {cache_folder()}.")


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
