"""Runs two cases in fresh processes, pair after pair, for the judges to share."""

import random
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbook import credentials, progress
from workbook.host import lock
from workbook.measure.finding import MoreRuns
from workbook.measure.kept import ValueFolder
from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs, SetUp, runs_in
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.measure.values.masks import Masks
from workbook.subjects import launch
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
        self.question = question
        self.cases = self.sides.map(lambda side: side.case)
        self.are_scripts = are_scripts(self.sides)
        self._is_seeded = seeds_functions or self.are_scripts
        effort = question.effort
        self._kept = question.kept if effort.reuses_runs else None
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
        self._seconds, self._is_hurried = 0.0, False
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
        if count >= MAX_PAIRS or self._never_ends or self._is_hurried:
            return False
        if count < self.question.effort.sure_runs:
            return True
        return self._seconds < (BUDGETS_FOR_FEW * budget if count < FEW_PAIRS else budget)

    def hurry(self) -> None:
        """From now on a judge gets only the runs that it cannot do without."""
        self._is_hurried = True

    def start(self, is_settled: Callable[[], bool] = lambda: False) -> None:
        """The pairs that a judge starts from: the minimum, and some more for rare faults."""
        effort = self.question.effort
        while len(self._pairs) < effort.min_runs and not self._never_ends:
            self.add_pair(MoreRuns())
        while self._seconds < effort.extra_seconds and len(self._pairs) < ENOUGH_PAIRS:
            if self._never_ends or self.runs.blocked or self._is_hurried:
                return
            if len(self._pairs) == effort.sure_runs and is_settled():
                return
            self.add_pair(MoreRuns())

    def add_pair(self, wanted: MoreRuns) -> None:
        seed, is_repeat = wanted.seed, wanted.seed is not None
        if self._is_seeded and not is_repeat:
            seed = len(self._pairs)
        is_first = not self._pairs
        # The good side goes first once, so that its time says what a hang is.
        good_first = is_first or _chance.random() < 0.5
        good, bad = self.sides
        is_timed = self.are_scripts and not self._kept
        with lock.exclusive() if is_timed else lock.shared(), progress.step(self._title()):
            began = time.monotonic()
            if good_first:
                good_run, bad_run = self._remembered(good, seed), self._remembered(bad, seed)
            else:
                bad_run, good_run = self._remembered(bad, seed), self._remembered(good, seed)
        if not is_first:  # which compiles bytecode
            self._seconds += time.monotonic() - began
        runs = _with_cuda_start_as_import(Sides(good_run, bad_run))
        pair = Pair(*runs, seed, is_repeat, self._skipped_variables)
        self._pairs.append(self._with_masked_names(pair))
        if self._skews_meters and not self._skewed and _outputs_differ(self._pairs[-1]):
            self._add_skewed_pair(seed)

    def bare_pair(self, hears_reads: bool) -> Sides[Run]:
        """As by hand, with no seed or mark of ours. It belongs to no judge."""
        options = replace(self._options, is_bare=True, compiles_bytecode=True)
        for case in self.cases:
            assert case.traces
            case.traces.inputs = set() if hears_reads else None
        with lock.shared(), progress.step("Running both sides as you would"):
            return self.cases.map(lambda case: launch.run(case, options))

    def _title(self) -> str:
        good, bad = self.sides
        done, least = len(self._pairs), self.question.effort.min_runs
        title = f"Running {bad.label} and {good.label}"
        if least == 1 and not done:
            return title
        if done >= least:
            return f"{title}: pair {done + 1}"
        return f"{title}: pair {done + 1} of {least}"

    def _remembered(self, side: Side, seed: int | None) -> Run:
        """A run that a search has made already is not made again. Its content is its key."""
        if not self._kept:
            return self.run(side, seed)
        case, subject, options = side.case, side.case.subject, self._options
        software = (subject.prefix, tuple(subject.env.items()), subject.device, subject.files)
        work = (case.workload.source, case.kind, case.call_text, case.tests)
        watched = (options.values_folder, options.to_exit, self._skipped_variables)
        key = (software, work, watched, seed, len(self._pairs))
        assert case.traces
        run, traces = self._kept.runs.get(key, (None, None))
        if run and traces and not self._was_cut_short(run):
            launch.note_times(options.hang_limit, run)
            case.traces.become(traces)
            return run
        run = self.run(side, seed)
        self._kept.runs[key] = run, case.traces
        return run

    def _was_cut_short(self, run: Run) -> bool:
        """Whether it was stopped sooner than this comparison would stop it."""
        return run.was_stopped and run.seconds < self.question.effort.timeout

    def _add_skewed_pair(self, seed: int | None) -> None:
        with lock.shared(), progress.step("Learning which outputs are times"):
            good, bad = (self.run(side, seed, skews_meters=True) for side in self.sides)
        pair = Pair(good, bad, seed, True, self._skipped_variables)
        self._skewed = self._with_masked_names(pair)

    def _with_masked_names(self, pair: Pair) -> Pair:
        """A file that is named after a release, a day or a process is the same file in each run."""
        masks = Masks(self._set_ups, pair)
        good, bad = pair.runs.map(masks.in_file_names)
        return pair._replace(good=good, bad=bad)

    def run(
        self,
        side: Side,
        seed: int | None = 0,
        profiled: Place | None = None,
        skews_meters: bool = False,
        profiles_operators: bool = False,
    ) -> Run:
        """One run by itself, which belongs to no pair."""
        names = []
        if self.are_scripts and self._options.values_folder:
            names = [*side.script.variables, PICTURES]
        options = replace(
            self._options,
            variables=[name for name in names if name not in self._skipped_variables],
            seed=seed,
            compiles_bytecode=not self._pairs,
            to_exit=self._options.to_exit or bool(profiled),  # when its profile is written
            profiled=profiled,
            profiles_operators=profiles_operators,
            skews_meters=skews_meters,
        )
        return launch.run(side.case, options)

    @property
    def _never_ends(self) -> bool:
        """Whether we had to stop both sides twice, so that more runs would only cost time."""
        return len(self._pairs) >= 2 and all(run.was_stopped for run in runs_in(self._pairs))

    @property
    def _skipped_variables(self) -> frozenset[str]:
        """Those that are slow to read, once the sides have agreed on them."""
        if not self._pairs:
            return frozenset()
        good, bad = self._pairs[0].runs
        agreed = [output for output in good.values if bad.values.get(output) == good.values[output]]
        return good.slow_to_read.intersection(output.name for output in agreed)

    def _set_up(self, subject: Subject, other: Subject) -> SetUp:
        scratch = self._values.path.parent
        versions = {name: own for name, (own, _) in differences(subject, other).items()}
        ours, theirs = ({str(one.prefix), *one.environment.import_path} for one in (subject, other))
        return SetUp(
            frozenset({str(scratch), *(ours - theirs)}),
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
