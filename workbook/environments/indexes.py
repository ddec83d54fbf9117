"""The package indexes that uv is set to use, in its order."""

import os
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote


@dataclass(frozen=True)
class Address:
    url: str  # empty for the public index
    name: str = ""

    @property
    def location(self) -> str:
        import pypi_simple

        return self.url or pypi_simple.PYPI_SIMPLE_ENDPOINT

    @property
    def credentials(self) -> tuple[str, str] | None:
        prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', self.name.upper())}"
        user = os.environ.get(f"{prefix}_USERNAME", "")
        password = os.environ.get(f"{prefix}_PASSWORD", "")
        return (user, password) if user or password else None


def addresses() -> list[Address]:
    """The extra indexes, and last the default one. Variables come before settings files."""
    words = f"{os.environ.get('UV_INDEX', '')} {os.environ.get('UV_EXTRA_INDEX_URL', '')}".split()
    extras = [_parse_address(word) for word in words]
    defaults = [
        _parse_address(os.environ[name])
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


def identity() -> list[str]:
    """What decides which files a name and a version stand for. Credentials do not."""
    urls = [re.sub(r"//[^/@]*@", "//", address.url) for address in addresses()]
    variables = ("UV_FIND_LINKS", "UV_INDEX_STRATEGY", "UV_PRERELEASE")
    settings = _settings()
    others = [f"{name}={settings[name]}" for name in sorted(settings) if not _is_index(name)]
    return urls + [os.environ.get(name, "") for name in variables] + others


def _is_index(setting: str) -> bool:
    return setting in ("index", "index-url", "extra-index-url", "pip")


def link_folders() -> list[str]:
    """Where uv looks for wheels besides the indexes."""
    entries = os.environ.get("UV_FIND_LINKS", "").split(",") + _settings().get("find-links", [])
    return [entry for entry in entries if entry]


def are_merged() -> bool:
    """Whether the user has told uv to look beyond the first index that has a project."""
    strategy = os.environ.get("UV_INDEX_STRATEGY") or _settings().get("index-strategy", "")
    return strategy.startswith("unsafe")


def are_off() -> bool:
    return bool(_settings().get("no-index"))


def plain(url: str) -> str:
    """The same for each way to write one place: with credentials, as a path, or with a last /."""
    url = re.sub(r"//[^/]*@", "//", url).rstrip("/")
    if url.startswith("http"):
        return url.lower()
    return os.path.realpath(unquote(url.removeprefix("file://")))


def is_offline() -> bool:
    return os.environ.get("UV_OFFLINE", "").lower() in ("1", "true")


def _parse_address(text: str) -> Address:
    """Either URL or NAME=URL."""
    named = re.fullmatch(r"([\w.-]+)=(.*)", text)
    return Address(url=named[2], name=named[1]) if named else Address(text)


def _settings() -> dict[str, Any]:
    if os.environ.get("UV_NO_CONFIG"):
        return {}
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    paths = [Path("/etc/uv/uv.toml"), home / "uv" / "uv.toml"]
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(chosen)]
    settings: dict[str, Any] = {}
    for path in paths:
        with suppress(OSError, ValueError):  # uv itself will complain
            document = tomllib.loads(path.read_text())
            settings |= document | document.get("pip", {})
    return settings
