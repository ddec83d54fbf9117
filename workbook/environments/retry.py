"""What will not build or import is tried again as of its own date, and then as of today.

This is the one rule for a subject, an end of a search, a release, the advice and a commit.
"""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import chain
from typing import TypeVar

from workbook.errors import Unsolvable

T = TypeVar("T")
LATER_DAYS = (30, 365)  # today's dependencies seldom suit an old release, so these come first


def days_of_dependencies(own: date | None) -> list[str | None]:
    """None is today."""
    if not own:
        return [None]
    later = [own + timedelta(days=days) for days in LATER_DAYS]
    return [str(own), *(str(day) for day in later if day < date.today()), None]


def first_that_imports(choices: Iterable[T], imports: Callable[[T], bool]) -> T:
    """`imports` builds one. If none imports, the first that builds counts: that may be the bug."""
    built, errors = [], []
    for choice in choices:
        try:
            if imports(choice):
                return choice
            built.append(choice)
        except Unsolvable as error:
            errors.append(error)
    if not built:
        raise errors[0]
    return built[0]


def with_tools_of(days: Iterable[str | None], build: Callable[[str | None], T]) -> T:
    """Build with the tools of each day in turn. Today's are always tried, and give the error."""
    errors: dict[str | None, Unsolvable] = {}
    for day in chain(days, [None]):
        try:
            if day not in errors:
                return build(day)
        except Unsolvable as error:
            errors[day] = error
    raise errors[None]
