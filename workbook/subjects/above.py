"""What a workload reaches for above its folder, as far as its code shows."""

import os
import re
import tempfile
from pathlib import Path

# `../../data/run` gives the dots, and "data" as the start of a name.
PATH_UPWARDS = re.compile(r"""(?<=["'/ =:])((?:\.\./)*\.\.)(?:/([\w.-]*)|["'])""")
JOINED_STRINGS = re.compile(r"""["']\s*[,/]\s*f?["']""")
NAMES_OWN_FOLDER = re.compile(r"__file__|cwd\(|\bpardir\b|Path\(\S{0,3}\)")
PARENTS = re.compile(r"(?:\.parent\b|dirname\((?:os\.path\.)?|\bpardir\b\W*(?:os\.)?)+")
# The usual ways to name the script's own folder, and to make an output's. They do not leave it.
STAYING = re.compile(
    r"__file__\)*(\.(resolve|absolute)\(\))?\.parent\b|dirname\(([\w.]+path\()?__file__"
    r"|\.parent\.mkdir"
)
WORD_IN_STRING = re.compile(r"""["']/?((?:\*?\.)?\w[\w .*-]{0,99}[{"'/])""")
IMPORTED = re.compile(r"\b(?:import|from) +(\w+)")
PROJECT_SIGNS = (".git", "pyproject.toml", "setup.py", "requirements.txt")


def reached(folder: Path, code: str) -> list[Path]:
    """What some code reaches for outside its folder, as in `../data` or `HERE.parent / "data"`.

    A home folder is too large to copy whole, so there only the names in the code count.
    """
    paths: set[Path] = set()
    for dots, start in set(PATH_UPWARDS.findall(JOINED_STRINGS.sub("/", code))):
        parent = (folder / dots).resolve()
        if _is_project(parent):
            paths.add(parent)
        else:
            paths.update(parent.glob(f"{start}*"))
    for parent in folder.parents[: _levels_up(code)]:
        if _holds_everything(parent):
            for pattern in _names_in(code):
                paths.update(parent.glob(pattern))
        else:
            paths.add(parent)
    return sorted(paths)


def _levels_up(code: str) -> int:
    """How many folders it climbs by `.parent`, `.parents[2]`, `dirname` and the like."""
    if not NAMES_OWN_FOLDER.search(code):
        return 0
    chains = PARENTS.findall(STAYING.sub("", code))
    levels = [len(re.findall("parent|dirname|pardir", chain)) for chain in chains]
    levels += map(int, re.findall(r"\.parents\[(\d+)\]", code))
    return max(levels, default=0)


def _names_in(code: str) -> set[str]:
    """As patterns: the words of its strings, and the modules that it imports."""
    words = [word.rstrip("\"'/") for word in WORD_IN_STRING.findall(code)]
    patterns = {re.sub(r"[*{]+", "*", word) for word in words}  # f"run{i}" may be any run*
    for module in IMPORTED.findall(code):
        patterns |= {module, f"{module}.py"}
    return patterns


def _holds_everything(folder: Path) -> bool:
    """Whether it is the home or the temporary folder, or lies above either."""
    places = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    return any(place.is_relative_to(folder) for place in places)


def _is_project(folder: Path) -> bool:
    signs = (os.path.exists(folder / name) for name in PROJECT_SIGNS)
    return not _holds_everything(folder) and any(signs)
