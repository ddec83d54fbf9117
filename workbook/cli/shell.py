"""Opening one side, for debugging by hand."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from typing import cast

from workbook import progress
from workbook.cli import terminal
from workbook.environments import disposable, store
from workbook.environments.repository import Repository
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.host import reaper
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.result import Measurement
from workbook.records.model import Parameters, Record
from workbook.subjects import folder
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.bisection import Bisection
from workbook.triage.intake.lists import projects
from workbook.triage.intake.scripts.commands import read_command
from workbook.triage.intake.sides.matching import matched_subjects
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.recheck import present
from workbook.triage.telling.explanation import Explanation


def commands_for(record: Record, parameters: Parameters, found: Measurement | None) -> list[str]:
    """The lines of an answer that say how to open each side, with any project as it then stands."""
    if isinstance(found, Explanation):
        found = found.comparison
    if isinstance(found, Bisection):
        found = found.closest
    cases = found.cases if isinstance(found, Comparison | Finding) else ()
    evidence = record["claims"][0]["evidence"] if record["claims"] else None
    lines = []
    for name, side in zip(("good", "bad"), (evidence or {}).get("sides", []), strict=False):
        subject = record["subjects"].get(side["subject"])
        if not subject:
            continue
        given = parameters[name] if isinstance(parameters[name], list) else []
        words = cast(list[str], given) or [sys.executable]
        if subject["built"]:
            words = [str(store.prefix_of(subject["built"]))]
            own = [case for case in cases if case.subject.identity == side["subject"]]
            sources = present.own_projects(own[0]) if own else []
            standing = [one for one in sources if not one.commit or _is_being_fixed(one, name)]
            words += [str(source.folder.resolve()) for source in standing]
        if "files" in subject:
            words = [*(words if subject["built"] else []), subject["files"]]
        words += [f"--env={name}={value}" for name, value in subject["env"].items()]
        words += [f"--device={subject['device']['kind']}"] if subject["device"]["kind"] else []
        lines.append(f"To debug on the {name} side: workbook shell {shlex.join(words)}")
    return lines


def _is_being_fixed(commit: Source, side: str) -> bool:
    """Whether it is the bad commit, and just what the user has checked out."""
    repository = Repository(commit.folder)
    is_checked_out = repository.commit("HEAD") == commit.commit
    return side == "bad" and is_checked_out and not repository.edited()


def open_side(side: list[str], shared: Shared, command: list[str]) -> int:
    """Returns the exit status of the command, or of the shell if there is none."""
    with terminal.activity(), progress.step("Preparing the side", off_clock=True):
        workload = _workload_of(command)
        subject = _subject_of(side, shared, workload)
        variables, prefix, working = subject.variables(), subject.prefix, Path.cwd()
        is_ours = (prefix / store.MANIFEST).exists()
        if is_ours:
            python = disposable.copy_of(prefix, reaper.scratch_folder() / "side")
            variables = {
                name: text.replace(str(prefix), str(python.parents[1]))
                for name, text in variables.items()
            }
            sources = present.own_projects(workload.on(subject)) if workload else subject.sources
            for source in sources:
                if not source.commit:
                    disposable.link_modules(subject.environment, python.parents[1], source.folder)
            prefix = python.parents[1]
            if not command or "pip" in " ".join(command):  # or `pip` would be another Python's
                disposable.add_pip(python)
        if subject.files and subject.files.commit:
            roots = (working, subject.files.folder.resolve())
            working = folder.take(folder.View(working, roots, commit=subject.files)).working
    variables |= {"VIRTUAL_ENV": str(prefix), "PWD": str(working)}
    if not command:
        copied = " Its packages are a copy, which goes when you leave." if is_ours else ""
        files = "your own" if working == Path.cwd() else "a copy too, as of that commit"
        terminal.say(
            f"This is {subject.label}.{copied} The files here are {files}. `exit` leaves.",
            to_stderr=True,
        )
    words = list(command) or [os.environ.get("SHELL", "sh")]
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs in there
    try:
        status = subprocess.call(words, env=variables, cwd=working)
    except (FileNotFoundError, PermissionError):
        raise InputError(
            f"There is no command '{words[0]}' on {subject.label}. Check its name, or give its"
            " package with --with."
        ) from None
    return status if status >= 0 else 128 - status  # as shells tell of a signal


def _workload_of(command: list[str]) -> Workload | None:
    """A side gets what the command imports. In a project, it has what that and its tests need."""
    workload = read_command(command) if command else None
    if not workload or not workload.kind.has_known_imports:
        workload = read_command("pytest") if projects.is_any(Path.cwd()) else None
    return workload


def _subject_of(side: list[str], shared: Shared, workload: Workload | None) -> Subject:
    subject, _ = matched_subjects(
        side,
        side,
        python=shared.python,
        requirements=shared.requirements,
        env=shared.env,
        workload=workload,
    )
    return subject.replace(device=shared.device)
