"""The finished points of some runs as one file, for another machine to merge with its own."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from workbook.errors import InputError
from workbook.host import reaper
from workbook.records import archive, ipynb, owned, privacy
from workbook.records.ipynb import Notebook
from workbook.records.model import KEY

NAME = "records.zip"


def write(sources: Sequence[Path], out: Path) -> tuple[Path, int]:
    """Returns the file, and how many points it holds. Unzipped, it is an output folder."""
    folders = [folder.resolve() for source in sources for folder in archive.investigations(source)]
    if len({folder.name for folder in folders}) < len(folders):
        raise InputError("--zip takes one run of each investigation. Give one folder at a time.")
    with reaper.scratch() as scratch:
        count = sum(_copy_finished(folder, scratch / "run" / folder.name) for folder in folders)
        if not count:
            raise InputError(
                "No point ran to its end, so there is nothing to zip."
                " Give a folder in which `workbook run` has finished one."
            )
        zipped = Path(shutil.make_archive(str(scratch / "run"), "zip", scratch / "run"))
        with owned.locked(out):
            owned.replace(out, {out / NAME: zipped.read_bytes()})
    return out / NAME, count


def _copy_finished(folder: Path, target: Path) -> int:
    plan, count = archive.read_plan(folder), 0
    for planned in plan["points"]:
        stored = archive.intact(folder, Path(planned["id"]).name)
        if not stored or stored.record["status"] != "ok":
            continue
        notebook = _without_paths(archive.open_executed(stored.notebook))
        copy = archive.save(target, stored.notebook.stem, notebook)
        if planned.get("outdated", "") == stored.record.get("notebook_digest"):
            planned["outdated"] = copy.record.get("notebook_digest") or ""
        count += 1
    if count:
        archive.save_plan(target, privacy.scrub(plan, paths=privacy.whole_paths(dict(plan))))
    return count


def _without_paths(notebook: Notebook) -> Notebook:
    """Nor the lists of files that it read, which are of use only on this machine."""
    notebook["metadata"][KEY].pop("depends", None)
    for entry in ipynb.entries(*notebook["cells"]):
        if entry.get("kind") == "usage":
            entry["files"] = []
        entry.get("stamp", {}).pop("files", None)
    notebook = privacy.scrub_notebook(notebook, paths=privacy.whole_paths(notebook))
    notebook["metadata"][KEY]["outputs_digest"] = ipynb.outputs_digest(notebook)
    return notebook
