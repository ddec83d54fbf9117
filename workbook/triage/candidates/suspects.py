"""The packages that a fault's evidence points to. It orders a search, and decides nothing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from workbook.errors import Failure, Site
from workbook.measure import warnings
from workbook.measure.comparison.result import Comparison
from workbook.measure.comparison.survey import Survey
from workbook.measure.errors import Errors
from workbook.measure.fault import TEST_HELPERS
from workbook.measure.finding import Finding
from workbook.subjects.run import Warned

PATH = re.compile(r"\S*/\S*")


class Evidence:
    """Each list of packages has the likeliest first."""

    def __init__(self, package_of: Mapping[str, str]) -> None:
        """It is given the top-level modules of the packages that differ."""
        self._package_of = {module.lower(): package for module, package in package_of.items()}
        self._package_of |= {package: package for package in package_of.values()}

    def of_fault(self, finding: Finding, ends: Comparison | None) -> list[str]:
        names = list(_in_frames(finding.frames))
        if isinstance(finding, Errors) and finding.examples.bad:
            names = list(_in_failure((finding.first or finding.examples.bad[0]).failure))
        if ends and ends.survey:  # what broke the other tests may have broken these too
            names += _in_warnings(ends.survey.warned_of([finding.place]))
            names += self.of_tests(ends.survey)
        elif ends and ends.collected:
            names += _in_warnings(warnings.gone(ends.collected))
        return self._packages(names)

    def of_tests(self, survey: Survey) -> list[str]:
        """The likeliest one for each of a suite's faults."""
        likeliest = []
        for fault in survey.confirmed:
            names = [*_in_failure(fault.failure), *_in_warnings(survey.warned_of(fault.places))]
            likeliest += self._packages(names)[:1]
        return self._packages(likeliest)

    def _packages(self, names: Iterable[str]) -> list[str]:
        known = (self._package_of.get(name.lower()) for name in names)
        return list(dict.fromkeys(filter(None, known)))


def _in_failure(failure: Failure) -> Iterator[str]:
    yield failure.missing_module.partition(".")[0]
    if failure.exception != "AssertionError":  # whose message only shows values
        yield from _in_text(failure.message)
    yield from _in_frames(failure.frames)
    yield from re.findall(r"[A-Z][a-z]+", failure.exception)[:1]  # as in PydanticUserError


def _in_warnings(given: Sequence[Warned]) -> Iterator[str]:
    for warned in given:
        yield from _in_text(warned.message)
        yield from _in_frames([*warned.frames, (warned.file, warned.line, "")])


def _in_text(text: str) -> list[str]:
    return re.findall(r"\w[\w-]*", PATH.sub("", text))


def _in_frames(frames: Sequence[Site]) -> Iterator[str]:
    """The innermost first, as far out as the test runner."""
    for file, _, _ in reversed(frames):
        inside = file.rpartition("-packages/")[2]  # compiled code gives relative paths
        if inside.startswith("_pytest/"):
            return
        if not TEST_HELPERS.search(inside):
            yield re.split(r"[/.]", inside)[0]
