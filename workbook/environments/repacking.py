"""An installed package as a wheel again, for one that came from a folder and is on no index."""

import csv
import io
import re
import zipfile
from pathlib import Path

from workbook.files import cache_folder, digest, write_whole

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
    contents = {
        name: (packages / name).read_bytes() for name in names if (packages / name).is_file()
    }
    key = digest([[name, digest(content)] for name, content in contents.items()])
    tag = re.search(r"(?m)^Tag: (\S+)", (dist_info / "WHEEL").read_text())
    file_name = f"{dist_info.stem}-{tag[1] if tag else 'py3-none-any'}.whl"
    wheel = cache_folder() / "wheels" / f"{FOLDER_PREFIX}{key}" / file_name
    if not wheel.exists():
        write_whole(wheel, _zipped(contents, record=f"{dist_info.name}/RECORD"))
    return wheel


def is_repacked(wheel: Path) -> bool:
    return wheel.parent.name.startswith(FOLDER_PREFIX)


def _zipped(contents: dict[str, bytes], record: str) -> bytes:
    listing, packed = io.StringIO(), io.BytesIO()
    csv.writer(listing).writerows([name, "", ""] for name in [*contents, record])
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
        archive.writestr(record, listing.getvalue())
    return packed.getvalue()
