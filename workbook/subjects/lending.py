"""The IPython in which a subject runs a notebook, and the pytest that runs a test of ours.

Each is lent from another environment, and never installed in the subject. So it moves no pin, it is
the same on both sides, and no search can blame it.
"""

from functools import cache
from pathlib import Path

from workbook.environments import installed, store
from workbook.environments.spec import Spec, minor_version, package_of
from workbook.host import reaper
from workbook.subjects.subject import Subject

_lenders: dict[str, str] = {}  # for each folder of links, the folder that they lead into


def lent_to(subject: Subject, tool: str) -> str:
    """The folder from which to import it. Empty if the subject has its own."""
    if tool in subject.packages:
        return ""
    return str(_for_python(tool, minor_version(subject.environment.python_version)))


def as_in_its_lender(text: str) -> str:
    """With paths that outlast this process."""
    for folder, lender in list(_lenders.items()):
        text = text.replace(folder, lender)
    return text


@cache
def _for_python(tool: str, version: str) -> Path:
    """A folder of links to the tool and to what it needs, and to no other package."""
    lender = installed.existing()
    if minor_version(lender.python_version) != version or tool not in lender.packages():
        lender = store.ensure(Spec((tool,), python=version))
    needs, packages = lender.needs(), [tool]
    for package in packages:  # which grows
        packages += {package_of(need.name) for need in needs.get(package, [])} - set(packages)
    folder = reaper.scratch_folder() / "site-packages"
    folder.mkdir()
    owners, distributions = lender.modules(), lender.distributions()
    _lenders[str(folder)] = str(distributions[tool].parent)
    for package in distributions.keys() & packages:
        for path in distributions[package].parent.iterdir():
            module = path.name.partition(".")[0]
            if path == distributions[package] or owners.get(module) == package:
                (folder / path.name).symlink_to(path)
    return folder
