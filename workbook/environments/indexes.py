"""Where uv looks for packages: as it is set up, and as the user's files say besides."""

import os
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from workbook.files import digest


@dataclass(frozen=True)
class Address:
    url: str  # empty for the public index
    name: str = ""
    is_flat: bool = False  # a folder or a page of links, and no index

    @property
    def location(self) -> str:
        import pypi_simple

        return self.url or pypi_simple.PYPI_SIMPLE_ENDPOINT

    @property
    def is_public(self) -> bool:
        return plain(self.location) == plain(Address("").location)

    @property
    def credentials(self) -> tuple[str, str] | None:
        prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', self.name.upper())}"
        user = os.environ.get(f"{prefix}_USERNAME", "")
        password = os.environ.get(f"{prefix}_PASSWORD", "")
        return (user, password) if user or password else None

    @property
    def alias(self) -> str:
        """Its name when we hand it to uv, since two files may give one name to two indexes."""
        return f"I{digest(plain(self.location)).upper()}"

    def login_variables(self) -> dict[str, str]:
        if not self.credentials:
            return {}
        names = (f"UV_INDEX_{self.alias}_USERNAME", f"UV_INDEX_{self.alias}_PASSWORD")
        return dict(zip(names, self.credentials, strict=True))

    def as_set_up(self) -> "Address":
        """With the credentials that uv's own settings hold for it. A mirror is the public index."""
        usual = USUAL.addresses()
        if self.is_public:
            return usual[-1]
        if self.credentials or "@" in self.url:
            return self
        return next((one for one in usual if plain(one.location) == plain(self.url)), self)


@dataclass(frozen=True)
class Indexes:
    """What the user's files name. It comes before what uv is set up to use."""

    extra: tuple[Address, ...] = ()
    default: tuple[Address, ...] = ()  # in place of the usual default
    only: Address | None = None  # for a package that is tied to one
    are_off: bool = False  # nothing counts but the links
    strategy: str = ""

    def __or__(self, other: "Indexes") -> "Indexes":
        return Indexes(
            extra=tuple(dict.fromkeys(self.extra + other.extra)),
            default=tuple(dict.fromkeys(self.default + other.default)),
            are_off=self.are_off or other.are_off,
            strategy=self.strategy or other.strategy,
        )

    def named(self) -> list[Address]:
        """The indexes of the files, but for the public one, where a name may be anyone's."""
        stated = [self.only] if self.only else [*self.extra, *self.default]
        return [one.as_set_up() for one in stated if not (one.is_flat or one.is_public)]

    def addresses(self) -> list[Address]:
        """In the order in which uv is to try them."""
        if self.only:
            return self.named()
        if self.are_off:
            return []
        *usual_extras, usual_default = _usual_addresses()
        found = [*self.named(), *usual_extras]
        if not self.default or any(one.is_public for one in [*self.extra, *self.default]):
            found.append(usual_default)
        return list(dict.fromkeys(found))

    def link_folders(self) -> list[str]:
        """Where uv looks for wheels besides the indexes."""
        if self.only:
            return [self.only.url] if self.only.is_flat else []
        entries = [one.url for one in self.extra if one.is_flat]
        entries += os.environ.get("UV_FIND_LINKS", "").split(",")
        return [entry for entry in entries + _settings().get("find-links", []) if entry]

    def are_merged(self) -> bool:
        """Whether the user has told uv to look beyond the first index that has a project."""
        stated = os.environ.get("UV_INDEX_STRATEGY") or self.strategy
        return (stated or _settings().get("index-strategy", "")).startswith("unsafe")

    def identity(self) -> list[str]:
        """What decides which files a name and a version stand for. Credentials do not."""
        urls = [re.sub(r"//[^/@]*@", "//", address.url) for address in self.addresses()]
        variables = [os.environ.get(name, "") for name in ("UV_INDEX_STRATEGY", "UV_PRERELEASE")]
        settings = _settings()
        others = [f"{name}={settings[name]}" for name in sorted(settings) if not _is_index(name)]
        return [*urls, *self.link_folders(), self.strategy, *variables, *others]

    def variables(self) -> dict[str, str]:
        """Those that make uv look just there. A command line would show a login to everyone."""
        if self == USUAL:
            return {}
        variables = {"UV_FIND_LINKS": ",".join(self.link_folders())}
        variables["UV_INDEX_STRATEGY"] = os.environ.get("UV_INDEX_STRATEGY") or self.strategy
        if addresses := self.addresses():
            *extras, default = (f"{one.alias}={one.location}" for one in addresses)
            variables |= {"UV_INDEX": " ".join(extras), "UV_DEFAULT_INDEX": default}
        for address in addresses:
            variables |= address.login_variables()
        return {name: value for name, value in variables.items() if value}


USUAL = Indexes()


def plain(url: str) -> str:
    """The same for each way to write one place: with credentials, as a path, or with a last /."""
    url = re.sub(r"//[^/]*@", "//", url).rstrip("/")
    if url.startswith("http"):
        return url.lower()
    return os.path.realpath(unquote(url.removeprefix("file://")))


def is_offline() -> bool:
    return os.environ.get("UV_OFFLINE", "").lower() in ("1", "true")


def _usual_addresses() -> list[Address]:
    """The extra indexes, and last the default one. Variables come before settings files."""
    words = f"{os.environ.get('UV_INDEX', '')} {os.environ.get('UV_EXTRA_INDEX_URL', '')}".split()
    extras = [parse_address(word) for word in words]
    defaults = [
        parse_address(os.environ[name])
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        if os.environ.get(name)
    ]
    settings = _settings()
    for table in settings.get("index", []):
        if table.get("explicit"):
            continue  # it serves only the packages that a project ties to it
        address = Address(table["url"], table.get("name", ""))
        if table.get("default"):
            defaults.append(address)
        else:
            extras.append(address)
    extras += map(Address, settings.get("extra-index-url", []))
    defaults.append(Address(settings.get("index-url", "")))
    return [*extras, defaults[0]]


def _is_index(setting: str) -> bool:
    return setting in ("index", "index-url", "extra-index-url", "pip")


def parse_address(text: str) -> Address:
    """Either URL or NAME=URL."""
    named = re.fullmatch(r"([\w.-]+)=(.*)", text)
    return Address(url=named[2], name=named[1]) if named else Address(text)


def _settings() -> dict[str, Any]:
    """As uv merges them: the first value counts, and lists are joined."""
    documents = []
    for path in _settings_files():
        with suppress(OSError, ValueError):  # uv itself will complain
            documents.append(tomllib.loads(path.read_text()))
    settings: dict[str, Any] = {}
    for table in [document.get("pip", {}) for document in documents] + documents:
        for name, value in table.items():
            if isinstance(value, list):
                settings[name] = settings.get(name, []) + value
            settings.setdefault(name, value)
    return settings


def _settings_files() -> list[Path]:
    """The user's, and then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG"):
        return []
    home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    folders = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    of_system = filter(os.path.isfile, (Path(folder, "uv", "uv.toml") for folder in folders))
    return [Path(home, "uv", "uv.toml"), *islice(of_system, 1)]
