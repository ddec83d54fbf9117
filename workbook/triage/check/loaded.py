"""Whether each side loaded its own copy of something in which the two differ."""

import filecmp
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbook.environments.repository import git
from workbook.measure.comparison.result import Comparison, Gap
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Case
from workbook.text import abridged
from workbook.triage.check.by_hand import BareRuns

MODULE = re.compile(r"/(?:__pycache__/)?(\w+)[/.]")  # at the start of a path among the packages
LOCK = re.compile(r"(^|/)([^/]*\.lock|pylock[^/]*\.toml)$")
MAX_NAMED, FIRST_LINE_BYTES = 4, 300


def gaps(found: Comparison, bare: BareRuns) -> Iterator[Gap]:
    good, bad = subjects = found.cases.map(lambda case: case.subject)
    differing = _differing_packages(subjects)
    if not differing:
        yield from _lost_on_the_way(subjects)
    elif found.modules and not _differ_otherwise(found.cases):
        files = found.modules.map(lambda modules: modules.values())
        if _loads_one_of(differing, subjects, files) or _starts_one_of(differing, found.cases.bad):
            return
        opened = bare.opened()  # by any process that it starts, too
        if opened and not _loads_one_of(differing, subjects, opened):
            yield _never_loaded(differing, found, good, bad)


def _differing_packages(subjects: Sides[Subject]) -> set[str]:
    good, bad = subjects
    differing = set(differences(good, bad))
    for name in good.environment.distributions().keys() - differing:
        is_from_an_index = all(name in one.environment.portable() for one in subjects)
        if not is_from_an_index and not _are_built_alike(name, subjects):
            differing.add(name)
    return differing


def _are_built_alike(package: str, subjects: Sides[Subject]) -> bool:
    roots = subjects.map(lambda one: one.environment.distributions()[package].parent)
    names = {name for subject in subjects for name in _files_of(package, subject)}
    _, differing, lacking = filecmp.cmpfiles(*roots, names, shallow=False)
    return not (differing or lacking)


def _files_of(package: str, subject: Subject) -> list[str]:
    record = subject.environment.distributions()[package] / "RECORD"
    lines = record.read_text(errors="replace").splitlines() if record.exists() else []
    names = [line.partition(",")[0] for line in lines]
    return [name for name in names if not re.search(r"\.dist-info/|^\.\./|\.pyc$", name)]


def _differ_otherwise(cases: Sides[Case]) -> bool:
    """In something that no run can avoid, or whose loading cannot be told from a module's."""
    good, bad = cases.map(lambda case: case.subject)
    installed = {*good.environment.distributions(), *bad.environment.distributions()}
    if differences(good, bad).keys() - installed:  # Python itself, or a library from conda
        return True
    rest = cases.map(lambda case: (case.call_text, case.workload.source, case.subject.settings))
    return rest.good != rest.bad


def _loads_one_of(
    packages: set[str], subjects: Sides[Subject], files: Sides[Iterable[str]]
) -> bool:
    """A package that only one side has need be loaded only there."""
    loaded = Sides(*map(packages_among, files, subjects))
    return any(
        all(
            name in its or name not in one.packages
            for one, its in zip(subjects, loaded, strict=True)
        )
        for name in packages & (loaded.good | loaded.bad)
    )


def _starts_one_of(packages: set[str], case: Case) -> bool:
    """A compiled program of theirs, such as ruff, which loads no module."""
    environment, words = case.subject.environment, re.findall(r"[\w.-]+", case.workload.source)
    for package in packages & environment.distributions().keys():
        record = (environment.distributions()[package] / "RECORD").read_text(errors="replace")
        for name in set(re.findall(r"(?m)^(?:\.\./)+bin/([^,/]+),", record)).intersection(words):
            with (environment.python.parent / name).open("rb") as program:
                if b"python" not in program.readline(FIRST_LINE_BYTES):
                    return True
    return False


def packages_among(files: Iterable[str], subject: Subject) -> set[str]:
    """Those of the subject's own whose modules these files belong to."""
    environment, packages = subject.environment, set()
    roots = {str(folder.parent) for folder in environment.distributions().values()}
    roots |= {str(Path(root).resolve()) for root in roots}
    modules = set()
    for file in files:
        for root in roots:
            if file.startswith(root) and (module := MODULE.match(file, len(root))):
                modules.add(module[1])
    for package in environment.distributions():
        tops = (MODULE.match(f"/{name}") for name in _files_of(package, subject))
        if any(top and top[1] in modules for top in tops):
            packages.add(package)
    return packages


def _never_loaded(differing: set[str], found: Comparison, good: Subject, bad: Subject) -> Gap:
    assert found.modules
    owners = good.environment.modules() | bad.environment.modules()
    for module, file in found.modules.bad.items():
        if owners.get(module) in differing and not packages_among([file], bad):
            return Gap(
                f"`{module}` was loaded from your own files or from elsewhere, and not from"
                f" {bad.label}.",
                "Take that folder off Python's path.",
            )
    names = abridged(sorted(differing), MAX_NAMED)
    return Gap(
        f"The sides differ only in {names}, of which the workload loaded nothing.",
        "Have the workload use what differs, and start no environment of its own.",
    )


def _lost_on_the_way(subjects: Sides[Subject]) -> Iterator[Gap]:
    """The sides hold the same. That is right only if nothing that goes into them differs."""
    good, bad = subjects
    changed = _changed_files(subjects)
    if changed is None:
        is_lost = good.spec.pip != bad.spec.pip and good.prefix == bad.prefix
    else:
        packages = good.environment.distributions().keys() - good.environment.portable().keys()
        installed = tuple(f"/{name}" for one in packages for name in _files_of(one, good))
        is_lost = any(LOCK.search(name) or f"/{name}".endswith(installed) for name in changed)
    if is_lost:
        yield Gap(
            "The sides were asked for differently, but came out with the same packages.",
            "Give each side's lock or wheel itself as that side.",
        )


def _changed_files(subjects: Sides[Subject]) -> list[str] | None:
    """Between two revisions of one project. None if the sides are no such."""
    good, bad = subjects.map(lambda subject: next(iter(subject.sources), subject.files))
    if not (good and bad and good.folder == bad.folder):
        return None
    commits = [source.commit for source in (good, bad) if source.commit]
    if not commits:
        return []
    return git(good.folder, "diff", "--name-only", "-z", *commits, "--", ".").split("\0")
