"""Taking paths, names, index addresses and secrets out of what will be shared."""

import getpass
import json
import os
import platform
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast
from urllib.parse import urlsplit

from workbook import named_secrets
from workbook.credentials import ADDRESS, HIDDEN, hidden_in_text, without
from workbook.files import cache_folder
from workbook.named_secrets import Secrets
from workbook.records import ipynb
from workbook.records.ipynb import Notebook
from workbook.subjects import folder as folder_copy

T = TypeVar("T")
# Names that identify nobody, and that ordinary text is full of.
COMMON_NAMES = {"root", "user", "admin", "runner", "test"}
COMMON_NAMES |= {"localhost", "ubuntu", "debian", "python"}
# Values that programs act on, and that a name must not alter.
OUR_WORDS = {"kind", "verdict", "basis", "role", "status", "section", "measure"}  # nor a secret
OUR_WORDS |= {"output_type", "cell_type"}
STRUCTURAL = OUR_WORDS | {"id", "of", "tags", "name", "digest", "identity", "run"}
# Keys that hold base64, which a replacement would corrupt. "narrow" is a plot for phones.
ENCODED = ("image/png", "image/jpeg", "base64", "narrow")
SHORTEST_NAME = 3  # a shorter user or host name is too likely to stand in ordinary text
POINT_ID = re.compile(r"[\w.-]+-[0-9a-f]{10}")
# What leads up to a run's private copy of the project.
RUN_COPY_PATH = re.compile(rf"(/[\w.\\-]+){{1,20}}?/{folder_copy.HOME}(?=/)")
PLACEHOLDER = re.compile(r"<(address|secret|user|host|python|environment|cache|workbook|folder)>")
# A whole path, and not the end of an address or of one that has a placeholder already.
WHOLE_PATH = re.compile(
    r"<(?:python|environment|cache|workbook)>[^\s\"]*|(?<![\w./~-])((?:/[\w.+@-]+){2,})"
)
# As tempfile names one.
TEMPORARY_FOLDER = re.compile(r"(/[\w.-]+){1,20}/tmp[a-z0-9_]{8}(?![\w.-])")
ALIKE_EVERYWHERE = ("/proc/", "/sys/", "/dev/", "/bin/", "/usr/bin/")


def scrub(
    value: T,
    folder: Path | None = None,
    public: str = "",
    settings: object = None,
    named: Secrets | None = None,
    paths: dict[str, str] | None = None,
) -> T:
    """A copy of some JSON, fit to share. Paths under `folder` become relative.

    A user or host name that is also a word of `public`, such as a notebook's code, is left alone.
    Secrets are sought among this process's variables, and in the nested mapping `settings`.
    Those in `named` were found elsewhere. `paths` says what to show for which paths, if not the
    usual.
    """
    secrets = named_secrets.in_environment() | named_secrets.in_settings(settings)
    secrets |= named_secrets.stand_ins(named or {})
    hide_paths = _replacer(paths or _private_paths(folder), r"(?<![\w.])({})(?![\w-])")
    hide_indexes = _replacer(_index_addresses(), "({})")
    hide_names = _replacer(_private_names(hide_paths(public)), r"(?<![^\W_])({})(?![^\W_])")

    def clean_text(text: str, key: str) -> str:
        if "\x1b" in text:  # colour codes would hide where a path or name begins
            text = re.sub(r"\x1b\[[0-9;]*m", "", text)
        if key == "id" and POINT_ID.fullmatch(text):  # it names a file
            return text
        if key in OUR_WORDS and re.fullmatch("[a-z_]+", text):
            return text
        if f"{key}={text}" in secrets:
            return HIDDEN
        if folder_copy.HOME in text:
            text = RUN_COPY_PATH.sub("", text)
        text = hide_paths(hide_indexes(hidden_in_text(without(text, secrets))))
        return text if key in STRUCTURAL else hide_names(text)

    def clean(item: object, key: str) -> object:
        if key in ENCODED:
            return item
        if isinstance(item, dict):
            return type(item)({name: clean(part, name) for name, part in item.items()})
        if isinstance(item, list):
            if item and isinstance(item[0], float):  # samples, which are many
                return item
            return [clean(part, key) for part in item]
        if isinstance(item, str):
            return clean_text(item, key)
        return item

    return cast(T, clean(value, ""))


def is_private(name: str, value: object) -> bool:
    """Whether a parameter's value must stay out of a file's name."""
    text = str(value)
    is_secret = named_secrets.in_settings({name: value}) or text in named_secrets.in_environment()
    return "://" in text or bool(is_secret)


def _replacer(replacements: dict[str, str], form: str) -> Callable[[str], str]:
    """A function that makes the replacements. `form` is a pattern with {} for what is sought."""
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
    placeholders = {}
    for path, placeholder in places:
        for spelling in (str(path.absolute()), str(path.resolve())):
            if spelling not in public:
                placeholders[spelling] = placeholder
    return placeholders


def _index_addresses() -> dict[str, str]:
    hidden = {}
    for name, value in os.environ.items():
        if re.search(r"(?i)^(UV|PIP|CONDA)_\w*(INDEX|CHANNEL|LINKS)|_PROXY$", name):
            for address in re.findall(r"https?://[^\s,]+", value):
                hidden[address.rstrip("/")] = ADDRESS
                with suppress(ValueError):
                    host = urlsplit(address).hostname or ""
                    if "." in host:  # a name without one may be an ordinary word
                        hidden[host] = ADDRESS
    return hidden


def _private_names(public: str) -> dict[str, str]:
    """What to show in place of the host's and the user's name, unless `public` has that word."""
    names = dict.fromkeys([platform.node(), platform.node().split(".")[0]], "<host>")
    with suppress(OSError, KeyError):
        names[getpass.getuser()] = "<user>"
    return {
        name: placeholder
        for name, placeholder in names.items()
        if len(name) >= SHORTEST_NAME
        and name not in COMMON_NAMES
        and not re.search(rf"\b{re.escape(name)}\b", public)
    }


def without_temporary_folders(text: str) -> str:
    """For pages and stored outputs. A record keeps them, since it may depend on them."""
    if "/tmp" not in text:  # the pattern is slow on the base64 of a notebook's figures
        return text
    return TEMPORARY_FOLDER.sub("<folder>", text)


def whole_paths(notebook: Notebook) -> dict[str, str]:
    """Each path of this machine that it still holds, and what to show for it."""
    text = re.sub(r"\\.", " ", json.dumps(notebook))  # a path may follow an escaped newline
    return {
        path: f"<folder>/{os.path.basename(path)}"
        for path in set(WHOLE_PATH.findall(text))
        if path and not path.startswith(ALIKE_EVERYWHERE) and os.path.isdir(Path(path).parents[-2])
    }


def scrub_notebook(
    notebook: Notebook, folder: Path | None = None, paths: dict[str, str] | None = None
) -> Notebook:
    """A copy that is fit to share. It tells which secrets and which attachments that touched."""
    entries = ipynb.entries(*notebook["cells"])
    named = _named_secrets(notebook, folder or Path.cwd())
    sources = "\n".join(str(part.get("source", "")) for part in [*notebook["cells"], *entries])
    sources = re.sub(r"(?<!\S)\S*/\S*", "", sources)  # a name inside a path is no word of the code
    scrubbed = scrub(notebook, folder, sources, notebook["metadata"], named, paths)
    for before, after in zip(entries, ipynb.entries(*scrubbed["cells"]), strict=True):
        if before.get("kind") == "attachment" and before["text"] != after["text"]:
            after["is_altered"] = True
        if before.get("kind") == "reproduction" and named:
            after["hidden"] = sorted(set(named.values()))
    return scrubbed


def _named_secrets(notebook: Notebook, folder: Path) -> Secrets:
    """In its cells and scripts, and in the files that its workloads read or had around them."""
    entries = ipynb.entries(*notebook["cells"])
    parameters = notebook["metadata"].get("papermill", {}).get("parameters", {})
    code = [part.get("source", "") for part in [*notebook["cells"], *entries, parameters]]
    files = [file for entry in entries for file in entry.get("files", [])]
    code += [file["text"] for file in files if file["path"].endswith(".py") and "text" in file]
    paths = [folder / file["path"] for file in files]
    named = named_secrets.in_files(paths)
    for place in {folder, *(path.parent for path in paths if path.suffix == ".py")}:
        named |= named_secrets.around(place)
    for text in code:
        named |= named_secrets.in_code(text if isinstance(text, str) else "")
    return named
