"""Running a file as its reader will: in an empty folder, with no seed, hook or measure of ours."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

from workbook.host import lock, reaper
from workbook.subjects import launch, lending
from workbook.subjects.hangs import HangLimit
from workbook.subjects.kinds import ByHand
from workbook.subjects.run import Run
from workbook.subjects.subject import Subject
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case
from workbook.triage.handover.luggage import Luggage

# As `python -m TOOL`, where the reader has installed it. The side's own packages come first.
WITH_TOOL = (
    "import os, runpy, sys; sys.path.append({lent!r});"
    " os.environ['IPYTHONDIR'] = os.environ['TMPDIR'];"
    " runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
)
# Each tool's module, and the options that keep its own files out of what the run is heard to do.
TOOLS = {
    "pytest": ("pytest", "-p", "no:cacheprovider", "--capture=sys"),
    "ipython": ("IPython",),
}


class Ran(NamedTuple):
    run: Run
    traces: Traces


@dataclass(frozen=True)
class Reader:
    case: Case  # whose workload says what the file may do
    luggage: Luggage
    limit: HangLimit

    def run(self, text: str, file: str, command: Sequence[str], subject: Subject) -> Ran:
        """`file` is the text's name in the luggage's home."""
        kind = ByHand(
            _on(subject, command),
            working=self.luggage.working,
            only_files=self.luggage.roots,
            saved_as=file,
        )
        workload, traces = self.case.workload.derived(text, kind), Traces()
        workload.folder = self.luggage.home
        limit = deepcopy(self.limit)  # or one run that hangs would shorten the wait for the next
        with lock.exclusive(), reaper.scratch() as values:
            options = launch.RunOptions(limit, values_folder=values, to_exit=True)
            return Ran(launch.run(Case(workload, subject, traces=traces), options), traces)


def among_the_users_files(case: Case, source: str, limit: HangLimit) -> tuple[Case, Run]:
    """One run that is no check. The case that comes back has heard which files it read."""
    heard = replace(case, workload=case.workload.derived(source), traces=Traces(inputs=set()))
    with lock.shared():
        return heard, launch.run(heard, launch.RunOptions(limit, to_exit=True))


def _on(subject: Subject, command: Sequence[str]) -> tuple[str, ...]:
    python, (program, *arguments) = str(subject.environment.python), command
    if program == "python":
        return (python, *arguments)
    module, *options = TOOLS[program]
    start = WITH_TOOL.format(lent=lending.lent_to(subject, program), module=module)
    return (python, "-c", start, *options, *arguments)
