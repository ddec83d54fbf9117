"""From two subjects down to the change, the release, the commit and the line."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from packaging.version import Version

from workbook import progress
from workbook.environments.repository import Repository
from workbook.environments.spec import is_direct
from workbook.errors import InputError, WorkbookError
from workbook.measure import comparison, kinds
from workbook.measure.comparison import Comparison
from workbook.measure.result import Figures, Measurement, Settings, Verdict
from workbook.measure.trial import Trial
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Sides, Workload
from workbook.text import listed
from workbook.triage import bisect, culprits, locate
from workbook.triage.bisection import Bisection
from workbook.triage.candidates import commits
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.candidates.releases import ReleasesAmong, releases_from
from workbook.triage.culprits import Culprits
from workbook.triage.locate import Divergence
from workbook.triage.oracle import Oracle
from workbook.triage.sides.pairing import Shared

T = TypeVar("T")


class Explanation(Measurement):
    """Each step runs when it is first asked for. One that fails leaves the others standing."""

    kind = "explanation"

    def __init__(
        self, sides: Sides, measure: str, settings: Settings, repo: Path | None, profile: bool
    ) -> None:
        self._sides, self._measure, self._settings = sides, measure, settings
        self._repo, self._profile, self._workload = repo, profile, sides[0].workload
        self._limits: list[str] = []

    @cached_property
    def _oracle(self) -> Oracle:
        oracle = Oracle.of(self._sides, self._measure, self._settings)
        progress.tell(oracle.comparison.sentence)
        return oracle

    @property
    def followed(self) -> str:
        """The measure whose fault the steps follow."""
        return self._oracle.measure.name

    @property
    def comparison(self) -> Comparison:
        return self._oracle.comparison

    @cached_property
    def changes(self) -> Culprits | None:
        """Which of the packages, Python and variables that differ bring the fault."""
        if self.comparison.verdict != "reproduced":
            return None
        mixes = Mixes(*(side.subject for side in self._sides))
        return self._step(
            "change", lambda: culprits.find(self._oracle, self._workload, mixes, self._used)
        )

    @cached_property
    def releases(self) -> dict[str, Bisection]:
        """For each guilty package: the release that brought the fault, and that of its fix."""
        found = {}
        for group in self.changes.groups if self.changes else []:
            for change in filter(self._is_upgrade, group):
                if result := self._step(
                    f"release of {change.name}", partial(self._bisect_releases, change, group)
                ):
                    found[change.name] = result
        return found

    @cached_property
    def commits(self) -> dict[str, Bisection]:
        """For each guilty package whose repository is at hand: the commit."""
        found = {}
        for group in self.changes.groups if self.changes else []:
            for change in (one for one in group if one.kind == "package" and one.name != PYTHON):
                if result := self._step(
                    f"commit of {change.name}", partial(self._bisect_commits, change, group)
                ):
                    found[change.name] = result
        return found

    @cached_property
    def divergence(self) -> Divergence | None:
        """Between the closest two sides that the earlier steps found."""
        if self.comparison.verdict != "reproduced":
            return None
        sides, fault = self._oracle.aim(self._sides), self._oracle.ends
        for found in [*self.releases.values(), *self.commits.values()]:
            if found.onset and found.onset.confirmation and not found.onset.doubt:
                sides, fault = (
                    (found.onset.cases[0], found.onset.cases[1]),
                    found.onset.confirmation,
                )
        return self._step("line", lambda: locate.find(sides, fault, self._settings, self._profile))

    @property
    def culprits(self) -> list[dict[str, str | None]]:
        rows = []
        for change in self.changes.changes if self.changes else []:
            row: dict[str, str | None] = {
                change.kind: change.name,
                "good": change.good,
                "bad": change.bad,
            }
            release, commit = self.releases.get(change.name), self.commits.get(change.name)
            searched = change.kind == "package" and self._is_upgrade(change)
            row["last_good"] = (release.last_good if release else None) if searched else change.good
            row["first_bad"] = (release.first_bad if release else None) if searched else change.bad
            row["first_fixed"] = release.first_fixed if release else None
            rows.append(row | {"commit": commit.first_bad if commit else None})
        return rows

    @property
    def remedy(self) -> str:
        fixes = [
            f"{name} {one.first_fixed}" for name, one in self.releases.items() if one.first_fixed
        ]
        upgrade = f"It is fixed in {listed(fixes)}: upgrade if you can. " if fixes else ""
        return upgrade + (
            self.changes.remedy if self.changes and self.changes.verdict == "reproduced" else ""
        )

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict

    @property
    def _steps(self) -> list[Measurement]:
        changes = [self.changes] if self.changes else []
        return [self.comparison, *changes, *self.releases.values(), *self.commits.values()]

    @property
    def sentence(self) -> str:
        line = [self.divergence.sentence] if self.divergence else []
        return " ".join([*(step.sentence for step in self._steps), *line, self.remedy]).strip()

    @property
    def remarks(self) -> list[str]:
        found = [remark for step in self._steps for remark in step.remarks]
        return list(dict.fromkeys([*self._limits, *found]))

    def record(self) -> Figures:
        line = (self.divergence or Divergence()).record()
        return {"measures": self.comparison.measures, "culprits": self.culprits, "divergence": line}

    def _step(self, goal: str, work: Callable[[], T]) -> T | None:
        try:
            found = work()
        except WorkbookError as error:
            self._limits.append(f"The {goal} was not found. {error.headline}")
            return None
        if found is not None:
            progress.tell(repr(found))
        return found

    @cached_property
    def _used(self) -> set[str]:
        """The packages that the workload loads on either side."""
        trial, used = Trial(*self._oracle.aim(self._sides), self._settings), set[str]()
        trial.to_exit = trial.keep_values = False
        for side, case in enumerate(self._sides):
            runs = [pair[:2][side] for pair in self.comparison.trial.pairs[:1]] or [
                trial.run(side, 0, [])
            ]
            owners = case.subject.environment.modules()
            used |= {owners[name] for name in runs[0].modules if owners.get(name)}
        return used

    def _is_upgrade(self, change: Change) -> bool:
        if change.kind != "package" or change.name == PYTHON or not (change.good and change.bad):
            return False
        released = not any(is_direct(side.subject.pins[change.name]) for side in self._sides)
        return released and Version(change.good) < Version(change.bad)

    def _home(self, change: Change, group: list[Change]) -> Subject:
        """The good side, with the rest of the changes that the fault needs."""
        assert self.changes
        return self.changes.mixes.subject([one for one in group if one != change])

    def _bisect_releases(self, change: Change, group: list[Change]) -> Bisection:
        versions = releases_from(change.name, str(change.good), str(change.bad))
        labels, home = list(map(str, versions)), self._home(change, group)
        candidates = ReleasesAmong(
            self._workload, change.name, labels, Shared(), home, sorted(self._used)
        )
        end = versions.index(Version(str(change.bad)))
        return bisect.Search(self._oracle, candidates, end, ends_known=False).run(find_fix=True)

    def _bisect_commits(self, change: Change, group: list[Change]) -> Bisection | None:
        if not (span := self._revisions(change)):
            return None
        home = self._home(change, group)
        others = [
            pin for name, pin in home.pins.items() if name in self._used and name != change.name
        ]
        shared = Shared(home.spec.python or home.environment.python, others, home.env)
        candidates = commits.between(self._workload, *span, shared=shared)
        if candidates.package != change.name:
            return None
        return bisect.from_the_ends(
            candidates, candidates.end, self._oracle.measure.name, self._settings, False
        )

    def _revisions(self, change: Change) -> tuple[Path, str, str] | None:
        good, bad = (side.subject.sources for side in self._sides)
        if good and bad and good[0].commit and good[0].folder == bad[0].folder:
            return good[0].folder, good[0].commit, bad[0].commit or "HEAD"
        if not self._repo:
            return None
        ends = change.good, change.bad
        if (
            (release := self.releases.get(change.name))
            and release.onset
            and not release.onset.doubt
        ):
            ends = release.last_good, release.candidates.labels[release.onset.after]
        tags = [Repository(self._repo).tag_of(str(version)) for version in ends]
        if not (tags[0] and tags[1]):
            raise InputError(
                f"{self._repo} lacks a tag for {ends[0]} or {ends[1]}. Fetch its tags, or use"
                " `workbook bisect`."
            )
        return self._repo, tags[0], tags[1]


def why(
    workload: Workload,
    good: Subject,
    bad: Subject,
    *,
    repo: str | Path | None = None,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    profile: bool = True,
) -> Explanation:
    """Why does the workload behave worse on `bad`? `repo` is a checkout of the likely culprit."""
    settings = comparison.settings_for(threshold, budget, rtol, atol)
    sides = workload.on(good), workload.on(bad)
    return Explanation(sides, measure or kinds.ALL, settings, Path(repo) if repo else None, profile)
