"""Holds the results of edited code against those that the good side gave before the edit."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

from workbook.measure.finding import GRAVE, Weight
from workbook.measure.runs import Pair, Runs
from workbook.measure.values import judge
from workbook.measure.values.outputs import content_of, name_of, values_of
from workbook.measure.values.result import Values
from workbook.measure.wording import what_was_cut
from workbook.subjects.agent import wire
from workbook.subjects.agent.observe import PICTURES
from workbook.subjects.run import Output, Run
from workbook.text import abridged, capitalized, uncapitalized
from workbook.triage.recheck.baseline import Baseline, weight_of
from workbook.triage.recheck.edits import Edits, count_checks
from workbook.triage.recheck.result import Seen

MAX_NAMED = 4
DURATION = re.compile(r"(?<=in )\d+\.\d+ ?(s|ms|seconds)\b")  # as test runners end with
SURE_RUNS = 2  # the answer has shown what is steady


class Results:
    def __init__(self, baseline: Baseline, edits: Edits, first: Run) -> None:
        self._baseline, self._edits, self._first = baseline, edits, first
        self._good, self._bad = baseline.pairs[0].runs.map(edits.applied_to)
        self._wrong = {edits.output(output): weight for output, weight in baseline.wrong.items()}
        on_good, now = _outputs(self._good), _outputs(first)
        # A fault can also be that an output is there, or that it is not.
        one_sided = (on_good ^ _outputs(self._bad)) & self._wrong.keys()
        self._compared = (on_good & now) | {one for one in one_sided if one.place.line >= 0}
        self._compared -= {one for one in now - self._wrong.keys() if one.kind == "stderr"}
        self._too_large = {
            output
            for output in self._compared
            if first.values.get(output) != self._good.values.get(output)
            and not self._is_kept(output, self._good)
        }

    def judged(self, runs: Runs) -> Values:
        """The good runs are those of the answer, with their places as they were."""

        def prepared(pair: Pair) -> Pair:
            good = self._edits.applied_to(pair.good)
            compared = {one for one in self._compared if self._is_kept(one, good)}
            now = self._without_added_lines(_only(compared, pair.bad))
            if runs.sides.bad.case.kind.program:
                good, now = self._without_durations(good), self._without_durations(now)
            return pair._replace(good=_only(compared, good), bad=now)

        def load(digest: str) -> Any:
            kept = (self._baseline.values or {}).get(digest)
            return wire.loads(BytesIO(kept).read) if kept else runs.load(digest)

        pairs, skewed = list(map(prepared, runs.pairs)), runs.skewed and prepared(runs.skewed)
        if runs.skewed and not self._baseline.skewed:  # what is a time now was one then
            now = self._without_added_lines(_only(self._compared, runs.skewed.bad))
            skewed = runs.skewed._replace(good=now, bad=now)
        question = self._baseline.question.with_effort(sure_runs=SURE_RUNS)
        return judge.judge(replace(runs, pairs=pairs, skewed=skewed, load=load, memo={}), question)

    def _is_kept(self, output: Output, good: Run) -> bool:
        kept = self._baseline.values or {}
        return all(digest in kept for digest in good.values.get(output, ()))

    def _without_added_lines(self, run: Run) -> Run:
        """A print that was added to a loop or a function mingles with the others there."""
        texts = dict(run.texts)
        for output, text in run.texts.items():
            if output.kind == "text" and output not in self._good.values:
                earlier = "".join(one.texts.get(output, "") for one in (self._good, self._bad))
                known = set(map(_shape, earlier.splitlines()))
                lines = [line for line in text.splitlines(True) if _shape(line) in known]
                if "".join(lines) == self._good.texts.get(output):
                    texts[output] = "".join(lines)
        return replace(run, texts=texts)

    def _without_durations(self, run: Run) -> Run:
        """A command's clock is not skewed here, so its times are known by their form."""
        printed = {output: text for output, text in run.texts.items() if output.kind == "text"}
        texts = {output: DURATION.sub("some time", text) for output, text in printed.items()}
        return replace(run, texts={**run.texts, **texts})

    def is_settled(self, values: Values) -> bool:
        """One run is enough to see that a wrong result is just as it was."""
        changed = [one for one in values.outcomes if values.outcomes[one].is_open]
        grave = [one for one in changed if self._counts(one, values) or self._is_all(one, values)]
        return not grave or any(self._is_as_it_was(output) for output in grave)

    def _is_as_it_was(self, output: Output) -> bool:
        is_same = content_of(output, self._first) == content_of(output, self._bad)
        return is_same and values_of(output) in self._wrong and self._baseline.is_steady

    def _counts(self, output: Output, values: Values) -> bool:
        """A minor difference counts only if it was the fault, and so does a mere variable."""
        weight, then = weight_of(output, values), self._wrong.get(values_of(output))
        if then:
            return weight in GRAVE or then not in GRAVE
        return weight is Weight.FULL and output not in self._now(self._baseline.unsettled)

    def _is_all(self, output: Output, values: Values) -> bool:
        """Whether it is a variable of a workload that has no other result."""
        shows = any(one.kind in ("shown", "text", "file") for one in self._compared)
        has_checks = count_checks(values.sides.bad.script.source)
        return weight_of(output, values) is Weight.INCIDENTAL and not (shows or has_checks)

    def _now(self, outputs: Collection[Output]) -> set[Output]:
        return set(map(self._edits.output, outputs))

    def tell(self, values: Values, seen: Seen) -> None:
        aside = []
        for output in [*values.differing, *values.in_state("unsure")]:
            name = name_of(output, values.sides)
            change = f"In {name}: {uncapitalized(' '.join(values.change_in(output)))}"
            if not self._counts(output, values):
                if self._is_all(output, values):
                    seen.doubts.append(f"{change} If that is no result, print those that are.")
                else:
                    aside.append(name)
            elif doubt := self._doubt(output, values):
                seen.doubts.append(f"{change} {doubt}")
            else:
                seen.faults.append(change)
        if aside and not (seen.faults or seen.doubts):
            names = abridged(list(dict.fromkeys(aside)), MAX_NAMED)
            seen.remarks.append(
                f"These differ only in form, in rounding or by chance, or are never shown: {names}."
            )
        seen.doubts += what_was_cut(values.blind_to)
        self._tell_of_unseen(values, seen)

    def _doubt(self, output: Output, values: Values) -> str:
        """Why a difference may be the edit's own, or chance."""
        outcome = values.outcomes[output]
        if self._is_as_it_was(output):
            return ""
        if outcome.state == "unsure" or outcome.outliers:
            return "It may vary by chance: seed it, and run `workbook compare`."
        if not self._baseline.asks_for_results:
            return "If it still does all of its work, run `workbook compare`."
        has_moved = any(old != new for old, new in self._edits.places.items())
        draws = self._first.draws  # a generator with no seed gets one from its line
        if draws != self._good.draws or (has_moved and draws.get("entropy")):
            return "The edit changes which random numbers it draws: run `workbook compare`."
        edited = {new for old, new in self._edits.places.items() if self._edits.was_edited(old)}
        may_be_edited = output.place in edited or output.kind == "text" or _is_a_picture(output)
        if may_be_edited and (outcome.difference.changes_text or outcome.difference.changed_forms):
            return "If your edit changed what is shown there, undo that part of it."
        return ""

    def _tell_of_unseen(self, values: Values, seen: Seen) -> None:
        baseline = self._baseline
        good = baseline.pairs[0].good
        then = values.sides._replace(bad=replace(values.sides.bad, case=baseline.cases.bad))
        blind = self._too_large | {one.output for one in values.blind_to}
        gone, unread = [], []
        for old in [*good.texts, *good.values, *baseline.wrong]:
            is_shown = old.kind in ("shown", "text", "file", "result") or _is_a_picture(old)
            if old.kind == "expression":
                is_shown = then.bad.case.kind.shows_expression(old.place.line, then.bad.script)
            matters = old in baseline.wrong or (is_shown and old not in baseline.harmless)
            if not matters or then.bad.script.describes_set_up(old.place.line):
                continue
            if self._edits.output(old) in blind:
                unread.append(name_of(old, then))
            elif self._edits.output(old) not in self._compared and old in _outputs(good):
                gone.append(name_of(old, then))
        if gone:
            seen.doubts.append(
                f"There is nothing now in place of {_names(gone)}, as it was then. Put that back:"
                " to remove a result does not mend it."
            )
        if unread:
            seen.doubts.append(
                f"{capitalized(_names(unread))} could not be compared. Run `workbook compare`."
            )


def _is_a_picture(output: Output) -> bool:
    return output.kind == "figure" or output.name == PICTURES


def _names(names: Sequence[str]) -> str:
    return abridged(list(dict.fromkeys(names)), MAX_NAMED)


def _outputs(run: Run) -> set[Output]:
    return {*run.texts, *run.values, *run.unread}


def _only(outputs: Collection[Output], run: Run) -> Run:
    return replace(
        run,
        texts={output: text for output, text in run.texts.items() if output in outputs},
        values={output: value for output, value in run.values.items() if output in outputs},
        unread={output: reason for output, reason in run.unread.items() if output in outputs},
    )


def _shape(line: str) -> str:
    """The same for two rows of one table."""
    return re.sub(r"[-+]?\d[\d.e+-]*", "0", re.sub(r"[^\W\d]+", "a", " ".join(line.split())))
