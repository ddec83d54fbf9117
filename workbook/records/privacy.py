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

from workbook.files import cache_folder
from workbook.host.machine import SECRET
from workbook.records.ipynb import Notebook
from workbook.records.model import KEY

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
PLACEHOLDER = re.compile(r"<(address|secret|user|host|python|environment|cache|workbook)>")
ADDRESS = re.compile(
    r"https?://[^\s\"'<>]{1,300}?(/simple\b[^\s\"'<>]*|\.(whl|conda|tar\.bz2)\b)"
    r"|(?<=://)[^\s/@\"']{1,300}@"
)


def scrub(value: T, folder: Path | None = None, public: str = "", settings: object = None) -> T:
    """A copy of some JSON, fit to share. Paths under `folder` become relative.

    A user or host name that is also a word of `public`, such as a notebook's code, is left alone.
    Secrets are sought among this process's variables, and in the nested mapping `settings`.
    """
    paths = _replacer(_private_paths(folder), r"(?<![\w.])({})(?![\w-])")
    secrets = _replacer(_secrets() | _secret_settings(settings), "({})")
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
            text = paths(secrets(ADDRESS.sub(_without_host, text) if "://" in text else text))
            return text if key in STRUCTURAL else names(text)
        return item

    return cast(T, clean(value, ""))


def _without_host(address: re.Match[str]) -> str:
    """A package's file name stays, since it tells one address from another."""
    return f"<address>/{address[0].rpartition('/')[2]}" if address[2] else "<address>"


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


def _private_paths(folder: Path | None) -> dict[str, str]:
    places = [(Path(sys.base_prefix), "<python>"), (Path(sys.prefix), "<environment>")]
    places += [(Path(__file__).parents[1], "<workbook>"), (cache_folder(), "<cache>")]
    places += [(Path.cwd(), "."), (folder or Path.cwd(), "."), (Path.home(), "~")]
    public = ("/", "/usr", "/usr/local", "/tmp")
    spellings = [(str(p), word) for path, word in places for p in (path.absolute(), path.resolve())]
    return {path: word for path, word in spellings if path not in public}


def _secrets() -> dict[str, str]:
    found = {}
    for name, value in os.environ.items():
        if SECRET.search(name) and len(value) >= 6:
            found[value] = "<secret>"
        elif re.search(r"(?i)^(UV|PIP|CONDA)_\w*(INDEX|CHANNEL|LINKS)|_PROXY$", name):
            for address in re.findall(r"https?://[^\s,]+", value):
                found[address.rstrip("/")] = "<address>"
                with suppress(ValueError):
                    if "." in (host := urlsplit(address).hostname or ""):
                        found[host] = "<address>"
    return found


def _secret_settings(settings: object) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in settings.items() if isinstance(settings, dict) else ():
        # A variable named X_KEY is a secret, but a parameter named sort_key is not.
        secret = SECRET.search(name) and (name.isupper() or not re.search("(?<!api_)key", name))
        if secret and isinstance(value, str) and len(value) >= 6 and not VOCABULARY.search(name):
            found[value] = "<secret>"
        found |= _secret_settings(value)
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
