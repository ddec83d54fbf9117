"""The sides that are alive: one process for each, which all run the same cells at once."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from workbook import credentials, named_secrets, progress
from workbook.host import lock
from workbook.live import history
from workbook.live.history import Statement
from workbook.subjects.kinds import Script
from workbook.subjects.labels import labels
from workbook.subjects.live import LiveProcess, Outcome
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload, prepare
from workbook.text import listed, plural
from workbook.triage.intake.scripts.reading import CUSTOMARY

T = TypeVar("T")
NAME = "live-cells"  # of their workload
QUIET_SECONDS = 0.5  # a quicker cell shows no progress


def workload_of(code: str, folder: Path) -> Workload:
    """It runs nothing, but says which files a side's copy holds."""
    workload = Workload(source=code, name=NAME, kind=Script())
    workload.folder = folder
    return workload


class Session:
    def __init__(self, subjects: Sequence[Subject], folder: Path, line: str = "") -> None:
        # Once an output has been cut, marked or drawn, a report can no longer find them in it.
        credentials.known.update(named_secrets.in_environment())
        for subject in subjects:
            credentials.known.update(named_secrets.in_settings(subject.env, are_variables=True))
        cases = [workload_of("", folder).on(subject) for subject in subjects]
        prepare(cases)
        self.subjects = dict(zip(labels(cases), subjects, strict=True))
        self.folder = folder
        self.line = line  # what follows `%sides`
        self.history: list[Statement] = []
        self.was_interrupted = False  # in the last cell
        self._processes: dict[str, LiveProcess] = {}
        self._roots: dict[Path, None] = {}  # all that the cells have reached for
        self._cells = 0

    @property
    def ended(self) -> list[str]:
        """The labels of the sides that have no process."""
        alive = [label for label, process in self._processes.items() if process.is_alive]
        return [label for label in self.subjects if label not in alive]

    def start(self) -> list[str]:
        """Give each side that has no process a new one, with its state. Returns what to say."""
        ended, remarks = self.ended, []
        if not ended:
            return []
        try:
            with progress.step(f"Starting {listed(ended)}", off_clock=True):
                for label in ended:
                    self._close(label)
                    case = workload_of("", self.folder).on(self.subjects[label])
                    self._processes[label] = LiveProcess(case)
                for label in ended:
                    self._processes[label].ready()
            for label in ended if self._cells else []:
                remarks.append(self._replay(label))
        except BaseException:  # a side with half of its state would pass for one with all
            for label in ended:
                self._close(label)
            raise
        return remarks

    def run(self, code: str) -> dict[str, Outcome]:
        outcomes = self._run_on(list(self.subjects), code)
        self._cells += 1
        self.history += history.statements(self._cells, code, outcomes)
        return outcomes

    def extend(self, subjects: Sequence[Subject], line: str) -> None:
        """Each of these holds its side's packages and more. The processes keep their variables."""
        self.subjects, self.line = dict(zip(self.subjects, subjects, strict=True)), line
        for label in self._processes.keys() - self.ended:
            self._processes[label].extend(self.subjects[label])

    def complete(self, code: str, cursor: int) -> list[tuple[int, str]]:
        alive = [label for label in self.subjects if label not in self.ended]
        found = self._ask(alive, lambda process: process.complete(code, cursor))
        return list(dict.fromkeys(one for own in found.values() for one in own))

    def pause(self) -> None:
        """Idle threads may spin, and would disturb a measurement."""
        for label in self._processes.keys() - self.ended:
            self._processes[label].pause()

    def close(self) -> None:
        for label in list(self._processes):
            self._close(label)

    def _close(self, label: str) -> None:
        if process := self._processes.pop(label, None):
            process.close()

    def _replay(self, label: str) -> str:
        own = [one for one in self.history if label in one.sides]
        cells, remark = history.as_cells(own).values(), f"{label} was started anew"
        for code in cells:
            failure = self._run_on([label], code)[label].failure
            if self.was_interrupted:
                raise KeyboardInterrupt
            if failure:
                self._close(label)
                self.history = [one._replace(sides=one.sides - {label}) for one in self.history]
                self.start()
                return f"{remark}, with no variables: this time an earlier cell {failure.summary}."
        return f"{remark}, and ran {plural(len(cells), 'earlier cell')} again."

    def _run_on(self, sides: Sequence[str], code: str) -> dict[str, Outcome]:
        self._follow_edits(sides, code)
        imports = {name: CUSTOMARY[name] for name in history.undefined(code) if name in CUSTOMARY}
        with lock.shared():
            return self._ask(sides, lambda process: process.run(code, imports))

    def _follow_edits(self, sides: Sequence[str], code: str) -> None:
        workload, listings = workload_of(code, self.folder), {}
        workload.on(self.subjects[sides[0]]).note_use()
        for label in sides:
            view = workload.on(self.subjects[label]).view()
            self._roots |= dict.fromkeys(view.roots)
            view = replace(view, roots=tuple(self._roots))
            if view not in listings:
                listings[view] = view.listing()
            self._processes[label].follow(view, listings[view])

    def _ask(self, sides: Sequence[str], request: Callable[[LiveProcess], T]) -> dict[str, T]:
        """All at once. A first interrupt is passed on to them, and a second one ends them."""
        self.was_interrupted = False
        with ThreadPoolExecutor(len(self.subjects)) as threads:
            asked = {label: threads.submit(request, self._processes[label]) for label in sides}
            while _busy(asked):
                try:
                    self._wait_for(asked)
                except KeyboardInterrupt:
                    stop = LiveProcess.kill if self.was_interrupted else LiveProcess.interrupt
                    for label in _busy(asked):
                        stop(self._processes[label])
                    self.was_interrupted = True
        return {label: answer.result() for label, answer in asked.items()}

    def _wait_for(self, asked: Mapping[str, Future[T]]) -> None:
        """Until one more has answered."""
        busy = _busy(asked)
        answers = [asked[label] for label in busy]
        if busy and not wait(answers, QUIET_SECONDS, FIRST_COMPLETED).done:
            title = f"Running on {listed(busy)}"
            if self.was_interrupted:
                title = f"Stopping {listed(busy)}. Interrupt again to end its process"
            with progress.step(title):
                wait(answers, None, FIRST_COMPLETED)


def _busy(asked: Mapping[str, Future[T]]) -> list[str]:
    return [label for label, answer in asked.items() if not answer.done()]
