"""A subject's process that runs cells as a kernel does, in a copy that follows the user's edits."""

import signal
from collections.abc import Mapping
from typing import Any, NamedTuple

from workbook.errors import Failure, SubjectError
from workbook.subjects import lending
from workbook.subjects.child import raised
from workbook.subjects.folder import View
from workbook.subjects.process import Process
from workbook.subjects.subject import Subject
from workbook.subjects.tree import Listing
from workbook.subjects.workload import Case


class Outcome(NamedTuple):
    outputs: list[dict[str, Any]]  # as nbformat has them
    failure: Failure | None
    line: int | None  # of the cell, at which it failed; 0 if that is not known


class LiveProcess:
    def __init__(self, case: Case) -> None:
        """It has yet to be `ready`, so that several can start at once."""
        self._lent = lending.lent_to(case.subject, "ipython")
        self._child = child = case.child(case.kind)
        beside = child.copy.path(case.import_path()[-1])
        self._process = Process(child, "", case.workload.filename, beside, None, None)
        self._logged = 0  # bytes

    @property
    def is_alive(self) -> bool:
        return self._child.status is None

    def ready(self) -> None:
        self._process.ready().request("start_live", self._lent)

    def follow(self, view: View, files: Listing) -> None:
        self._process.pause()  # so that it cannot change the copy meanwhile
        self._child.copy.follow(view, files)

    def run(self, code: str, imports: Mapping[str, str]) -> Outcome:
        """An exception, an interrupt and a crash are all outcomes."""
        try:
            reply = self._process.request("run_cell", code, dict(imports))
        except SubjectError as error:
            return Outcome([_as_output(error.failure)], error.failure, 0)
        self._note_reads()
        failure = self._child.as_told(raised(reply["error"])) if reply["error"] else None
        return Outcome(reply["outputs"], failure, reply["line"])

    def extend(self, fuller: Subject) -> None:
        """Let it import what only this subject has."""
        folders = {str(one.parent) for one in fuller.environment.distributions().values()}
        self._process.request("extend", sorted(folders))

    def complete(self, code: str, cursor: int) -> list[tuple[int, str]]:
        """Each completion's start and text."""
        return [(start, text) for start, text in self._process.request("complete", code, cursor)]

    def interrupt(self) -> None:
        self._child.signal_group(signal.SIGINT)

    def kill(self) -> None:
        self._child.signal_group(signal.SIGKILL)

    def pause(self) -> None:
        """Until its next request."""
        self._process.pause()

    def close(self) -> None:
        self._process.close()

    def _note_reads(self) -> None:
        """Only if there are new ones, since that reads the files again."""
        log = self._child.log_of_reads
        if log.exists() and log.stat().st_size != self._logged:
            self._logged = log.stat().st_size
            self._child.note_reads()


def _as_output(failure: Failure) -> dict[str, Any]:
    name, message = failure.exception, failure.message
    if failure.kind != "raised":
        name, message = "Crash", f"the process {failure.summary}"
    traceback = failure.details.splitlines()
    return {"output_type": "error", "ename": name, "evalue": message, "traceback": traceback}
