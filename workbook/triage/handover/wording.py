"""The comment to post, shaped like a bug report. Its reader has never heard of workbook."""

from __future__ import annotations

import math
import platform
import re
import shlex
from typing import TYPE_CHECKING, Any

from workbook.credentials import hidden_in_text
from workbook.environments.spec import minor_version
from workbook.measure.comparison.wording import LINE_ROOM
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.measure.values.outputs import name_of
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.notebook.markup import fenced, sentence
from workbook.subjects.run import Run
from workbook.subjects.subject import Subject
from workbook.text import abridged, common_length, listed, opening, plural, shortened
from workbook.triage.handover import showing
from workbook.triage.scripts import imports
from workbook.triage.why_wording import earlier_faults

if TYPE_CHECKING:
    from workbook.environments.commit import Commit
    from workbook.triage.explanation import Explanation

MAX_SCRIPT_LINES, MAX_OUTPUT_LINES, MAX_NAMED, OUTPUT_ROOM = 40, 6, 3, 300
SLIGHT_DIGITS = 6  # to which results agree, if their change is slight
EFFECTS = {
    "value": "changes this result",
    "time": "makes this slower",
    "memory": "makes this use more memory",
    "error": "makes this fail",
    "warning": "adds a warning",
}


def about_the_test(fault: Finding, is_benchmark: bool) -> str:
    good, bad = fault.sides.map(lambda side: side.label.replace('"', "'").replace("\\", "/"))
    if is_benchmark:
        return f'"""A benchmark: run it with `pytest -s`. {bad} costs more than {good}."""'
    return f'"""It passes with {good}, and fails with {bad}."""'


def comment(found: Explanation) -> str:
    fault = found.closest
    good, bad = fault.sides.map(lambda side: side.label)
    effect = EFFECTS.get(found.followed, "makes this worse")
    users = "".join(f" with {_as_bisected(found, user)}" for user in found.adapted)
    parts = [f"### {sentence(f'{_guilty(found) or bad} {effect}{users}')}"]
    parts += [" ".join([*_today(found), *_cause(found), *_route(found)]), _reproduction(found)]
    outputs = _outputs(found.shown.runs, fault) if found.shown else None
    if outputs and found.shown and all(map(found.shown.discretion.permits, outputs)):
        parts += [_outcome("Expected", good, outputs.good), _outcome("Actual", bad, outputs.bad)]
    else:
        parts.append(sentence(opening(fault.words.sentences, 2 * LINE_ROOM)))
    parts += [*_results(found), *_after_the_fix(found)]
    parts += _running(found, fault.sides.bad.case.subject)
    text = "\n\n".join(filter(None, parts))
    return hidden_in_text(re.sub(r"/[^\s()'\"`]*-packages/", "", text)) + "\n"


def _guilty(found: Explanation) -> str:
    culprit = next(iter(found.culprits), {})
    if culprit.get("package") and culprit["first_bad"] and culprit["package"] in found.releases:
        return f"{culprit['package']} {culprit['first_bad']}"
    return next(
        (f"{name} commit {one.hash[:10]}" for name, one in found.guilty_commits.items()), ""
    )


def _as_bisected(found: Explanation, name: str) -> str:
    """The search of releases may have had another version of it than the bad side has."""
    return f"{name} {found.closest.sides.bad.case.subject.packages[name]}"


def _reproduction(found: Explanation) -> str:
    case = found.closest.sides.bad.case
    if not case.kind.has_own_lines:
        return fenced(shlex.join(case.by_hand("repro.py")), "sh")
    lines = (found.shown.source if found.shown else case.workload.source).strip("\n").split("\n")
    if len(lines) > MAX_SCRIPT_LINES:
        code = fenced("\n".join(lines), "python")
        return f"<details><summary>repro.py ({len(lines)} lines)</summary>\n\n{code}\n\n</details>"
    return fenced("\n".join(lines), "python")


def _outputs(runs: Sides[Run], fault: Finding) -> Sides[str] | None:
    """What the script really shows. None if that does not tell the sides apart."""
    if isinstance(fault, Errors):
        failures = [failure.summary for failure in runs.bad.failures.values()]
        if not failures or runs.good.failures:
            return None
        raised = failures[0].removeprefix("raised ")
        return Sides("", raised if raised != failures[0] else f"The process {raised}.")
    if isinstance(fault, Warnings) and fault.first:
        return Sides("", f"{fault.first.category}: {fault.first.message}")
    good, bad = runs.map(lambda run: showing.printed(run).rstrip("\n").split("\n"))
    if good == bad:
        return None
    start = common_length([good, bad]) if max(len(good), len(bad)) > MAX_OUTPUT_LINES else 0
    return Sides(_excerpt(good, start), _excerpt(bad, start))


def _excerpt(lines: list[str], start: int) -> str:
    after = ["..."] if len(lines) > start + MAX_OUTPUT_LINES else []
    shown = ["..."] * bool(start) + lines[start : start + MAX_OUTPUT_LINES] + after
    return "\n".join(shown) or "(nothing is printed)"


def _outcome(heading: str, label: str, output: str) -> str:
    start = f"**{heading}** ({sentence(label)}):"
    if not output:
        return f"{start} it runs cleanly."
    lines = [shortened(line, OUTPUT_ROOM) for line in output.split("\n")[: MAX_OUTPUT_LINES + 2]]
    block = fenced("\n".join(lines), "text")
    return f"{start}\n{block}"


def _results(found: Explanation) -> list[str]:
    agreement = found.agreement
    if not agreement or agreement.is_empty or agreement.verdict == "inconclusive":
        return []
    if agreement.verdict == "not_reproduced":
        return ["Apart from that, the results are the same with both."]
    size = _size_of_change(agreement) if isinstance(agreement, Values) else None
    digits = math.floor(-math.log10(size)) if size else 0
    if digits < 1 or not isinstance(agreement, Values):
        return ["The results of your example change too."]
    names = abridged([name_of(one, agreement.sides) for one in agreement.differing], MAX_NAMED)
    releases = listed([side.label for side in agreement.sides])
    how_far = ("only " if digits < SLIGHT_DIGITS else "") + plural(digits, "significant digit")
    return [sentence(f"In your example, {releases} agree on {names} to {how_far}.")]


def _size_of_change(values: Values) -> float | None:
    """Of all outputs, if nothing but numbers changes."""
    found = [values.outcomes[output].difference for output in values.differing]
    if any(one.changed_forms or one.changes_text for one in found):
        return None
    if any(part.summary.sizeless for one in found for part in one.elements):
        return None
    return max(one.max_rel for one in found)


def _after_the_fix(found: Explanation) -> list[str]:
    """A slowdown can be mended only in part, so "fixed" needs its figure."""
    sentences = []
    for name, search in found.releases.items():
        step = search.steps.get(search.recovery.after) if search.recovery else None
        figures: Any = step.result.record() if step and step.result else {}
        if found.followed == "time" and figures.get("ratio"):
            sentences.append(
                f"With {name} {search.good_again} it takes {figures['ratio']:.1f} times as long as"
                f" with {search.candidates[0].label}."
            )
    return sentences


def _route(found: Explanation) -> list[str]:
    """The report may have come to a project that only depends on the guilty one."""
    imported, guilty = _imported(found), sorted({*found.releases, *found.commits})
    if not found.closest.sides.bad.case.kind.has_own_lines:  # its imports are not known
        return []
    if not (imported and guilty) or imported & set(guilty) or found.adapted:
        return []
    return [f"The change is in {listed(guilty)}, and not in {listed(sorted(imported))} itself."]


def _imported(found: Explanation) -> set[str]:
    case = found.closest.sides.bad.case
    source = found.shown.source if found.shown else case.workload.source
    return set(imports.packages_of(source, case.subject))


def _cause(found: Explanation) -> list[str]:
    sentences = []
    for name, search in found.releases.items():
        if not search.first_bad:
            continue
        day = f" ({search.released})" if search.released else ""
        first_bad, last_good = f"{name} {search.first_bad}{day}", f"{name} {search.last_good}"
        if user := next(iter(found.adapted), None):
            works = f"{_as_bisected(found, user)} works with {last_good}"
            sentences.append(f"{works}, but not with {first_bad}.")
        else:
            sentences.append(
                f"The first bad release is {first_bad}, and the last good one is {last_good}."
            )
        is_fixed = found.adapted or (search.good_again and not search.is_partly_fixed)
        if not is_fixed and search.newest_bad != search.first_bad:
            sentences.append(f"It still happens in {name} {search.newest_bad}.")
    if found.changes and found.changes.groups and not (sentences or found.guilty_commits):
        changes = listed([str(change) for change in found.changes.changes])
        sentences.append(sentence(f"It comes with this change: {changes}."))
    for commit in found.guilty_commits.values():
        files = abridged([f"`{file}`" for file in commit.files], MAX_NAMED) if commit.files else ""
        sentences.append(f"Bisecting leads to {_commit(commit)}.")
        sentences += [f"It changes {files}."] if files else []
    return sentences + _place(found) + earlier_faults(found)


def _today(found: Explanation) -> list[str]:
    """A known fix, which is what its reader wants first."""
    sentences = []
    for name, search in found.releases.items():
        if search.good_again and not search.is_partly_fixed:
            sentences.append(_fixed_in(name, search.good_again))
        for user, version in found.adapted.items():
            sentences.append(_fixed_in(user, version))
            culprit = found.comparison.cases.bad.subject.packages[name]
            sentences.append(f"That release works with {name} {culprit}.")
    return sentences + [f"The fix is {_commit(one)}." for one in found.fixing_commits.values()]


def _fixed_in(name: str, version: str) -> str:
    return f"**This is fixed in {name} {version}, so please upgrade {name}.**"


def _commit(commit: Commit) -> str:
    name = commit.hash[:10]
    link = f"[{name}]({commit.address})" if commit.address else name
    text = f"commit {link} of {commit.day}, “{sentence(commit.title)}”"
    if not commit.pull_request:
        return text
    address = commit.pull_request_address
    request = f"pull request {commit.pull_request}"
    return f"{text}, from {f'[{request}]({address})' if address else request}"


def _place(found: Explanation) -> list[str]:
    place = found.divergence
    if place and place.removal:
        return [f"`{place.removal.name}` was removed from `{place.removal.owner}`."]
    if place and place.guilty_edit:
        edit = place.guilty_edit
        return [f"The regression is in `{edit.function}`, in `{edit.file}`."]
    if place and place.profile and place.function:
        if place.profile.operator:
            return [f"In a profile, `{place.profile.operator}` adds the most time."]
        file = place.file or place.profile.blamed[0].file
        where = f" in `{file}`" if file else ""
        return [f"In a profile, `{place.function}`{where} adds the most time."]
    if place and place.function and place.deepest_frame:
        file, line, _ = place.deepest_frame
        source = f"`{place.function}`, at line {line} of `{file}`"
        return [f"The {found.followed} comes from {source}."]
    return []


def _running(found: Explanation, bad: Subject) -> list[str]:
    """The versions that played a part, and one command that installs just those."""
    python, owners = bad.environment.python_version, bad.environment.modules()
    loaded = found.shown.runs.bad.modules if found.shown else ()
    if not loaded and found.comparison.modules:
        loaded = [module for side in found.comparison.modules for module in side]
    names = {owners.get(module, "") for module in loaded} | {*found.releases, *found.commits}
    names -= {"setuptools", "pip"} - found.releases.keys()  # which Python's own start may load
    names &= bad.pins.keys()
    words = [f"{name}={value}" for name, value in bad.shared_env.items()]
    words += ["uv", "run", "--no-project", "--python", minor_version(python)]
    pins = [_public_pin(found, name, bad.pins[name]) for name in sorted(names)]
    if found.closest.sides.bad.case.kind.needs_ipython:
        pins.append("ipython")
    words += [word for pin in pins for word in ("--with", pin)]
    named = names & {*_imported(found), *found.releases} - found.commits.keys()
    versions = [
        f"{name} {bad.packages[name]}" for name in sorted(named)
    ]  # the command has the rest
    machine = f"{platform.system()} {platform.machine()}"
    on_device = f", on {bad.device}" if bad.device else ""
    how = "To reproduce it, save the script as `repro.py` and run this"
    if not found.closest.sides.bad.case.kind.has_own_lines:
        how = "To reproduce it, run this"
    where = " in a checkout of that commit" if "." in pins and found.commits else ""
    where = where or (" in the project's folder" if "." in pins else "")
    seen_with = listed([f"Python {python}", *versions])
    return [
        f"Seen with {seen_with} ({machine}{on_device}). {how}{where}:",
        fenced(shlex.join([*words, *found.closest.sides.bad.case.by_hand("repro.py")]), "sh"),
    ]


def _public_pin(found: Explanation, name: str, pin: str) -> str:
    """A wheel that was built here is on no other machine."""
    if "file://" not in pin:
        return pin
    commit = found.guilty_commits.get(name)
    return f"{name} @ git+{commit.home}@{commit.hash}" if commit and commit.home else "."
