"""A lock that names its indexes goes on naming the user's own, and never this machine's."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from workbook.credentials import LOGIN
from workbook.environments.indexes import USUAL, Address, parse_address, plain
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.triage.intake.lists import pyproject
from workbook.triage.intake.lists.freeze import Freeze
from workbook.triage.locking.contents import Locked, releases

PUBLIC_FILES = "files.pythonhosted.org"


class Places:
    """Of the project in a folder, and of its lock as the user has it."""

    def __init__(self, folder: Path, lock: Path, text: str, python: str) -> None:
        self._lock, self._text, self._locked = lock, text, releases(lock, text)
        files = Freeze(home=Source(folder))
        pyproject.add_settings(files, python)
        self._has_default = bool(files.limits.indexes.default)
        settings = [*folder.rglob("pyproject.toml"), *folder.rglob("uv.toml")]
        stated = "".join(path.read_text(errors="replace") for path in settings)
        self._stated = LOGIN.sub("", stated).lower()  # a lock names its indexes without that
        self._require_set_up()

    def _plain(self, index: str) -> str:
        """A folder counts from the lock."""
        return plain(index if "://" in index else str(self._lock.parent / index))

    def _is_stated(self, index: str) -> bool:
        return Address(index).is_public or plain(index).lower() in self._stated

    def _is_own(self, index: str) -> bool:
        if self._is_stated(index):
            return True
        if any(one.registry for one in self._locked):
            return plain(index) in {self._plain(one.registry) for one in self._locked}
        if host := urlsplit(index).hostname:
            return host in {one.host for one in self._locked}
        return plain(index) in self._text

    def _require_set_up(self) -> None:
        """Or uv would look for a private package on the public index."""
        usual = {plain(address.location) for address in USUAL.addresses()}
        for one in self._locked:
            is_remote = one.registry.startswith("http")
            if is_remote and not self._is_stated(one.registry) and plain(one.registry) not in usual:
                raise InputError(
                    f"{self._lock.name} takes {one.name} from an index that neither the project nor"
                    " uv's settings name. Name it under [[tool.uv.index]], or in UV_INDEX."
                )

    @property
    def hides_mirror(self) -> bool:
        """Whether uv must go to the public index, although this machine is set up for another."""
        return bool(self.variables().get("UV_DEFAULT_INDEX"))

    def variables(self) -> dict[str, str]:
        """They hide those of the machine's indexes that the user's files do not name."""
        if self._lock.suffix == ".txt":  # in which uv is not asked to name any
            return {}
        variables = {}
        for name, separator in [
            ("UV_INDEX", " "),
            ("UV_EXTRA_INDEX_URL", " "),
            ("UV_FIND_LINKS", ","),
        ]:
            entries = filter(None, os.environ.get(name, "").split(separator))
            own = [entry for entry in entries if self._is_own(parse_address(entry).url)]
            variables[name] = separator.join(own)
        if not self._is_own(USUAL.addresses()[-1].location):
            default = "" if self._has_default else plain(Address("").location)
            variables |= {"UV_DEFAULT_INDEX": default, "UV_INDEX_URL": ""}
        return variables

    def require_kept(self, renewed: Sequence[Locked]) -> None:
        before = {(one.name, one.registry, one.host) for one in self._locked}
        names = {one.name for one in self._locked}
        hosts = {one.host for one in self._locked} | {PUBLIC_FILES}
        for one in renewed:
            if one.name in names:
                is_kept = any(
                    (name, host) == (one.name, one.host)
                    and (index == one.registry or not one.registry)
                    for name, index, host in before
                )
            elif one.registry:
                is_kept = self._is_own(one.registry) or one.registry in {
                    index for _, index, _ in before
                }
            else:
                is_kept = one.host in hosts or one.host in self._stated
            if not is_kept:
                raise InputError(
                    f"uv would now take {one.name} from another place than {self._lock.name} names."
                    " Name the lock's indexes under [[tool.uv.index]], take any others out of"
                    " uv's own settings, and lock again."
                )
