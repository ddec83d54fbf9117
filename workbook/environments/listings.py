"""What the package index says about a project: its releases, their dates and their Pythons."""

import json
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import date
from functools import cache, lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from workbook.environments import uv
from workbook.environments.indexes import USUAL, Address, Indexes, is_offline, plain
from workbook.environments.spec import PYTHONS, latest_patch
from workbook.errors import CHECK_NETWORK, BuildError, IndexDown
from workbook.files import cache_folder, digest, write_whole

if TYPE_CHECKING:
    import pypi_simple

PAGE_TIMEOUT = (10, 11)  # seconds to connect, and between bytes. Each is tried twice.
STALL_SECONDS = 22
LISTINGS_KEPT = 512  # in memory
ANSWER_LASTS_SECONDS = 10  # for so long, an index that answered or failed is not asked again
LINKS = Address("", "the folders of links")
_outages: dict[Address, tuple[float, str]] = {}  # when each failed, and how
_answered: dict[Address, float] = {}


@dataclass(frozen=True)
class File:
    name: str
    uploaded: str | None
    requires_python: str | None
    is_yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    def allows(self, python: str) -> bool:
        with suppress(InvalidSpecifier):
            return latest_patch(python) in SpecifierSet(self.requires_python or "")
        return True

    def suits(self, python: str) -> bool:
        """Whether this is a wheel for that Python on this platform."""
        if not self.is_wheel:
            return False
        return not _tags_in(self.name).isdisjoint(_supported_tags(python)) and self.allows(python)


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]

    @property
    def is_yanked(self) -> bool:
        return all(file.is_yanked for file in self.files)

    def has_wheel(self, python: str) -> bool:
        return any(file.suits(python) for file in self.files)

    def has_source(self, python: str) -> bool:
        return any(not file.is_wheel and file.allows(python) for file in self.files)

    def suits(self, python: str) -> bool:
        """Source counts only if it is all that this platform gets: old source seldom builds."""
        if self.has_wheel(python):
            return True
        return self.has_source(python) and not any(map(self.has_wheel, PYTHONS))

    def released(self, python: str | None = None) -> date | None:
        """The day of the first upload; given a Python, of the first wheel for it."""
        files = [file for file in self.files if python and file.suits(python)] or self.files
        days = [date.fromisoformat(file.uploaded[:10]) for file in files if file.uploaded]
        return min(days, default=None)


Listing = Mapping[Version, Release]


def releases(project: str, indexes: Indexes = USUAL) -> Listing:
    """Those on the first index that has the project, yanked ones too, oldest first.

    On a later index, the name may be someone else's.
    """
    return _merged(list(_offered(project, None, indexes).values()))


def places_of(project: str, wanted: Version | None, indexes: Indexes = USUAL) -> list[Address]:
    """Where its releases come from. A stored listing serves if it holds `wanted`."""
    return list(_offered(project, wanted, indexes))


def _offered(project: str, wanted: Version | None, indexes: Indexes) -> dict[Address, Listing]:
    found = list(_by_index(project, wanted, indexes).items())
    return dict(found if indexes.are_merged() else found[:1])


def find(project: str, version: Version, indexes: Indexes = USUAL) -> Release | None:
    """What `==version` means. None if the indexes lack it, or refuse to list it."""
    try:
        by_index = _by_index(project, version, indexes)
    except BuildError:
        return None  # uv may have credentials that we lack
    for known in by_index.values():
        alike = (release for release in known.values() if _matches(release.version, version))
        if release := known.get(version) or next(alike, None):
            return release
    return None


def _matches(release: Version, pin: Version) -> bool:
    """1.0 also matches 1.0+cpu, but 1.0+cpu matches nothing else."""
    return release == pin or (bool(release.local) and Version(release.public) == pin)


def fresh(project: str) -> list[File]:
    """A project's files on the default index, asked for now."""
    return _fetch(project, USUAL.addresses()[-1], USUAL)


def require_no_stall(indexes: Indexes) -> None:
    """uv waits minutes for an index that stalls, since a large download may need that long."""
    import requests

    for address in indexes.addresses():
        url = address.location
        if is_offline() or not url.startswith("http") or _is_recent(_answered.get(address)):
            continue
        try:
            requests.head(f"{url.rstrip('/')}/pip/", timeout=STALL_SECONDS)
        except requests.ReadTimeout:
            raise IndexDown(
                f"The package index gave no answer in {STALL_SECONDS} s. {CHECK_NETWORK}"
            ) from None
        except OSError:
            pass  # uv will say so at once, if it needs the index at all
        _answered[address] = time.monotonic()


def _is_recent(moment: float | None) -> bool:
    return moment is not None and time.monotonic() - moment < ANSWER_LASTS_SECONDS


def later_index_with(project: str, version: Version, indexes: Indexes = USUAL) -> Address | None:
    """Where a release is, if uv would stop at an earlier index that has only others."""
    if len(indexes.addresses()) <= 1 or "UV_INDEX_STRATEGY" in os.environ or indexes.are_merged():
        return None
    with suppress(BuildError):
        if _later_index(
            _by_index(project, version, indexes), version
        ):  # or the first has it by now
            return _later_index(_by_index(project, version, indexes, is_fresh=True), version)
    return None


def _later_index(by_index: dict[Address, Listing], version: Version) -> Address | None:
    holder = next((one for one, known in by_index.items() if _holds(known, version)), None)
    first = next((one for one in by_index if one != LINKS), None)
    return None if holder in (LINKS, first) else holder


def _holds(known: Iterable[Version], version: Version | None) -> bool:
    return version is not None and any(_matches(other, version) for other in known)


def _by_index(
    project: str, wanted: Version | None, indexes: Indexes, is_fresh: bool = False
) -> dict[Address, Listing]:
    """The places that have a project: the folders of links, and then each index in turn.

    A stored listing serves only if it holds `wanted`: it cannot show that a release is absent.
    """
    project, addresses = canonicalize_name(project), indexes.addresses()
    linked = _group(_local_files(project, indexes.link_folders()))
    stored = cache_folder() / "index" / f"{project}-{digest(indexes.identity())}.json"
    known: list[Listing] = []
    with suppress(OSError, ValueError, TypeError):
        known = _read(stored, stored.stat().st_mtime_ns)
    if is_fresh or not any(_holds(listing, wanted) for listing in [*known, linked]):
        fetched = _fetch_in_turn(project, wanted, indexes)
        write_whole(stored, json.dumps([list(map(astuple, files)) for files in fetched]))
        known = list(map(_group, fetched))
    by_index = {LINKS: linked}
    for address, listing in zip_longest(addresses, known):
        by_index.setdefault(address, listing or _on_disk(project, address))
    return {address: listing for address, listing in by_index.items() if listing}


def _fetch_in_turn(project: str, wanted: Version | None, indexes: Indexes) -> list[list[File]]:
    """No later index is asked for a private name without need."""
    fetched = []
    for address in indexes.addresses():
        fetched.append(_fetch(project, address, indexes))
        listing = _group(fetched[-1]) or _on_disk(project, address)
        if listing and (not wanted or _holds(listing, wanted)) and not indexes.are_merged():
            break
    return fetched


def _on_disk(project: str, address: Address) -> Listing:
    return _group(_local_files(project, [f"{address.url}/{project}"] if address.url else []))


@lru_cache(maxsize=LISTINGS_KEPT)
def _read(stored: Path, modified: int) -> list[Listing]:
    """A search asks for the same thousands of files at each of its steps."""
    return [_group([File(*row) for row in rows]) for rows in json.loads(stored.read_text())]


def _merged(listings: list[Listing]) -> Listing:
    filled = list(filter(None, listings))
    if len(filled) == 1:
        return filled[0]
    return _group([file for one in filled for release in one.values() for file in release.files])


def client_for(address: Address) -> "pypi_simple.PyPISimple":
    import pypi_simple
    from requests.adapters import HTTPAdapter, Retry

    url = address.location
    client = pypi_simple.PyPISimple(url, address.credentials)
    client.s.verify = os.environ.get("SSL_CERT_FILE") or True  # uv reads these two as well
    client.s.cert = os.environ.get("SSL_CLIENT_CERT")
    busy = (429, 500, 502, 503, 504)
    retry = Retry(3, connect=1, read=1, other=0, backoff_factor=0.3, status_forcelist=busy)
    client.s.mount(url, HTTPAdapter(max_retries=retry))
    return client


def _fetch(project: str, address: Address, indexes: Indexes) -> list[File]:
    import pypi_simple

    if not address.location.startswith("http"):
        return []
    if is_offline():
        raise IndexDown(f"Cannot look up {project}, since UV_OFFLINE is set. Unset it.")
    failed_at, cause = _outages.get(address, (None, ""))
    if _is_recent(failed_at):  # or the time-outs of many lookups would add up
        raise _outage(project, cause)
    needs_no_login = address.is_public or address.credentials or "@" in address.url
    login = {} if needs_no_login else uv.stored_login(address.url)
    try:
        with client_for(address) as client:
            page = client.get_project_page(project, timeout=PAGE_TIMEOUT, headers=login)
    except pypi_simple.NoSuchProjectError:
        return []
    except (OSError, ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 403 and address != indexes.addresses()[-1] and _lets_us_in(address):
            return []  # how some hosts of nightly builds say that they lack a project
        if refusal := _refusal(error, status):
            raise BuildError(f"Cannot look up {project}: {refusal}") from None
        cause = _cause_of_outage(error)
        if address not in USUAL.addresses():
            cause = f"that your files name {cause}"
        _outages[address] = time.monotonic(), cause
        raise _outage(project, cause) from None
    _answered[address] = time.monotonic()
    return [
        File(
            file.filename,
            file.upload_time.isoformat() if file.upload_time else None,
            file.requires_python,
            file.is_yanked,
        )
        for file in page.packages
    ]


def _lets_us_in(address: Address) -> bool:
    """One that forbids its front page too may well have the project."""
    with suppress(OSError), client_for(address) as client:
        return client.s.head(client.endpoint, timeout=PAGE_TIMEOUT, allow_redirects=True).ok
    return False


def _outage(project: str, cause: str) -> IndexDown:
    return IndexDown(f"Cannot look up {project}: the package index {cause}. {CHECK_NETWORK}")


def _cause_of_outage(error: Exception) -> str:
    if status := re.search(r"too many (\d{3}) error", str(error)):
        return f"is down (it answers {status[1]})"
    return "gives no answer" if "timed out" in str(error) else "cannot be reached"


def _refusal(error: Exception, status: int | None) -> str | None:
    """What is wrong with an index that is up, and that uv may still be able to read."""
    if status in (401, 403):
        return (
            f"the package index answered {status}. Give it credentials in its address, in "
            "~/.netrc or in UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD, or run `uv auth"
            " login`."
        )
    if "certificate" in str(error).lower():
        return (
            "the package index's certificate is not trusted. Set SSL_CERT_FILE to a bundle that"
            " holds its authority."
        )
    if isinstance(error, ValueError) or (status and status < 500):
        return f"the package index gave no listing ({status or 'bad page'}). Check its address."
    return None


def _local_files(project: str, folders: list[str]) -> list[File]:
    paths = [path for folder in folders for path in Path(plain(folder)).glob("*")]
    matching = [path for path in paths if canonicalize_name(path.name.split("-")[0]) == project]
    return [File(path.name, None, None) for path in matching]


def _group(files: list[File]) -> Listing:
    by_version: dict[Version, list[File]] = {}
    for file in files:
        if version := _version_in(file.name):
            by_version.setdefault(version, []).append(file)
    return {version: Release(version, tuple(by_version[version])) for version in sorted(by_version)}


@cache
def _version_in(name: str) -> Version | None:
    parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
    try:
        return parse(name)[1]
    except ValueError:  # eggs, installers and versions from before PEP 440
        return None


@cache
def _tags_in(wheel: str) -> frozenset[Tag]:
    *_, tags = parse_wheel_filename(wheel)
    return tags


@cache
def _supported_tags(python: str) -> frozenset[Tag]:
    """Of the wheels that the usual build of a Python installs on this platform."""
    minor = int(python.split(".")[1])
    interpreter = f"cp3{minor}"
    abi = f"{interpreter}m" if minor < 8 else interpreter  # 3.8 dropped the suffix
    return frozenset([*cpython_tags((3, minor), [abi]), *compatible_tags((3, minor), interpreter)])
