"""An installed package as a wheel again, for one that came from a folder and is on no index."""

import csv
import io
import os
import re
import secrets
import zipfile
from pathlib import Path

from workbook.files import cache_folder, digest, file_digest

FOLDER_PREFIX = "installed-"
# The installer writes these itself, and they differ between two installs of one package.
INSTALLERS_OWN = re.compile(
    r"\.pyc$|\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)$"
)


def wheel_of(dist_info: Path) -> Path:
    """It has the very files that the user has. An editable install's point at its folder."""
    packages = dist_info.parent
    rows = csv.reader((dist_info / "RECORD").read_text(errors="replace").splitlines())
    names = sorted(
        name
        for name, *_ in filter(None, rows)
        if not name.startswith(("..", "/")) and not INSTALLERS_OWN.search(name)
    )
    names = [name for name in names if (packages / name).is_file()]
    key = digest([[name, file_digest(packages / name)] for name in names])
    tag = re.search(r"(?m)^Tag: (\S+)", (dist_info / "WHEEL").read_text())
    file_name = f"{dist_info.stem}-{tag[1] if tag else 'py3-none-any'}.whl"
    wheel = cache_folder() / "wheels" / f"{FOLDER_PREFIX}{key}" / file_name
    if not wheel.exists():
        _write(wheel, dist_info, names)
    return wheel


def is_repacked(wheel: Path) -> bool:
    return wheel.parent.name.startswith(FOLDER_PREFIX)


def _write(wheel: Path, dist_info: Path, names: list[str]) -> None:
    """File by file, since a package can hold gigabytes."""
    record, listing = f"{dist_info.name}/RECORD", io.StringIO()
    csv.writer(listing).writerows([name, "", ""] for name in [*names, record])
    wheel.parent.mkdir(parents=True, exist_ok=True)
    partial = wheel.with_name(f".{secrets.token_hex(6)}.partial")
    with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
        for name in names:
            archive.write(dist_info.parent / name, name)
        archive.writestr(record, listing.getvalue())
    os.replace(partial, wheel)
