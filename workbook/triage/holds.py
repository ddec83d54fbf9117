"""All that `upgrade` has found: what is held back and why, and the lock that passed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import Version

from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Verdict
from workbook.subjects.subject import Subject
from workbook.triage.answer import Answer, Block
from workbook.triage.locking import contents
from workbook.triage.locking.lockfile import Lockfile

UNFINISHED = "The search did not get to its end."


class Hold(NamedTuple):
    name: str
    last_good: str
    first_bad: str | None  # None if the search did not come down to one release
    tests: Sequence[str] = ()
    reason: str = ""  # where it took no search, and so has no block
    block: Block | None = None
    answer: Answer | None = None

    @property
    def bound(self) -> str:
        return (
            f"{self.name}<{self.first_bad}" if self.first_bad else f"{self.name}<={self.last_good}"
        )


class Move(NamedTuple):
    """A package's releases in two locks. One that lacks it has none."""

    name: str
    old: list[Version]
    new: list[Version]


@dataclass
class Outcome:
    lock: Lockfile
    old: str  # the text of the lock that is taken for good
    base: str | None  # the revision that it is from
    newest: str = ""  # the text of the most that is wanted
    holds: list[Hold] = field(default_factory=list)
    wanted: Subject | None = None  # of the newest lock
    last: Comparison | None = None  # of the old lock with the last that was tried
    passed: str | None = None  # the text of that one, if the whole command passed on it
    doubt: str = UNFINISHED  # why none did
    is_written: bool = False
    remarks: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """On whether the newest lock brings a fault."""
        if self.holds:
            return "reproduced"
        return "not_reproduced" if self.passed else "inconclusive"

    @property
    def tightest(self) -> list[Hold]:
        """A package's later hold is for a fault of an earlier release."""
        return list({hold.name: hold for hold in self.holds}.values())

    def locked_with(self, *more: str) -> str:
        """The newest lock under the holds so far, and these bounds."""
        bounds = [*(hold.bound for hold in self.tightest), *more]
        moving = [] if self.base else list(self.lock.versions(self.lock.text))
        return self.lock.renewed([*moving, *bounds])

    def moves(self, old: str, new: str) -> list[Move]:
        before, after = self.lock.versions(old), self.lock.versions(new)
        names = contents.differing(before, after)
        return [Move(name, before.get(name, []), after.get(name, [])) for name in names]

    @property
    def moved(self) -> list[Move]:
        return self.moves(self.old, self.passed) if self.passed else []

    def version_of(self, hold: Hold) -> str:
        if self.passed and self.last:
            return self.last.cases.bad.subject.packages.get(hold.name, hold.last_good)
        return hold.last_good
