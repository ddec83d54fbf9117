"""The `workbook` command. Each subcommand imports what it needs, so that `--help` is quick."""

import errno
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import workbook
from workbook.cli import triage
from workbook.cli.options import (
    OUTPUTS,
    AllowWrite,
    Json,
    Out,
    TwoWordOptions,
    WithCommand,
    finish,
    many,
    pairs,
)
from workbook.cli.terminal import say
from workbook.errors import InputError, WorkbookError
from workbook.host import reaper

INTERRUPTED = 130  # the exit status that shells give for Ctrl-C

app = typer.Typer(
    help='Investigate "it got slower" and "the numbers changed" in numerical software.',
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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


for command in (triage.why, triage.compare, triage.bisect, triage.upgrade, triage.shell):
    app.command(cls=WithCommand)(command)


@app.command()
def recheck(
    out: Annotated[Path, Option(metavar="DIR", help="Where that answer was written.")] = OUTPUTS,
    as_json: Json = False,
) -> None:
    """Say whether your edit has mended what `why` or `compare` last found."""
    from workbook.cli import rechecking

    rechecking.recheck(out, as_json)


@app.command(cls=TwoWordOptions)
def run(
    names: Annotated[list[str] | None, Argument(metavar="[NAME | FILE.yaml]...")] = None,
    full: Annotated[
        bool, Option("--full", help="Apply the params file's `full:` section.")
    ] = False,
    only: Annotated[list[str] | None, many("--only", "KEY=VALUE", "Run these points only.")] = None,
    given: Annotated[list[str] | None, many("-p", "KEY VALUE", "Set a parameter.")] = None,
    out: Out = OUTPUTS,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Points at a time; one a core by default.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Run unchanged points again.")] = False,
    check: Annotated[bool, Option("--check", help="Fail unless `expect:` holds.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    prepare: Annotated[
        bool, Option("--prepare", help="Only build the subjects, for a run with no network.")
    ] = False,
    allow_write: AllowWrite = None,
    as_json: Json = False,
) -> None:
    """Run investigations over their matrices. With no name, run every one."""
    from workbook.batch import catalog, params
    from workbook.cli import running

    paths = [catalog.find(name) for name in names] if names else catalog.available().values()
    settings = pairs(given, "-p")
    plans = [
        params.load(path, full, settings, allow_write or ())
        for path in {path.resolve(): path for path in paths}.values()
    ]
    plans = params.select(plans, pairs(only, "--only"))
    if prepare:
        summary, well = running.prepare(plans)
    else:
        summary, well = running.run(plans, out, check, jobs=jobs, force=force, scheduler=scheduler)
        running.publish_own(plans, out, quiet=as_json)
    finish(summary, well, as_json)


@app.command()
def report(
    sources: Annotated[list[Path], Argument(metavar="DIR_OR_NOTEBOOK...")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default the one DIR given, or outputs.")
    ] = None,
    as_zip: Annotated[
        bool, Option("--zip", help="Also write records.zip, for another machine to merge.")
    ] = False,
) -> None:
    """Write reports from earlier runs, merging runs of the same investigation."""
    from workbook.cli import running
    from workbook.records.archive import PLAN

    if not out and len(sources) == 1 and sources[0].is_dir():
        out = sources[0].resolve().parent if (sources[0] / PLAN).exists() else sources[0]
    reported = running.publish(sources, out or OUTPUTS, quiet=False).values()
    if as_zip:
        running.zip_records(sources, out or OUTPUTS)
    states = (row.record.get("unfinished") for matrix in reported for row in matrix.rows)
    raise typer.Exit(1 if any(one and one["interrupted"] for one in states) else 0)


@app.command()
def refresh(notebooks: Annotated[list[Path], Argument(metavar="NOTEBOOK...")]) -> None:
    """Run notebooks with their defaults, and store the outputs that nbval compares."""
    from workbook.batch.refresh import refresh

    for path in notebooks:
        refresh(path)
        say(f"Stored the outputs of {path}")


@app.command()
def new(
    name: str,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="A script, or a report's text.")
    ] = None,
) -> None:
    """Start an investigation: a notebook and a params file that run at once."""
    from workbook.triage import starter

    say("\n".join([*starter.create(name, source), f"Run it with: workbook run {name}"]))


@app.command()
def copy(name: str) -> None:
    """Copy a shipped investigation, or the tutorial, into this folder to edit it."""
    from workbook.triage import starter

    say("\n".join(f"Wrote {path}" for path in starter.copy(name)))


@app.command("list")
def list_investigations() -> None:
    """List this folder's investigations and the shipped ones."""
    from workbook.batch import catalog, params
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
    from workbook.environments import store
    from workbook.files import cache_folder

    entries = list(store.entries())
    for entry in entries:
        line = f"{entry.size / 1e6:8,.0f} MB  {entry.python or '-':8}  {entry.description}"
        if prune:
            line += ": removed" if store.remove(entry) else ": in use, kept"
        say(line)
    if prune:
        store.forget_the_rest()
    say(f"{'Found' if prune else 'There are'} {len(entries)} built subjects in {cache_folder()}.")


@app.command()
def doctor(as_json: Json = False) -> None:
    """Say what this machine can run, and what to do about each lack."""
    from workbook.cli.doctor import checks

    found = checks()
    for name, (ok, text) in found.items():
        say(f"{'ok' if ok else 'no':3} {name:9} {text}", to_stderr=as_json)
    listed = [{"name": name, "ok": ok, "text": text} for name, (ok, text) in found.items()]
    finish({"format": 1, "checks": listed}, True, as_json)


def main() -> None:
    # jsonschema 4.25 and later load this checker of web addresses if they find it, and JupyterLab
    # installs it. That takes seconds, and notebooks do not need it.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    status, message = 0, ""
    try:
        app()
    except SystemExit as stop:
        status = int(stop.code or 0)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except WorkbookError as error:
        status = 2 if isinstance(error, InputError) else 1
        message = f"Error: {error}"
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "Free some space" if full else "Mend that"
        status = 1
        message = f"Error: {error}. {fix} and run the same command: finished points are kept."
    if status == INTERRUPTED:
        message = "Interrupted. All that was finished is kept."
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
