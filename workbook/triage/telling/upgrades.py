"""What `upgrade` returns: its outcome in words, as figures, and as the text of a pull request."""

import platform
import shlex
from dataclasses import dataclass

from packaging.version import Version

from workbook.credentials import hidden_in_text
from workbook.errors import INSTALLED_AT, option
from workbook.measure import warnings
from workbook.measure.comparison import suite_wording
from workbook.measure.comparison.measures import SCORE
from workbook.measure.result import Brief, Figures, Listing, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.notebook import display, markup
from workbook.report import comment
from workbook.text import listed, plural
from workbook.triage.check import passing
from workbook.triage.holds import Move, Outcome
from workbook.triage.remedy import Remedy
from workbook.triage.telling import faults

MAX_WARNINGS = 50


@dataclass(frozen=True, repr=False, kw_only=True)
class Upgrade(Measurement):
    kind = "upgrade"

    outcome: Outcome

    @classmethod
    def of(cls, outcome: Outcome) -> "Upgrade":
        return cls(outcome=outcome, made_by=outcome.last.made_by if outcome.last else {})

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @property
    def lock(self) -> str | None:
        """The text of the newest lock that passed."""
        return self.outcome.passed

    @property
    def upgraded(self) -> list[Figures]:
        """Of a package with a release for each Python, the newest that moved."""
        upgraded: list[Figures] = []
        for name, old, new in self.outcome.moved:
            if old and new:
                before, after = max({*old} - {*new} or old), max({*new} - {*old} or new)
                upgraded.append({"package": name, "from": str(before), "to": str(after)})
        return upgraded

    @property
    def held(self) -> list[Figures]:
        outcome, held = self.outcome, []
        for hold in outcome.tightest:
            own = [one for one in outcome.holds if one.name == hold.name]
            tests = list(dict.fromkeys(test for one in own for test in one.tests))
            figures: Figures = {"package": hold.name, "version": outcome.version_of(hold)}
            held.append(figures | {"first_bad": hold.first_bad, "tests": tests})
        return held

    @property
    def bounds(self) -> list[str]:
        return [hold.bound for hold in self.outcome.tightest]

    @property
    def new_warnings(self) -> list[str]:
        """Those of the lock that passed, each whole."""
        last = self.outcome.last
        if not (last and self.outcome.passed):
            return []
        good, bad = passing.whole_runs(last)
        new = warnings.given_only_by(bad, other=good)
        return suite_wording.new_warnings(new, last.sides.bad, room=MAX_WARNINGS)

    @property
    def comment(self) -> str:
        """Markdown for the pull request."""
        brief, listing = self.brief(), self.words.listing
        parts = [f"### {markup.sentence(brief.title or '')}", *display.first_screen(brief)]
        if listing:
            parts += ["#### What moved", markup.table(*listing)]
        for heading, lines in {"New warnings": self.new_warnings, "Also": self._notes()}.items():
            if lines:
                items = (f"- {markup.sentence(line)}" for line in lines)
                parts += [f"#### {heading}", "\n".join(items)]
        return hidden_in_text(INSTALLED_AT.sub("", comment.fitted(parts)))

    def describe(self) -> Words:
        sentences = [self._what_happened(), self._what_to_do()]
        return Words(sentences, [*self.new_warnings, *self._notes()], listing=self._table())

    def brief(self) -> Brief:
        told = {}
        links: dict[str, str] = {}
        for hold in self.outcome.holds:
            if hold.block and hold.answer:
                told[id(hold.block)] = faults.told(hold.block, hold.answer, with_unknown=False)
                links |= faults.links(hold.block)
        return Brief(
            title=self._title(),
            wrong=self._what_happened(),
            where="" if told else self._where(),
            do=self._what_to_do(),
            sure=self._how_sure(),
            faults=list(told.values()),
            links=links,
        )

    def record(self) -> Figures:
        outcome, advice = self.outcome, None
        if outcome.holds and outcome.passed and outcome.last and outcome.wanted:
            old, cured = outcome.last.cases.map(lambda case: case.subject)
            advice = Remedy.between(Sides(old, outcome.wanted), cured).record()
        return {
            "upgraded": self.upgraded,
            "held": self.held,
            "advice": advice,
            "score": self._score(),
        }

    def _score(self) -> object:
        """That which caused a hold, or else that of the lock that passed."""
        outcome = self.outcome
        for ends in [*(hold.block.ends for hold in outcome.holds if hold.block), outcome.last]:
            if ends and SCORE.name in ends.results:
                return ends.results[SCORE.name].record()["score"]
        return None

    def _title(self) -> str:
        outcome = self.outcome
        held = listed([hold.name for hold in outcome.tightest]) if outcome.holds else ""
        if not outcome.passed:
            return f"The upgrade of {held} brings a fault" if held else "The upgrade is not settled"
        if not outcome.moved:
            return f"Hold back {held}" if held else "There is nothing to upgrade"
        upgrade = f"Upgrade {plural(len(self.upgraded), 'package')}"
        return f"{upgrade}, and hold back {held}" if held else upgrade

    def _what_happened(self) -> str:
        outcome, sentences = self.outcome, []
        if blamed := [faults.blamed(hold.block) for hold in outcome.holds if hold.block]:
            culprits = listed(list(dict.fromkeys(blamed)))
            sentences.append(f"The command fails or does worse with {culprits}.")
        sentences += [hold.reason for hold in outcome.tightest if hold.reason]
        if not outcome.passed:
            return " ".join([*sentences, f"No lock was found to pass. {outcome.doubt}"])
        if not outcome.last:
            if outcome.base:
                return f"Nothing: {outcome.lock.name} has the same releases as in {outcome.base}."
            return f"Nothing: {outcome.lock.name} has the newest releases that the project allows."
        count = plural(len(self.upgraded), "package")
        if not outcome.holds:
            return f"Nothing: the command passes with the whole upgrade, of {count}."
        held = [f"{hold.name} {outcome.version_of(hold)}" for hold in outcome.tightest]
        sentences.append(
            f"The command passes with {listed(held)}, in a lock that upgrades {count}."
        )
        names = {hold.name for hold in outcome.holds}
        behind = outcome.moves(outcome.passed, outcome.newest)
        forced = [
            name for name, own, newest in behind if own and own < newest and name not in names
        ]
        if forced:
            sentences.append(f"That keeps {listed(forced)} back too.")
        return " ".join(sentences)

    def _where(self) -> str:
        if self.outcome.holds:
            return "It lies in what can be installed, and not in your code."
        return "There is no fault to place." if self.outcome.passed else "No release is blamed."

    def _what_to_do(self) -> str:
        outcome, lock = self.outcome, self.outcome.lock
        if outcome.is_written:
            sentences = [f"The new {lock.name} is written, and ready to commit."]
        elif outcome.passed and outcome.moves(lock.text, outcome.passed):
            sentences = [
                f"To write that {lock.name}, run this again with `{option('--write', True)}`."
            ]
        elif outcome.passed:
            sentences = [f"Keep {lock.name} as it is."]
        else:
            sentences = ["Do not take the upgrade as it is."]
        if self.bounds:
            bounds = listed([f"`{bound}`" for bound in self.bounds])
            sentences.append(f"Until your code is adapted, add {bounds} to {lock.source}.")
        return " ".join(sentences)

    def _how_sure(self) -> str:
        last = self.outcome.last
        if not last:
            return "The command was not run."
        case = last.cases.bad
        command = f"`{shlex.join(case.kind.command) or case.workload.name}`"
        python = case.subject.environment.python_version
        machine = f"Python {python} ({platform.system()} {platform.machine()})"
        if not self.outcome.passed:
            return f"{command} was run with {machine}."
        tests = f", with {plural(len(last.survey.passed.bad), 'test')}," if last.survey else ""
        return f"{command}{tests} passed on that very lock, with {machine}."

    def _notes(self) -> list[str]:
        last = self.outcome.last
        of_sides = [one for case in last.cases for one in case.subject.remarks] if last else []
        notes = [one for one in of_sides if not one.endswith("which names it.")]
        return list(dict.fromkeys([*self.outcome.remarks, *notes]))

    def _table(self) -> Listing | None:
        outcome = self.outcome
        if not (outcome.moved and outcome.last):
            return None
        installed = outcome.last.cases.bad.subject.packages
        bounds = {hold.name: hold.bound for hold in outcome.holds}

        def note(move: Move) -> str:
            if move.name in bounds:
                return f"held: `{bounds[move.name]}`"
            if not move.new:
                return "removed"
            if move.name not in installed:
                return "not installed here, so not tested"
            if others := sorted({*move.new} - {*move.old, Version(installed[move.name])}):
                return f"not installed here, so not tested: {_shown(others)}"
            return "" if move.old else "added"

        rows = [(one.name, _shown(one.old), _shown(one.new), note(one)) for one in outcome.moved]
        return Listing(["Package", "From", "To", "Note"], rows)


def _shown(versions: list[Version]) -> str:
    return ", ".join(map(str, versions))
