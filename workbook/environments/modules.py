"""Which package provides a module. A name that is not in the table is never guessed."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

LAST_RELEASES = {"pkg_resources": "<82"}  # of modules that their package has since dropped


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@cache
def providers() -> dict[str, str]:
    table = _table()
    same_name = {package.replace("-", "_"): package for package in table["same"].split()}
    return same_name | dict(table["other"])


def provider(module: str) -> str | None:
    """Of a dotted name, such as sklearn.tree or google.protobuf.message."""
    parts = module.split(".")
    return providers().get(".".join(parts[:2])) or providers().get(parts[0])


def builds_of(package: str) -> list[str]:
    """Itself, and then the other packages that have its modules. No two can be installed."""
    return [package, *_table()["builds"].get(package, [])]


def requirement(module: str) -> str | None:
    """What to install for it."""
    package = provider(module)
    return package and package + LAST_RELEASES.get(module.split(".")[0], "")
