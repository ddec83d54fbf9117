"""The values that the user's code and `.env` files name like secrets."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from io import StringIO
from pathlib import Path

from workbook.credentials import HIDDEN, SECRET, SHORTEST_SECRET, VOCABULARY, replacements

MAX_BYTES = 5_000_000
ENV_FILE = re.compile(r"\.envrc|.*\.env|\.env\.(?!example|sample|template|dist).*")
# What may stand before a string and name it: `name =`, `name: str =`, `"name":`, `["name"] =`, and
# `getenv("name",` before a default.
_NAMING = (
    r"""\b(?P<variable>\w+)(?::[\w\[\]| ]{1,40})? *=[\s(]*|["'](?P<key>\w+)["']\]? *[=:]\s*"""
    r"""|\b(?:getenv|get|setdefault)\(["'](?P<setting>\w+)["'], *(?:default=)?"""
)
# Every string is matched, named or not, so that no match starts inside one.
STRING = re.compile(
    rf"""(?:{_NAMING})?(?P<prefix>\b[A-Za-z]{{1,2}})?"""
    r"""(?:(?P<three>\"{3}|'{3})(?P<long>(?s:.*?))(?P=three)"""
    r"""|(?P<one>["'])(?P<short>(?:\\.|[^\\\n])*?)(?P=one))"""
)
IN_A_STRING = re.compile(r"""(?i)\b(password|pwd|secret|api_?key)=([^\s;&,'"{}%$<\\]{6,})""")
SAYS_WHERE = re.compile(r"(?i)_(file|path|dir|url|uri|name|var|env|field|header|type|col\w*)s?$")
# Most keys in code are those of tables, and most tokens those of parsers.
MAY_BE_DATA = re.compile(r"(?i)(^|_)(keys?|tokens?|pass)($|_)|auth|cookie")
IS_NO_DATA = re.compile(r"(?i)api|secret|access|private|passw|(auth|bot|hf|github|slack)_?token")
LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}")

logging.getLogger("dotenv.main").setLevel(logging.ERROR)  # of a line that only a shell can read

Secrets = dict[str, str]  # each text to hide, with the name that it has


def in_code(code: str) -> Secrets:
    """A pattern serves for cells with magics too, and for the syntax of any Python."""
    found: Secrets = {}
    for string in STRING.finditer(code):
        name, value = _name_of(string), string["long"] or string["short"] or ""
        is_template = "f" in (string["prefix"] or "").lower() and "{" in value
        if not is_template and _names_a_secret(name, value):
            # So short a value can be known only beside its name.
            found[value if len(value) >= SHORTEST_SECRET else string[0]] = name
        found |= {value: name for name, value in IN_A_STRING.findall(value)}
    return found


def stand_ins(secrets: Secrets) -> dict[str, str]:
    """What to show in place of each."""
    return {secret: _stand_in(secret, name) for secret, name in secrets.items()}


def _stand_in(secret: str, name: str) -> str:
    string = STRING.fullmatch(secret)
    if string and _name_of(string) == name:
        start, end = string.span("short" if string["short"] else "long")
        return secret[:start] + HIDDEN + secret[end:]
    return HIDDEN


def _name_of(string: re.Match[str]) -> str:
    return string["variable"] or string["key"] or string["setting"] or ""


def _names_a_secret(name: str, value: str) -> bool:
    if not SECRET.search(name) or VOCABULARY.search(name) or SAYS_WHERE.search(name):
        return False
    if value == HIDDEN or value.lower() in name.lower():  # as in password="password"
        return False
    if MAY_BE_DATA.search(name) and not IS_NO_DATA.search(name):
        return bool(LOOKS_RANDOM.fullmatch(value))
    return True


def in_files(paths: Iterable[Path]) -> Secrets:
    """Of those among them that are modules or `.env` files."""
    found: Secrets = {}
    for path in paths:
        if path.suffix == ".py" or ENV_FILE.fullmatch(path.name):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size < MAX_BYTES:
                    found |= _in_file(path, path.stat().st_ctime_ns)
    return found


def around(folder: Path) -> Secrets:
    """Of the `.env` files in and above a folder, which a shell or a library may read unseen."""
    places = [folder.absolute(), *folder.absolute().parents]
    return in_files(path for place in places for path in place.glob(".env*"))


@lru_cache(maxsize=4096)
def _in_file(path: Path, changed: int) -> Secrets:
    text = path.read_text("utf-8-sig", "replace")
    if path.suffix == ".py":
        return in_code(text)
    from dotenv import dotenv_values

    found: Secrets = {}
    for name, value in dotenv_values(stream=StringIO(text), interpolate=False).items():
        if not (VOCABULARY.search(name) or SAYS_WHERE.search(name)) or "://" in str(value):
            found |= dict.fromkeys(replacements({name: value or ""}), name)
    return found
