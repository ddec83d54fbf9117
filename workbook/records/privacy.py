"""Taking paths, names, index addresses and secrets out of what will be shared."""

import getpass
import os
import platform
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast
from urllib.parse import urlsplit

from workbook.credentials import (
    ADDRESS,
    HIDDEN,
    SECRET,
    SHORTEST_SECRET,
    hidden_in_text,
    replacements,
)
from workbook.files import cache_folder
from workbook.records.ipynb import Notebook
from workbook.records.model import KEY
from workbook.subjects import folder as folder_copy

T = TypeVar("T")
# Names that identify nobody, and that ordinary text is full of.
COMMON_NAMES = {
    "root",
    "user",
    "admin",
    "runner",
    "test",
    "localhost",
    "ubuntu",
    "debian",
    "python",
}
# Values that programs act on, and that a name must not alter.
STRUCTURAL = {"id", "kind", "of", "verdict", "basis", "role", "status", "section", "measure"}
STRUCTURAL |= {"output_type", "cell_type", "tags", "name", "digest", "identity", "run"}
# A tokenizer's tokens are no secrets.
VOCABULARY = re.compile(
    r"(^|_)(pad|padding|[be]o[st]|unk|unknown|sep|cls|mask|start|end|stop|special|image|blank|first"
    r"|last|next|new|oov)_?token|token_(ids?|type|pattern|count|limit|length)|tokeniz",
    re.I,
)
POINT_ID = re.compile(r"[\w.-]+-[0-9a-f]{10}")
COPY = re.compile(rf"(/[\w.\\-]+){{1,20}}?/{folder_copy.HOME}(?=/)")
PLACEHOLDER = re.compile(r"<(address|secret|user|host|python|environment|cache|workbook)>")


def scrub(value: T, folder: Path | None = None, public: str = "", settings: object = None) -> T:
    """A copy of some JSON, fit to share. Paths under `folder` become relative.

    A user or host name that is also a word of `public`, such as a notebook's code, is left alone.
    Secrets are sought among this process's variables, and in the nested mapping `settings`.
    """
    paths = _replacer(_private_paths(folder), r"(?<![\w.])({})(?![\w-])")
    hidden = _secrets() | _secret_settings(settings)
    secrets, hosts = _secret_replacer(hidden), _replacer(_index_addresses(), "({})")
    public = paths(public)
    private = {
        n: word for n, word in _names().items() if not re.search(rf"\b{re.escape(n)}\b", public)
    }
    names = _replacer(private, r"(?<![^\W_])({})(?![^\W_])")

    def clean(item: object, key: str) -> object:
        if key in ("image/png", "image/jpeg", "base64", "narrow"):
            return item
        if isinstance(item, dict):
            return type(item)({name: clean(part, name) for name, part in item.items()})
        if isinstance(item, list):
            return item if item and isinstance(item[0], float) else [clean(x, key) for x in item]
        if isinstance(item, str):
            # Colour codes would hide where a path or name begins.
            text = re.sub(r"\x1b\[[0-9;]*m", "", item) if "\x1b" in item else item
            if key == "id" and POINT_ID.fullmatch(text):  # it names a file
                return text
            if f"{key}={text}" in hidden:
                return HIDDEN
            text = COPY.sub("", text) if folder_copy.HOME in text else text
            text = paths(hosts(hidden_in_text(secrets(text))))
            return text if key in STRUCTURAL else names(text)
        return item

    return cast(T, clean(value, ""))


def is_private(name: str, value: object) -> bool:
    """Whether a parameter's value must stay out of a file's name."""
    text = str(value)
    return "://" in text or bool(_secret_settings({name: value})) or text in _secrets()


def _replacer(replacements: dict[str, str], form: str) -> Callable[[str], str]:
    if not replacements:
        return str
    longest_first = sorted(replacements, key=len, reverse=True)
    pattern = re.compile(form.format("|".join(map(re.escape, longest_first))))
    return lambda text: pattern.sub(lambda match: replacements[match[1]], text)


def _secret_replacer(hidden: dict[str, str]) -> Callable[[str], str]:
    """A secret is also found where it has been escaped for Markdown, HTML, Python or a shell."""
    if not hidden:
        return str

    def spellings(character: str) -> str:
        if character.isascii() and character.isalnum():
            return character
        escaped = r"&#?\w{1,8};|\\[nrt]|(?:\\u\w{4}){1,2}|'\"'\"'"
        return rf"(?:\\{{0,3}}{re.escape(character)}\u2060?|{escaped})"

    secrets = sorted(hidden, key=len, reverse=True)
    pattern = re.compile("|".join(f"({''.join(map(spellings, one))})" for one in secrets))
    return lambda text: pattern.sub(lambda match: hidden[secrets[(match.lastindex or 1) - 1]], text)


def _private_paths(folder: Path | None) -> dict[str, str]:
    places = [(Path(sys.base_prefix), "<python>"), (Path(sys.prefix), "<environment>")]
    places += [(Path(__file__).parents[1], "<workbook>"), (cache_folder(), "<cache>")]
    places += [(Path.cwd(), "."), (folder or Path.cwd(), "."), (Path.home(), "~")]
    public = ("/", "/usr", "/usr/local", "/tmp")
    spellings = [(str(p), word) for path, word in places for p in (path.absolute(), path.resolve())]
    return {path: word for path, word in spellings if path not in public}


def _secrets() -> dict[str, str]:
    values = (value for name, value in os.environ.items() if SECRET.search(name))
    return {value: HIDDEN for value in values if len(value) >= SHORTEST_SECRET}


def _index_addresses() -> dict[str, str]:
    found = {}
    for name, value in os.environ.items():
        if re.search(r"(?i)^(UV|PIP|CONDA)_\w*(INDEX|CHANNEL|LINKS)|_PROXY$", name):
            for address in re.findall(r"https?://[^\s,]+", value):
                found[address.rstrip("/")] = ADDRESS
                with suppress(ValueError):
                    if "." in (host := urlsplit(address).hostname or ""):
                        found[host] = ADDRESS
    return found


def _secret_settings(settings: object, are_variables: bool = False) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in settings.items() if isinstance(settings, dict) else ():
        if not isinstance(value, str):
            found |= _secret_settings(value, are_variables=str(name).endswith("env"))
            continue
        # A variable named X_KEY is a secret, but a parameter named sort_key is not.
        is_variable = are_variables or name.isupper()
        secret = SECRET.search(name) and (is_variable or not re.search("(?<!api_)key|_pass$", name))
        if not secret or VOCABULARY.search(name):
            found |= replacements({"": value}) if is_variable else {}
        elif len(value) >= SHORTEST_SECRET:
            found[value] = HIDDEN
        elif value and is_variable:  # so short a value can be known only beside its name
            found[f"{name}={value}"] = f"{name}={HIDDEN}"
            found[f'"{name}": "{value}"'] = f'"{name}": "{HIDDEN}"'
    return found


def _names() -> dict[str, str]:
    names = dict.fromkeys([platform.node(), platform.node().split(".")[0]], "<host>")
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"
    return {
        name: word for name, word in names.items() if len(name) > 2 and name not in COMMON_NAMES
    }


def scrub_notebook(notebook: Notebook, folder: Path | None = None) -> Notebook:
    entries = [
        one.get("metadata", {}).get(KEY, {})
        for cell in notebook["cells"]
        for one in cell.get("outputs", [])
    ]
    sources = "\n".join(str(one.get("source", "")) for one in [*notebook["cells"], *entries])
    sources = re.sub(r"(?<!\S)\S*/\S*", "", sources)  # a name inside a path is no word of the code
    return scrub(notebook, folder, sources, notebook["metadata"])
