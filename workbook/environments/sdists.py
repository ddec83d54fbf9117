"""Reading a file out of a release's source distribution."""

import os
import secrets
import tarfile
from pathlib import Path

from packaging.version import Version

from workbook import progress
from workbook.environments import listings
from workbook.environments.indexes import USUAL
from workbook.environments.spec import checked_requirement, exact_version, package_of
from workbook.errors import BuildError, InputError
from workbook.files import cache_folder


def source_file(release: str, path: str) -> str:
    """The text of one file in the sdist of a release, such as "numexpr==2.8.4"."""
    package, version = package_of(checked_requirement(release)), exact_version(release)
    if version is None:
        raise InputError(f"Name one release, as in {package}==1.2.3.")
    archive = cache_folder() / "index" / f"{package}-{version}.tar.gz"
    if not archive.exists():
        with progress.step(f"Downloading the source of {package} {version}", off_clock=True):
            _download(package, version, archive)
    with tarfile.open(archive) as files:
        for member in files:
            if member.name.partition("/")[2] == path:  # below the archive's one top folder
                file = files.extractfile(member)
                if file:
                    return file.read().decode()
    raise InputError(f"The source of {release} has no {path}. Give its path from the top folder.")


def _download(package: str, version: Version, archive: Path) -> None:
    partial = archive.with_name(f".{secrets.token_hex(6)}.partial")
    places = [one for one in listings.places_of(package, version) if one != listings.LINKS]
    index = listings.later_index_with(package, version) or [*places, USUAL.addresses()[-1]][0]
    try:
        with listings.client_for(index) as client:
            for file in client.get_project_page(package, timeout=listings.PAGE_TIMEOUT).packages:
                if file.filename.endswith(f"-{version}.tar.gz"):
                    client.download_package(file, partial, verify=bool(file.digests), timeout=60)
                    os.replace(partial, archive)
                    return
    except Exception as error:  # the client's own errors share no base
        raise BuildError(
            f"Cannot download the source of {package} {version} ({type(error).__name__}). Check "
            "its name and the network."
        ) from None
    raise InputError(f"The index has no .tar.gz of {package} {version}. Choose another release.")
