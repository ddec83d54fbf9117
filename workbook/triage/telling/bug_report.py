"""The comment to post, shaped like a bug report. Its reader has never heard of workbook."""

import platform
import shlex

from workbook.environments.commit import Commit
from workbook.environments.spec import minor_version
from workbook.measure.comparison.wording import LINE_ROOM
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.measure.warnings import Warnings
from workbook.notebook.markup import fenced, sentence
from workbook.subjects.run import Run
from workbook.subjects.workload import Case
from workbook.text import abridged, common_length, listed, opening, shortened
from workbook.triage.answer import Answer, Block, Culprit
from workbook.triage.handover import showing
from workbook.triage.intake.scripts import imports
from workbook.triage.remedy import Remedy
from workbook.triage.telling import faults
from workbook.triage.telling.sentences import advised

MAX_SCRIPT_LINES, MAX_OUTPUT_LINES, MAX_NAMED, OUTPUT_ROOM = 40, 6, 3, 300
MAX_SCRIPT_BYTES = 40_000  # of the 65,536 characters that GitHub takes


def parts(answer: Answer) -> list[str]:
    """A whole report for each fault, so that each can go to its own project."""
    paragraphs: list[str] = []
    for block in answer.blocks:
        script = _reproduction(block)
        paragraphs += [
            f"### {sentence(faults.heading(block))}",
            " ".join(_story(block, answer)),
            "The script is the same as above." if script and script in paragraphs else script,
            *_outcomes(block),
            *map(sentence, [*(block.place.announced() if block.place else []), *block.notes]),
            sentence(" ".join(block.about_files)),
            *_running(block, answer),
        ]
    if len(answer.blocks) > 1 and answer.advice:
        paragraphs += ["### What to do", sentence(advised(answer.advice, with_fixes=False))]
    return paragraphs


def _story(block: Block, answer: Answer) -> list[str]:
    story = [line for culprit in block.culprits for line in _fix(culprit, answer.advice)]
    if len(block.culprits) > 1:
        names = listed([culprit.name for culprit in block.culprits])
        story.append(f"It takes the changes of {names} together.")
    story += [line for culprit in block.culprits for line in _cause(culprit, block)]
    story += [*_place(block), *_route(block)]
    notes = [one for one in block.culprits if one.notes]
    return story + [f"See the release notes of {one.name}: <{one.notes}>" for one in notes]


def _fix(culprit: Culprit, advice: Remedy | None) -> list[str]:
    """A known fix, which is what its reader wants first."""
    sentences = []
    if advice and culprit.name in advice.fixed:
        sentences.append(_fixed_in(culprit.name, advice.releases[culprit.name]))
    elif culprit.releases and culprit.releases.good_again:
        sentences.append(f"It no longer happens in {culprit.name} {culprit.releases.good_again}.")
    if culprit.adapted:
        sentences.append(_fixed_in(*culprit.adapted))
        sentences.append(f"That release works with {culprit.name} {culprit.change.bad}.")
    if culprit.fixing_commit:
        sentences.append(f"The fix is {_commit(culprit.fixing_commit)}.")
    return sentences


def _fixed_in(name: str, version: str) -> str:
    return f"**This is fixed in {name} {version}, so please upgrade {name}.**"


def _cause(culprit: Culprit, block: Block) -> list[str]:
    sentences, name, search = [], culprit.name, culprit.releases
    if search and search.first_bad:
        day = f" ({search.released})" if search.released else ""
        first_bad, last_good = f"{name} {search.first_bad}{day}", f"{name} {search.last_good}"
        if culprit.adapted:
            user = faults.as_bisected(culprit.adapted[0], block)
            sentences.append(f"{user} works with {last_good}, but not with {first_bad}.")
        else:
            sentences.append(
                f"The first bad release is {first_bad}, and the last good one is {last_good}."
            )
        sentences += search.about_later_changes()
        if search.recovery and block.lead.finding.slowdown:  # which may be mended only in part
            sentences += search.about_the_fix()[:1]
        is_fixed = culprit.adapted or search.good_again
        if not is_fixed and search.newest_bad.label != search.first_bad:
            sentences.append(f"It still happens in {name} {search.newest_bad.label}.")
    elif search and search.range:
        sentences.append(sentence(search.blame))
    if commit := culprit.guilty_commit:
        sentences.append(f"Bisecting leads to {_commit(commit)}.")
        if files := [f"`{file}`" for file in commit.files]:
            sentences.append(f"It changes {abridged(files, MAX_NAMED)}.")
    return sentences or [sentence(f"It comes with this change: {culprit.change}.")]


def _commit(commit: Commit) -> str:
    name = commit.hash[:10]
    link = f"[{name}]({commit.address})" if commit.address else name
    text = f"commit {link} of {commit.day}, “{sentence(commit.title)}”"
    if not commit.pull_request:
        return text
    address = commit.pull_request_address
    request = f"pull request {commit.pull_request}"
    return f"{text}, from {f'[{request}]({address})' if address else request}"


def _place(block: Block) -> list[str]:
    place = block.divergence
    if not place:
        return []
    if place.removal:
        return [place.about_the_function]
    if edit := place.guilty_edit:
        return [f"The regression is in `{edit.function}`, in `{edit.file}`."]
    if place.profile and place.function:
        if place.profile.operator:
            return [f"In a profile, `{place.profile.operator}` adds the most time."]
        file = place.file or place.profile.blamed[0].file
        where = f" in `{file}`" if file else ""
        return [f"In a profile, `{place.function}`{where} adds the most time."]
    if place.function and place.deepest_frame:
        file, line, _ = place.deepest_frame
        source = f"`{place.function}`, at line {line} of `{file}`"
        return [f"The {block.lead.measure} comes from {source}."]
    return []


def _route(block: Block) -> list[str]:
    """The report may have come to a project that only depends on the guilty one."""
    if not block.closest.cases.bad.kind.has_own_lines:  # its imports are not known
        return []
    imported = _imported(block)
    guilty = sorted(one.name for one in block.culprits if one.searches and not one.adapted)
    if not (imported and guilty) or imported & set(guilty):
        return []
    return [f"The change is in {listed(guilty)}, and not in {listed(sorted(imported))} itself."]


def _script(block: Block) -> str:
    return block.shown.source if block.shown else block.closest.cases.bad.workload.source


def _imported(block: Block) -> set[str]:
    return set(imports.packages_of(_script(block), block.closest.cases.bad.subject))


def _reproduction(block: Block) -> str:
    case = block.closest.cases.bad
    if not case.kind.has_own_lines:
        return fenced(shlex.join(case.by_hand("repro.py")), "sh")
    if not block.shown:
        return ""
    lines = _script(block).strip("\n").split("\n")
    code = fenced("\n".join(lines), "python")
    if len(code.encode(errors="replace")) > MAX_SCRIPT_BYTES:
        return "The script is too long for a comment, so it has to be attached as `repro.py`."
    if len(lines) > MAX_SCRIPT_LINES:
        return f"<details><summary>repro.py ({len(lines)} lines)</summary>\n\n{code}\n\n</details>"
    return code


def _outcomes(block: Block) -> list[str]:
    fault, shown = block.closest, block.shown
    good, bad = fault.sides.map(lambda side: side.label)
    outputs = _outputs(shown.runs, fault) if shown else None
    if outputs and shown and all(map(shown.discretion.permits, outputs)):
        # It may still give other warnings, so this does not call it clean.
        lacking = "that warning" if isinstance(fault, Warnings) else "error"
        expected = f"**Expected** ({sentence(good)}): it runs without {lacking}."
        if outputs.good:
            expected = _outcome("Expected", good, outputs.good)
        return [expected, _outcome("Actual", bad, outputs.bad)]
    return [sentence(opening(fault.words.sentences, 2 * LINE_ROOM))]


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
    lines = [shortened(line, OUTPUT_ROOM) for line in output.split("\n")[: MAX_OUTPUT_LINES + 2]]
    block = fenced("\n".join(lines), "text")
    return f"{start}\n{block}"


def _running(block: Block, answer: Answer) -> list[str]:
    """The versions that played a part, and one command that installs just those."""
    case, bad = block.closest.cases.bad, block.closest.cases.bad.subject
    by_release = {culprit.name for culprit in block.culprits if culprit.releases}
    by_commit = {one.name: one.guilty_commit for one in block.culprits if one.commits}
    used = set(answer.used)
    if block.shown and block.shown.runs.bad.modules:
        owners = bad.environment.modules()
        used = {owners.get(module, "") for module in block.shown.runs.bad.modules}
    used -= {"setuptools", "pip"}  # which Python's own start may load
    names = sorted((used | by_release | by_commit.keys()) & bad.pins.keys())
    pins = [_public_pin(name, bad.pins[name], by_commit.get(name)) for name in names]
    if case.kind.runs_tests and "pytest" not in names:
        pins.append("pytest")
    if case.kind.needs_ipython:
        pins.append("ipython")

    python = bad.environment.python_version
    words = [f"{name}={value}" for name, value in bad.shared_env.items()]
    words += ["uv", "run", "--no-project", "--python", minor_version(python)]
    if any(map(bad.has_own_index, names)):  # which must be filled in, or nothing is fetched
        words += ["--index", "https://YOUR-INDEX.invalid"]
    words += [word for pin in pins for word in ("--with", pin)]
    named = (_imported(block) | by_release) - by_commit.keys()  # the command has the rest
    versions = [f"{name} {bad.packages[name]}" for name in names if name in named]
    machine = f"{platform.system()} {platform.machine()}"
    if bad.device:
        machine += f", on {bad.device}"
    shown = block.shown
    seen = f"Seen with {listed([f'Python {python}', *versions])} ({machine})."
    loop, fault = "", block.lead.finding.fault
    if shown:
        how, job = f"save the script as `{shown.file}` and run this", list(shown.command)
    elif fault and fault.needs_seeds and (job := _whole_job(case)):
        how, loop = "run the job ten times", "seq 0 9 | xargs -I {seed} env "
    elif case.kind.has_own_lines:
        return [seen]
    else:
        how, job = "run this", case.by_hand("")
    if "." in pins:
        how += " in a checkout of that commit" if by_commit else " in the project's folder"
    command = f"{loop}{shlex.join([*words, *job])}"
    return [f"{seen} To reproduce it, {how}:", fenced(command, "sh")]


def _whole_job(case: Case) -> list[str]:
    """Its command, with any `{seed}` left in. A function or a notebook has none."""
    kind, path = case.kind, case.workload.path
    if kind.command or not (path and kind.is_script) or kind.runs_cells:
        return list(kind.command)
    return kind.by_hand(path.name, ())


def _public_pin(name: str, pin: str, commit: Commit | None) -> str:
    """A wheel that was built here is on no other machine."""
    if "file://" not in pin:
        return pin
    return f"{name} @ git+{commit.home}@{commit.hash}" if commit and commit.home else "."
