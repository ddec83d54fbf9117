"""Which packages, Python, variables or device bring each fault."""

from packaging.version import Version

from workbook.environments.spec import is_direct
from workbook.measure.collector import Collector
from workbook.triage.answer import Answer, Block, Culprit
from workbook.triage.candidates.changes import PYTHON, Change
from workbook.triage.culprits import CulpritSearch
from workbook.triage.guilty import Guilty
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.steps import tests


def find_culprits(inquiry: Inquiry, answer: Answer) -> None:
    with looking_for("change", answer):
        answer.used = _used_packages(inquiry, answer)
        suspects = inquiry.suspects or answer.used
        search = CulpritSearch(
            inquiry.workload,
            inquiry.mixes,
            answer.comparison,
            inquiry.question,
            suspects,
            inquiry.evidence,
        )
        try:
            search.run()
        finally:
            answer.changes = search.found
            if answer.changes.guilty:
                answer.blocks = [_block(inquiry, guilty) for guilty in answer.changes.guilty]
                tests.share_out(answer)


def _used_packages(inquiry: Inquiry, answer: Answer) -> list[str]:
    modules = answer.comparison.modules
    if not modules:  # a function that was only timed has had no whole run
        collector = Collector(answer.comparison.cases, inquiry.question, keeps_values=False)
        modules = collector.sides.map(lambda side: collector.run(side).modules)
    used: set[str] = set()
    for subject, loaded in zip(inquiry.subjects, modules, strict=True):
        package_of = subject.environment.modules()
        used |= {package_of[name] for name in loaded if package_of.get(name)}
    return sorted(used)


def _block(inquiry: Inquiry, guilty: Guilty) -> Block:
    culprits, mixes = [], inquiry.mixes
    for change in guilty.group:
        others = [other for other in guilty.group if other != change]
        home = mixes.subject(mixes.with_requirements([*others, *guilty.supports]))
        culprits.append(Culprit(change, home, _is_upgrade(inquiry, change)))
    return Block(guilty.ends, guilty.lead, culprits)


def _is_upgrade(inquiry: Inquiry, change: Change) -> bool:
    if change.kind != "package" or change.name == PYTHON or not (change.good and change.bad):
        return False
    if any(is_direct(subject.pins[change.name]) for subject in inquiry.subjects):
        return False
    return Version(change.good) < Version(change.bad)
