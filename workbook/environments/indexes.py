"""The package indexes that uv is set to use, in its order."""

import os
import re
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Address:
    url: str  # empty for the public index
    name: str = ""

    @property
    def credentials(self) -> tuple[str, str] | None:
        prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', self.name.upper())}"
        user, password = (
            os.environ.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")
        )
        return (user, password) if user or password else None


def addresses() -> list[Address]:
    """The extra indexes, and last the default one."""
    words = f"{os.environ.get('UV_INDEX', '')} {os.environ.get('UV_EXTRA_INDEX_URL', '')}".split()
    settings = _settings()
    tables = [one for one in settings.get("index", []) if not one.get("explicit")]
    extras = [
        *map(_named, words),
        *(Address(x["url"], x.get("name", "")) for x in tables if not x.get("default")),
    ]
    extras += map(Address, settings.get("extra-index-url", []))
    defaults = [
        _named(os.environ[name])
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
        if os.environ.get(name)
    ]
    defaults += [Address(x["url"], x.get("name", "")) for x in tables if x.get("default")]
    return [*extras, next(iter(defaults), Address(settings.get("index-url", "")))]


def identity() -> list[str]:
    """What decides which files a name and a version stand for."""
    others = (
        os.environ.get(name, "") for name in ("UV_FIND_LINKS", "UV_INDEX_STRATEGY", "UV_PRERELEASE")
    )
    return [*(re.sub(r"//[^/@]*@", "//", one.url) for one in addresses()), *others]


def _named(text: str) -> Address:
    found = re.fullmatch(r"([\w.-]+)=(.*)", text)
    return Address(found[2], found[1]) if found else Address(text)


def _settings() -> dict[str, Any]:
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    paths = [Path("/etc/uv/uv.toml"), home / "uv" / "uv.toml"]
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        paths = [Path(chosen)]
    found: dict[str, Any] = {}
    for path in [] if os.environ.get("UV_NO_CONFIG") else paths:
        with suppress(OSError, ValueError):  # uv itself will complain
            document = tomllib.loads(path.read_text())
            found |= document | document.get("pip", {})
    return found
