"""From the places that the user's files name, to what the indexes in use must not supply."""

import os
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from workbook.credentials import ADDRESS, LOGIN, hidden_in_variable
from workbook.environments import indexes, listings
from workbook.environments.indexes import Address, plain
from workbook.environments.spec import (
    EVERY_PACKAGE,
    Limits,
    Reserved,
    applies,
    exact_version,
    may_apply,
    package_of,
)
from workbook.errors import BuildError
from workbook.triage.lists.freeze import UNNAMED, Kind, Origin

FIXES = {
    "index": "to use it, set UV_INDEX",
    "default index": "to use it, set UV_DEFAULT_INDEX",
    "links": "to use it, set UV_FIND_LINKS",
    "no index": "to do without, set no-index in your own uv.toml",
}


def of_index(need: str, file: Path, url: str, kind: Kind = "index") -> Origin:
    url = os.path.expandvars(url)
    return Origin(need, file, url if "://" in url else str(file.parent / url), kind)


def of_direct(requirements: Sequence[str], file: Path) -> list[Origin]:
    origins = []
    for need in map(Requirement, requirements):
        if need.url:
            name = f"{need.name} ; {need.marker}" if need.marker else need.name
            origins.append(Origin(name, file, need.url, "address"))
    return origins


def find(package: str, origins: Sequence[Origin], python: str) -> Origin | None:
    named = (one for one in origins if one.need not in (EVERY_PACKAGE, UNNAMED))
    own = (one for one in named if package_of(one.need) == package and applies(one.need, python))
    return next(own, None)


def limits_of(origins: Sequence[Origin]) -> Limits:
    reserved, on_first_index = [], []
    for origin in origins:
        if origin.need in (EVERY_PACKAGE, UNNAMED):
            if not is_in_use(origin):
                reserved.append(Reserved(EVERY_PACKAGE, refusal(origin)))
        elif may_apply(origin.need) and not _is_public(origin):
            package = package_of(origin.need)
            if is_in_use(origin) and _supplies_it(origin):
                on_first_index.append(package)
            else:
                is_remote = origin.kind == "address" and not origin.place.startswith("file:")
                address = origin.place if is_remote else ""
                reserved.append(Reserved(package, refusal(origin), address))
    return Limits(reserved=tuple(reserved), on_first_index=tuple(on_first_index))


def is_in_use(origin: Origin) -> bool:
    if origin.kind == "no index":
        return indexes.are_off()
    if origin.kind == "links":
        return plain(origin.place) in map(plain, indexes.link_folders())
    used = [plain(address.location) for address in indexes.addresses()]
    if origin.kind == "default index":  # or the default one would supply what that lacks
        used = used[-1:]
    return origin.kind in FIXES and (_is_public(origin) or plain(origin.place) in used)


def _is_public(origin: Origin) -> bool:
    """The default index then stands for it, as a mirror does."""
    return plain(origin.place) == plain(Address("").location)


def _supplies_it(origin: Origin) -> bool:
    """Whether uv would take the package from that index, and from no other that is in use."""
    used = [plain(address.location) for address in indexes.addresses()]
    if len(used) == 1 or origin.kind == "links":
        return True
    try:
        places = listings.places_of(package_of(origin.need), exact_version(origin.need))
    except BuildError:  # uv has credentials that we lack, or else it stops there too
        return used[0] == plain(origin.place)
    return all(plain(place.location) == plain(origin.place) for place in places)


def refusal(origin: Origin) -> str:
    file, place = origin.file, _shown(origin.place)
    if origin.kind == "no index":
        return f"{file} forbids every index, but one is in use: {FIXES[origin.kind]}."
    if origin.need == UNNAMED:
        return (
            f"{file} has the line `{place}`, which cannot be followed and names no package, so an"
            " index might supply someone else's in its place. Write it as NAME @ ADDRESS, or"
            " remove it."
        )
    what = "packages" if origin.need == EVERY_PACKAGE else package_of(origin.need)
    if origin.kind not in FIXES:
        return (
            f"{file} takes {what} from elsewhere than an index ({place}), and an index's {what} may"
            f" be someone else's project. Give its folder, its wheel or `{what} @ ADDRESS` with"
            " --with or as part of a side. If the index's is the one you mean, say so in that file."
        )
    if is_in_use(origin):
        return (
            f"{file} takes {what} from the index {place}, but another index would supply it. Put"
            " that one first in UV_INDEX, and check its credentials."
        )
    return (
        f"{file} takes {what} from {place}, which is not in use as it says, and the same name on"
        f" another index may be someone else's project: {FIXES[origin.kind]} to that address."
    )


def _shown(place: str) -> str:
    """An index keeps its host, by which the user knows it. Its path may hold a token."""
    scheme, _, rest = LOGIN.sub("", place).partition("://")
    if "http" in scheme and rest:
        return f"{scheme}://{rest.split('/')[0].split('?')[0]}/…"
    return hidden_in_variable("", place).replace(ADDRESS, "")
