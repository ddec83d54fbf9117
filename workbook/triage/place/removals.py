"""Whether a name that the bad side lacks is one that the good side has."""

import re
from typing import NamedTuple

from workbook.errors import Failure, SubjectError
from workbook.measure.sides import Sides
from workbook.subjects.kinds import Probe
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload

MAX_DEFINITION_LINES = 40
MISSING = [
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<owner>[\w.]+)'"),
    re.compile(r"(module|type object) '(?P<owner>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"'(?P<owner>[\w.]+)' object has no attribute '(?P<name>\w+)'"),
    re.compile(r"No module named '(?P<owner>[\w.]+)\.(?P<name>\w+)'"),
]
# Runs in the subject, and gives the name's source. Its owner is a module, or a class of any module.
FINDER = """
import importlib, inspect

def loaded(module):
    try:
        return importlib.import_module(module)
    except Exception:
        return None

def case(imports, owner, name):
    for module in [*imports, owner + "." + name]:
        loaded(module)
    classes = {object}
    unvisited = [object]
    while unvisited:
        new = set(type.__subclasses__(unvisited.pop())) - classes
        classes |= new
        unvisited += new
    owners = [one for one in classes if one.__name__ == owner.split(".")[-1]]
    for one in [loaded(owner), *owners]:
        if one is not None and hasattr(one, name):
            try:
                return inspect.getsource(getattr(one, name))
            except (OSError, TypeError):
                return ""
    return None
"""


class Removal(NamedTuple):
    owner: str  # a module or a class
    name: str
    definition: str  # as the good side has it; empty for compiled code


def behind(failure: Failure, subjects: Sides[Subject], imports: list[str]) -> Removal | None:
    match = next(filter(None, (pattern.match(failure.message) for pattern in MISSING)), None)
    if not match:
        return None
    owner, name = match["owner"], match["name"]
    finder = Workload(source=FINDER, name="removals", kind=Probe())
    modules = [module.split(".")[0] for module in imports]
    try:
        good, bad = (
            finder.on(subject, imports=modules, owner=owner, name=name).run()
            for subject in subjects
        )
    except SubjectError:
        return None
    if good is None or bad is not None:
        return None
    return Removal(owner, name, "\n".join(good.splitlines()[:MAX_DEFINITION_LINES]))
