"""What a bug report says: its code, and the versions of what that imports."""

import re
from collections import Counter
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbook.environments import modules
from workbook.environments.spec import PYTHON_VERSION, minor_version
from workbook.records.ipynb import imported_modules
from workbook.triage.intake.reports import code, mentions
from workbook.triage.intake.reports.mentions import Mention

MAX_LINE_LENGTH = 500  # searched for versions
ALIASES = {"pil": "pillow", "pytorch": "torch"}  # as prose has them
NOT_PACKAGES = {"python", "version", "runtime", "driver", "cuda", "cudnn", "cmake", "gcc", "os"}
SYSTEMS = {"ubuntu", "debian", "macos", "windows", "linux", "centos", "cuda", "cudnn", "gcc", "pip"}
NAME, NUMBER = r"([A-Za-z][\w.-]{0,60})", r"v?(\d+\.\d[\w.+]{0,60})"
LISTED = [
    re.compile(rf"(?<![\w.-]){NAME}=={NUMBER}"),  # pip freeze, collect_env
    re.compile(
        rf"^\s*(?:\[\w+\]\s*|[-*|] )?{NAME}(?:\s*[:=|]\s*|\s+){NUMBER}(?=[\s=]|$)"
    ),  # tables
    re.compile(rf"(?i)(?<![\w.-]){NAME}\W{{1,3}}version\W{{1,8}}{NUMBER}"),
]


@dataclass
class Reading:
    code: str = ""
    script: str = ""  # the file that holds the code, from the notebook's folder
    python: str | None = None
    # Of what the code imports. The suspect comes first, and each package's versions ascend.
    pins: dict[str, list[str]] = field(default_factory=dict)
    listed: dict[str, list[str]] = field(default_factory=dict)  # as installed, by package
    mentions: list[Mention] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # listed, but the code does not import them
    unread: list[str] = field(default_factory=list)  # each completes "Could not read ..."
    faults: list[str] = field(default_factory=list)  # in blocks of code, which were left out
    output: list[str] = field(default_factory=list)  # the blocks that were taken for no code


def read(text: str) -> Reading:
    text = code.cleaned(text)
    found = code.of(text)
    report = Reading(code=found.source, faults=found.faults, output=found.output)
    report.unread += [f"some code. {fault.rstrip('.')}" for fault in found.faults]
    if not found.source:
        report.unread.append("any code: paste it into the workload cell")
    imported = map(_package, imported_modules(report.code))
    builds = {package: _build_named(package, text) for package in imported}
    packages = list(builds.values())
    packages.sort(key=lambda name: name == "numpy")  # with anything beside it, it is the helper

    in_code = set(report.code.splitlines())
    # In the code, only a comment can state a version.
    lines = [line for line in text.splitlines() if line not in in_code or "#" in line]
    listed = _listed(lines, builds)
    comments = [line.partition("#")[2] + "." for line in in_code if "#" in line]
    report.mentions = mentions.in_prose(
        [*found.prose, *sorted(comments)], lambda word: _package_in_prose(word, builds)
    )
    versions = {name: list(stated) for name, stated in listed.items()}
    for mention in report.mentions:
        versions.setdefault(mention.package, []).append(mention.version)
    python = minor_version(versions["python"][0]) if "python" in versions else ""
    if PYTHON_VERSION.fullmatch(python):
        report.python = python
    else:
        report.unread.append("a Python version from 3.6 on: one with wheels will be chosen")
    if "numpy" in listed and "numpy" not in packages:  # it matters even where it is not imported
        packages.append("numpy")
    for name in packages:
        report.pins[name] = _releases(name, versions.get(name, []), report)
    for name, stated in listed.items():
        report.listed[name] = _releases(name, stated, Reading())
        if name not in report.pins and name not in NOT_PACKAGES:
            report.unused.append(f"{name} {stated[0]}")
    return report


def _package(name: str) -> str:
    return ALIASES.get(name.lower()) or modules.provider(name) or canonicalize_name(name)


def _build_named(package: str, text: str) -> str:
    """Of the packages that have its modules, the one that the report names most often."""
    words = Counter(word.lower().replace("_", "-") for word in re.findall(r"[\w-]+", text))
    # A name that is also the module's says nothing of the build.
    builds = [build for build in modules.builds_of(package) if not modules.provider(build)]
    named = [build for build in builds if words[build]]
    return max(named, key=lambda build: words[build], default=package)


def _package_in_prose(word: str, imported: dict[str, str]) -> str:
    """Most words before a version name nothing. "other" is for what is no Python package."""
    package = _package(word.lower())
    if package in ("python", "cpython", "py"):
        return "python"
    if package in SYSTEMS:
        return "other"
    is_known = package in imported.values() or package in modules.providers().values()
    return imported.get(package) or (package if is_known else "")


def _listed(lines: list[str], builds: dict[str, str]) -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for line in lines:
        plain = re.sub(r"\*\*|`", "", line[:MAX_LINE_LENGTH])
        for pattern in LISTED:
            for name, version in pattern.findall(plain):
                package = _package(name)
                versions.setdefault(builds.get(package, package), []).append(version.rstrip("."))
    return versions


def _releases(name: str, texts: list[str], report: Reading) -> list[str]:
    releases = set()
    for text in dict.fromkeys(texts):
        try:
            version = Version(text)
        except InvalidVersion:
            version = None
        if version is None or version.is_devrelease or (version.local and version.is_prerelease):
            report.unread.append(f"{name} {text}, which is no published release")
        else:
            releases.add(Version(version.public))
    if not releases:
        report.unread.append(
            f"a version of {name}: check that this is the package's name, and pin it"
        )
    return [str(version) for version in sorted(releases)]
