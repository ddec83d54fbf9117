"""Whether a text may be handed over: a cut script can show what the user's own never did."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from workbook.measure.finding import Finding
from workbook.subjects import opened
from workbook.subjects.workload import Case

WORD = re.compile(r"\w+")
# Nothing reports the reading of a variable, so the mere mention of a way to do it counts.
ASKS_ABOUT_THE_USER = re.compile(r"environ|getenv|expand(vars|user)|getpass|keyring|hostname")
SHORTEST_VALUE = 4  # of a variable. A shorter one is too likely to stand in a result by chance.
OUR_WORDS = {"np", "array", "dtype", "float", "None", "True", "False", "0"}  # around any value
INSTALLED = re.compile(r"/lib/python|\.so(\.|$)|/pyvenv\.cfg$")


@dataclass(frozen=True)
class Discretion:
    """Whatever a script computes from its own text alone, its reader can compute too."""

    known: frozenset[str]  # the words that the user's own script holds or shows
    takes_input: bool  # from files, local modules, variables or a server

    @classmethod
    def of(cls, fault: Finding, cut: Case) -> "Discretion":
        """`fault` is that of the user's own script. `cut` has run, and its reads were heard."""
        workload = fault.sides.bad.case.workload
        texts = [workload.source, *workload.kind.argv, fault.sentence]
        texts += [side.case.traces.shown for side in fault.sides if side.case.traces]
        return cls(frozenset(WORD.findall(" ".join(texts))), _takes_input(cut))

    def permits(self, text: str) -> bool:
        unknown = set(WORD.findall(text)) - self.known - OUR_WORDS
        if self.takes_input:
            return not unknown
        # A library may have read a variable on the script's behalf.
        values = (value for value in os.environ.values() if len(value) >= SHORTEST_VALUE)
        return not any(value in text and unknown & set(WORD.findall(value)) for value in values)


def _takes_input(case: Case) -> bool:
    assert case.traces
    if ASKS_ABOUT_THE_USER.search(case.workload.source):
        return True
    if any(effect.verb in ("connect to", "hide") for effect in case.traces.effects):
        return True
    script = case.workload.folder.resolve() / case.workload.script_name
    files = [Path(path) for path in case.traces.inputs or () if not INSTALLED.search(path)]
    return any(path != script and path.is_file() and opened.is_the_users(path) for path in files)
