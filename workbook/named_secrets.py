"""The values that the user's variables, parameters, code and `.env` files name like secrets."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from io import StringIO
from pathlib import Path
from typing import Literal

from workbook.credentials import HIDDEN, SECRET, SHORTEST_SECRET, replacements

MAX_BYTES = 5_000_000
ENV_FILE = re.compile(r"\.envrc|.*\.env|\.env\.(?!example|sample|template|dist).*")
# What may stand before a string and name it: `name =`, `name: str =`, `"name":`, `["name"] =`, and
# `getenv("name",` before a default.
_NAMING = (
    r"""\b(?P<variable>\w+)(?::[\w\[\]| ]{1,40})? *=[\s(\[]*"""
    r"""|["'](?P<key>[\w-]+)["']\]? *[=:][\s(\[]*"""
    r"""|\b(?:getenv|get|setdefault)\(["'](?P<setting>\w+)["'](?:, *(?:default=)?|\) or )"""
)
# Every string is matched, named or not, so that no match starts inside one.
STRING = re.compile(
    rf"""(?:{_NAMING})?(?P<prefix>\b[A-Za-z]{{1,2}})?"""
    r"""(?:(?P<three>\"{3}|'{3})(?P<long>(?s:.*?))(?P=three)"""
    r"""|(?P<one>["'])(?P<short>(?:\\.|[^\\\n])*?)(?P=one))"""
)
CARRIES_ON = re.compile(r"[\s,+]*")  # between the strings of one value
_WORD = r"""([^\s;&,'"{}%$<\\-][^\s;&,'"{}\\]{5,})"""
IN_A_STRING = re.compile(rf"(?i)\b(password|pwd|secret|api_?key)={_WORD}")
# As in a shell or a magic, and in a list of arguments.
IN_A_COMMAND = re.compile(rf"""(?:%env |\bexport |--)([\w-]+)(?:[= ]["']?|["'], *["']){_WORD}""")
SIDES_LINE = re.compile(r"(?m)^[ \t]*%sides .*")
ON_A_SIDE = re.compile(rf"""(\w+)=(?!=)["']?{_WORD}""")
# A tokenizer's tokens are no secrets.
VOCABULARY = re.compile(
    r"(^|_)(pad|padding|[be]o[st]|unk|unknown|sep|cls|mask|start|end|stop|special|image|blank|first"
    r"|last|next|new|oov)_?token|token_(ids?|type|pattern|count|limit|length)|tokeniz",
    re.I,
)
IS_ABOUT_ONE = re.compile(
    r"(?i)_(file|path|dir|url|uri|name|var|env|field|header|type|col\w*|prefix|prompt|label)s?$"
)
IS_SHORT_FOR_ONE = re.compile(r"(?i)(^|_)pwd?$")
# Most keys in code are those of tables, and most tokens those of parsers.
MAY_BE_DATA = re.compile(r"(?i)(^|_)(keys?|tokens?|pass)($|_)|auth|cookie")
MAY_BE_AN_OPTION = re.compile("(?<!api_)key|_pass$")  # as sort_key is, among parameters
IS_NO_DATA = re.compile(
    r"(?i:api|secret|access|private|passw|authori[sz]|(auth|bot|hf|github|slack)_?token)|PASS$"
)
IS_WORDS = re.compile(r"[a-z]+(_[a-z]+|_\d{1,4})+")
LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{12,}|\w{20,}")
HOLDS_A_KEY = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}")

logging.getLogger("dotenv.main").setLevel(logging.ERROR)  # of a line that only a shell can read

Place = Literal["variable", "parameter", "code"]
Secrets = dict[str, str]  # each text to hide, with the name that it has


def in_environment() -> dict[str, str]:
    """What to show in place of each secret among this process's variables."""
    return replacements({name: value for name, value in os.environ.items() if SECRET.search(name)})


def in_settings(settings: object, are_variables: bool = False) -> dict[str, str]:
    """What to show in place of each secret in a nested mapping of parameters and variables."""
    if not isinstance(settings, dict):
        return {}
    hidden: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, str | list):  # it may be a script or a command
            hidden |= stand_ins(in_code(str(value)))
        if not isinstance(value, str):
            hidden |= in_settings(value, are_variables=str(name).endswith("env"))
            continue
        is_variable = are_variables or name.isupper()
        if not _names_a_secret(name, value, "variable" if is_variable else "parameter"):
            if is_variable:  # its value may still hold a login or a token
                hidden |= replacements({"": value})
        elif len(value) >= SHORTEST_SECRET:
            hidden[value] = HIDDEN
        elif value and is_variable:  # so short a value can be known only beside its name
            hidden[f"{name}={value}"] = f"{name}={HIDDEN}"
            hidden[f'"{name}": "{value}"'] = f'"{name}": "{HIDDEN}"'
    return hidden


def in_code(code: str) -> Secrets:
    """A pattern serves for cells with magics too, and for the syntax of any Python."""
    settings = IN_A_COMMAND.findall(code)
    found = {value: name for name, value in settings if _names_a_secret(name, value)}
    settings = ON_A_SIDE.findall(" ".join(SIDES_LINE.findall(code)))
    found |= {value: name for name, value in settings if _names_a_secret(name, value, "variable")}
    name, end = "", 0
    for string in STRING.finditer(code):
        if _name_of(string) or not CARRIES_ON.fullmatch(code, end, string.start()):
            name = _name_of(string)
        value, end = string["long"] or string["short"] or "", string.end()
        is_template = "f" in (string["prefix"] or "").lower() and "{" in value
        if not is_template and _names_a_secret(name, value):
            if len(value) >= SHORTEST_SECRET:
                found[value] = name
            elif _name_of(string):  # so short a value can be known only beside its name
                found[string[0]] = name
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


def _names_a_secret(name: str, value: str, place: Place = "code") -> bool:
    """A variable is judged by its name. Elsewhere a name can mislead, so the value counts too."""
    name = name.replace("-", "_")
    may_be_an_option = place == "parameter" and MAY_BE_AN_OPTION.search(name)
    name_decides = place != "code" and not may_be_an_option
    if name_decides and SECRET.search(name) and not VOCABULARY.search(name):
        return True
    if _is_plainly_none(name, value):
        return False
    if IS_SHORT_FOR_ONE.search(name):
        return not value.startswith("/")  # or else it is a working folder
    if not SECRET.search(name):
        return False
    if MAY_BE_DATA.search(name) and not IS_NO_DATA.search(name):
        return bool(LOOKS_RANDOM.fullmatch(value)) and not IS_WORDS.fullmatch(value)
    return True


def _is_plainly_none(name: str, value: str) -> bool:
    if value.lower() in f"{name} {HIDDEN}".lower():  # as in password="password"
        return True
    return bool(VOCABULARY.search(name) or IS_ABOUT_ONE.search(name))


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
        if value and ("://" in value or not _is_plainly_none(name, value)):
            found |= dict.fromkeys(replacements({name: value}), name)
            if HOLDS_A_KEY.search(value):  # here, whatever its name
                found[value] = name
    return found
