"""Runs two cases in fresh processes, pair after pair, for the judges to share."""

import random
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbook import credentials, progress
from workbook.host import lock, parallel
from workbook.measure import company
from workbook.measure.fault import variable_of
from workbook.measure.finding import Finding, MoreRuns
from workbook.measure.kept import ValueFolder
from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs, SetUp, runs_in
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.measure.values.masks import Masks
from workbook.subjects import launch, stored
from workbook.subjects.agent.observe import PICTURES
from workbook.subjects.hangs import HangLimit
from workbook.subjects.labels import labels
from workbook.subjects.launch import RunOptions
from workbook.subjects.run import Place, Run
from workbook.subjects.subject import ABSENT, Subject, differences
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case, prepare

ENOUGH_PAIRS = 30  # so many with no fault show, at 99%, that it comes in under 15% of runs
MAX_PAIRS = 200
# Little can be settled with fewer pairs, so a slow script gets several budgets to reach them.
FEW_PAIRS, BUDGETS_FOR_FEW = 9, 4
SIGN_OF_A_METER = re.compile(
    r"time\(|perf_counter|monotonic|now\(|timeit|timer|memory|rusage|uuid|pid|\d ?m?s\b|\d:\d\d"
)

_chance = random.SystemRandom()  # a notebook's seed must not fix the order of the sides


def prepared(cases: Sequence[Case]) -> list[Side]:
    """Built, labelled, with their code as it is now, and with no trace of earlier runs."""
    prepare(cases)
    fresh = [replace(case.frozen(), traces=Traces()) for case in cases]
    return list(map(Side, labels(cases), fresh))


def code_of(sides: Sequence[Side]) -> dict[str, str]:
    """For a result's `made_by`."""
    return {name: digest for side in sides for name, digest in side.case.workload.stamp.items()}


class Collector:
    """Both sides of a pair get one seed. New pairs get new seeds, so that they try new data."""

    def __init__(
        self,
        cases: Sides[Case],
        question: Question,
        *,
        seeds_functions: bool = True,
        to_exit: bool = False,
        keeps_values: bool = True,
        skews_meters: bool = True,
        traced: Mapping[int, list[str]] | None = None,
    ) -> None:
        """A plain script is always seeded, and always runs to its exit."""
        self.sides = Sides(*prepared(cases))
        self.question = self.asked = question
        self.cases = self.sides.map(lambda side: side.case)
        self.are_scripts = are_scripts(self.sides)
        self._is_seeded = seeds_functions or self.are_scripts
        effort = question.effort
        self._kept = question.kept if not traced else None
        self._values = self._kept.values if self._kept else ValueFolder()
        self._options = RunOptions(
            HangLimit.for_runs(effort.timeout, effort.is_patient),
            values_folder=self._values.path if keeps_values else None,
            traced=traced or {},
            to_exit=to_exit or self.are_scripts,
            # Outputs are matched by their steps, so two functions must share a name.
            call="" if cases.good.function == cases.bad.function else "the call",
        )
        good, bad = cases.good.subject, cases.bad.subject
        self._set_ups = Sides(self._set_up(good, other=bad), self._set_up(bad, other=good))
        self._pairs: list[Pair] = []
        skews_meters = skews_meters and effort.skews_meters
        self._skews_meters = skews_meters and keeps_values and self.are_scripts
        self._skewed: Pair | None = None
        self._seconds, self.is_hurried, self._stays_alone = 0.0, False, False
        self._alone = self._kept.alone if self._kept else set()
        self._memo: dict[Hashable, Any] = {}

    @property
    def runs(self) -> Runs:
        return Runs(
            self.sides,
            tuple(self._pairs),
            self._values.load,
            self._set_ups,
            unprovided_modules=self._unprovided_modules(),
            skewed=self._skewed,
            has_time=self.has_time,
            values_folder=self._values.path,
            memo=self._memo,
        )

    @property
    def has_time(self) -> bool:
        count, budget = len(self._pairs), self.question.budget
        if count >= MAX_PAIRS or self._never_ends or self.is_hurried:
            return False
        if count < self.question.effort.sure_runs:
            return True
        return self._seconds < (BUDGETS_FOR_FEW * budget if count < FEW_PAIRS else budget)

    def signed(self, finding: Finding) -> Finding:
        if (rate := finding.rate) and (rate.good.is_sometimes or rate.bad.is_sometimes):
            stored.forget()
        return replace(finding, made_by=code_of(self.sides), room=self.room)

    def hurry(self) -> None:
        """From now on a judge gets no more runs."""
        self.is_hurried = True

    def believe(self, runs: int) -> None:
        """A fault has come in each of so many runs, and that is enough for this workload."""
        self.question = self.question.with_effort(sure_runs=runs, min_runs=1, extra_seconds=0)

    def start(self, is_settled: Callable[[], bool] = lambda: False) -> None:
        """The pairs that a judge starts from: the minimum, and some more for rare faults."""
        effort = self.question.effort
        while len(self._pairs) < effort.min_runs and not self._never_ends:
            self.add_pair(MoreRuns())
        while self._seconds < effort.extra_seconds and len(self._pairs) < ENOUGH_PAIRS:
            if self._never_ends or self.runs.blocked or self.is_hurried:
                return
            if len(self._pairs) >= effort.sure_runs and is_settled():
                return
            self.add_pair(MoreRuns())

    def add_pair(self, wanted: MoreRuns, together: bool = False) -> None:
        """With `together`, the two go side by side if they can, and are then not timed."""
        seed, is_repeat = wanted.seed, wanted.seed is not None
        if self._is_seeded and not is_repeat:
            seed = self.question.effort.first_seed + len(self._pairs)
        is_first = not self._pairs
        together = together or not self._may_be_timed
        is_untimed = together or self.question.effort.reuses_runs
        may_be_stored = is_untimed and bool(stored.current()) and not self._stays_alone
        self._options = replace(self._options, may_be_stored=may_be_stored)
        together = together and self.room > 1 and self.cases.bad.tests not in self._alone
        with progress.step(self._title()):
            runs = self._together(seed) if together else self._in_turn(seed)
            if together and is_first and not self._were_apart(runs):
                self._alone.add(self.cases.bad.tests)  # or each step of a search would try again
                together, runs = False, self._in_turn(seed, afresh=True)
        if not is_first:  # which compiles bytecode
            seconds = [run.seconds for run in runs]
            self._seconds += max(seconds) if together else sum(seconds)
        runs = _with_cuda_start_as_import(runs)
        is_timed = not (together or may_be_stored or self.question.effort.reuses_runs)
        pair = Pair(*runs, seed, is_repeat, self._skipped_variables, is_timed)
        self._pairs.append(self._with_masked_names(pair))
        needs_skewing = self._skews_meters and not self._skewed and _outputs_differ(self._pairs[-1])
        if needs_skewing and not (is_first and self._can_wait_for_skewing):
            self._add_skewed_pair(seed)

    def pairs_of_seeds(self, seeds: Sequence[int], good: Mapping[int | None, Run]) -> list[Pair]:
        """Each side's runs go all at once, unless `good` has them. The pairs belong to no judge."""
        self._options = replace(self._options, may_be_stored=bool(stored.current()))

        def runs_of(side: Side, known: Mapping[int | None, Run]) -> list[Run]:
            def run(seed: int) -> Run:
                return known.get(seed) or self._remembered(side, seed, index=seed)

            return parallel.each(run, seeds)

        with lock.shared():
            runs = runs_of(self.sides.good, good), runs_of(self.sides.bad, {})
        return [
            self._with_masked_names(Pair(*both, False, self._skipped_variables, is_timed=False))
            for both in zip(*runs, seeds, strict=True)
        ]

    @property
    def _can_wait_for_skewing(self) -> bool:
        """A search's first look is confirmed later, so a guess may put the experiment off."""
        side, run = self.sides.bad, self._pairs[0].bad
        if self.question.effort.steady_runs > 1 or not side.case.kind.has_own_lines:
            return False
        return not any(map(SIGN_OF_A_METER.search, [side.script.source, *run.texts.values()]))

    @property
    def room(self) -> int:
        """How many of its runs can go at once."""
        return 1 if self._stays_alone else company.room(self.cases, runs_in(self._pairs))

    @property
    def _may_be_timed(self) -> bool:
        question = self.question
        return self.are_scripts and (question.is_open or question.measure == "time")

    def _in_turn(self, seed: int | None, afresh: bool = False) -> Sides[Run]:
        is_timed = self._may_be_timed and not self.question.effort.reuses_runs
        good, bad = self.sides
        with lock.exclusive() if is_timed and not parallel.is_in_company() else lock.shared():
            # The good side goes first once, so that its time says what a hang is.
            if not self._pairs or _chance.random() < 0.5:
                return self.sides.map(lambda side: self._remembered(side, seed, afresh))
            bad_run = self._remembered(bad, seed, afresh)
            return Sides(self._remembered(good, seed, afresh), bad_run)

    def _together(self, seed: int | None) -> Sides[Run]:
        return Sides(*parallel.each(lambda side: self._remembered(side, seed), self.sides))

    def _were_apart(self, runs: Sides[Run]) -> bool:
        """Whether their going side by side can have made no difference between them."""
        is_alike = not (runs.good.failures or runs.bad.failures or _outputs_differ(Pair(*runs)))
        return is_alike or company.room(self.cases, runs) > 1

    def forget_what_company_may_have_done(self) -> None:
        """Before a full comparison. Sides that ran together had two paths, and raced for caches."""
        if self.question.fault or self.question.effort.min_runs == 1:
            return
        differing = [pair for pair in self._pairs if pair.has_failures or _outputs_differ(pair)]
        if any(not pair.is_timed for pair in differing) and self.room > 1:
            self._pairs, self._memo, self._stays_alone = [], {}, True

    def bare_pair(self, hears_reads: bool, seed: int = 0) -> Sides[Run]:
        """As by hand, with no mark of ours. The seed is only for a command's `{seed}`."""
        options = replace(self._options, is_bare=True, compiles_bytecode=True, may_be_stored=False)
        options = replace(options, seed=seed)
        for case in self.cases:
            assert case.traces
            case.traces.inputs = set() if hears_reads else None
        with lock.shared(), progress.step("Running both sides as you would"):
            return self.cases.map(lambda case: launch.run(case, options))

    def shown_pair(self, seed: int | None) -> Sides[Run]:
        """Of a notebook, with the outputs that Jupyter would show. It belongs to no judge."""
        options = replace(
            self._options, seed=seed, shows_cells=True, compiles_bytecode=True, may_be_stored=False
        )
        with lock.shared():
            return self.cases.map(lambda case: launch.run(case, options))

    def _on_both(self, run: Callable[[Side], Run]) -> Sides[Run]:
        with lock.shared():
            return Sides(*parallel.each(run, self.sides)) if self.room > 1 else self.sides.map(run)

    def _title(self) -> str:
        good, bad = self.sides
        done, least = len(self._pairs), self.question.effort.min_runs
        title = f"Running {bad.label} and {good.label}"
        if least == 1 and not done:
            return title
        if done >= least:
            return f"{title}: pair {done + 1}"
        return f"{title}: pair {done + 1} of {least}"

    def _remembered(
        self, side: Side, seed: int | None, afresh: bool = False, index: int | None = None
    ) -> Run:
        """A run that a search has made already is not made again. Its content is its key."""
        if not self._kept:
            return self.run(side, seed)
        case, options = side.case, self._options
        work = (case.workload.source, case.kind, case.call_text, case.tests)
        watched = (options.to_exit, self._skipped_variables)
        index = len(self._pairs) if index is None else index
        key = (case.subject.prefix, case.subject.settings, work, watched, seed, index)
        has_values = options.values_folder is not None
        assert case.traces
        with self._kept.lock(key):
            kept = self._kept.runs.get((key, True)) or self._kept.runs.get((key, has_values))
            may_reuse = self.question.effort.reuses_runs and not afresh
            if kept and may_reuse and not self._was_cut_short(kept[0]):
                launch.note_times(options.hang_limit, kept[0])
                case.traces.become(kept[1])
                return kept[0]
            run = self.run(side, seed)
            self._kept.runs[key, has_values] = run, case.traces
            return run

    def _was_cut_short(self, run: Run) -> bool:
        """Whether it was stopped sooner than this comparison would stop it."""
        return run.was_stopped and run.seconds < self.question.effort.timeout

    def _add_skewed_pair(self, seed: int | None) -> None:
        with progress.step("Learning which outputs are times"):
            good, bad = self._on_both(lambda side: self.run(side, seed, skews_meters=True))
        pair = Pair(good, bad, seed, True, self._skipped_variables)
        self._skewed = self._with_masked_names(pair)

    def _with_masked_names(self, pair: Pair) -> Pair:
        """A file that is named after a release, a day or a process is the same file in each run."""
        masks = Masks(self._set_ups, pair)
        good, bad = pair.runs.map(masks.in_file_names)
        return masks.without_signed_files(pair._replace(good=good, bad=bad))

    def run(
        self,
        side: Side,
        seed: int | None = 0,
        profiled: Place | None = None,
        skews_meters: bool = False,
        profiles_operators: bool = False,
        watches_draws: bool = False,
    ) -> Run:
        """One run by itself, which belongs to no pair."""
        names = []
        if self.are_scripts and self._options.values_folder:
            names = [*side.script.variables, PICTURES]
        shared = limit = self._options.hang_limit
        if side is self.sides.good and not self._pairs:  # the bad side may end far sooner
            limit = HangLimit.for_runs(
                self.question.effort.timeout, self.question.effort.is_patient
            )
        options = replace(
            self._options,
            variables=[name for name in names if name not in self._skipped_variables],
            seed=seed,
            compiles_bytecode=not self._pairs,
            to_exit=self._options.to_exit or bool(profiled),  # when its profile is written
            hang_limit=limit,
            profiled=profiled,
            profiles_operators=profiles_operators,
            watches_draws=watches_draws,
            skews_meters=skews_meters,
        )
        run = launch.run(side.case, options)
        launch.note_times(shared, run)
        return run

    @property
    def _never_ends(self) -> bool:
        """Whether we had to stop both sides twice, so that more runs would only cost time."""
        return len(self._pairs) >= 2 and all(run.was_stopped for run in runs_in(self._pairs))

    @property
    def _skipped_variables(self) -> frozenset[str]:
        """Those that are slow to read, once the sides have agreed on them. A score needs one."""
        if not self._pairs:
            return frozenset()
        if (name := self.question.score_name) and self.are_scripts:
            return frozenset([*self.sides.bad.script.variables, PICTURES]) - {variable_of(name)}
        good, bad = self._pairs[0].runs
        agreed = [output for output in good.values if bad.values.get(output) == good.values[output]]
        return good.slow_to_read.intersection(output.name for output in agreed)

    def _set_up(self, subject: Subject, other: Subject) -> SetUp:
        scratch = self._values.path.parent
        versions = {name: own for name, (own, _) in differences(subject, other).items()}
        ours, theirs = ({str(one.prefix), *one.environment.import_path} for one in (subject, other))
        return SetUp(
            frozenset({str(scratch), *stored.earlier_scratches(), *(ours - theirs)}),
            {name: version for name, version in versions.items() if version != ABSENT},
            credentials.replacements(subject.env),
        )

    def _unprovided_modules(self) -> frozenset[str]:
        failures = [failure for pair in self._pairs for failure in pair.bad.failures.values()]
        missing = {failure.missing_module for failure in failures if failure.missing_module}
        if not missing:
            return frozenset()
        good, bad = self.sides.map(lambda side: side.case.subject)
        package_of = good.environment.modules()
        return frozenset(module for module in missing if package_of.get(module) not in bad.packages)


def _with_cuda_start_as_import(runs: Sides[Run]) -> Sides[Run]:
    """Beside a run on the CPU, starting CUDA would hide all else. Like imports, it comes once."""
    starts = [run.cuda_start for run in runs if run.cuda_start]
    if len(starts) != 1 or not all(starts[0] in run.steps for run in runs):
        return runs

    def relabelled(run: Run) -> Run:
        cost = run.steps[starts[0]]._replace(kind="import")
        return replace(run, steps={**run.steps, starts[0]: cost})

    return runs.map(relabelled)


def _outputs_differ(pair: Pair) -> bool:
    """Standard error aside, and unless one side failed where the other went on."""
    good, bad = pair.runs
    if good.failed_places != bad.failed_places or good.was_stopped:
        return False
    outputs = [output for output in {*good.texts, *bad.texts} if output.kind != "stderr"]
    texts_differ = any(good.texts.get(output) != bad.texts.get(output) for output in outputs)
    return texts_differ or good.values != bad.values
