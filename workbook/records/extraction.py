"""A record: what one point found, read out of its executed notebook. See docs/records.md."""

from collections.abc import Iterator

from workbook.errors import InputError, WorkbookError
from workbook.files import digest
from workbook.records import ipynb
from workbook.records.ipynb import Json, Notebook
from workbook.records.model import (
    FORMAT,
    KEY,
    CellEntry,
    Ending,
    FailedCell,
    Unfinished,
    jsonable,
    skipped_claim,
)


def check_format(found: object, where: object) -> None:
    if found != FORMAT:
        raise InputError(
            f"{where} has format {found}, and this workbook reads format {FORMAT}. "
            "Upgrade workbook to open it."
        )


def entries(notebook: Notebook, where: object = "The notebook") -> Iterator[tuple[Json, Json]]:
    """Each output that carries evidence, with that evidence, in the order that the cells ran."""
    found = []
    for cell in sorted(notebook["cells"], key=lambda cell: cell.get("execution_count") or 0):
        for output in cell.get("outputs", []):
            if entry := output.get("metadata", {}).get(KEY):
                check_format(entry.get("format"), where)
                found.append((output, entry))
    # Execution counts start again with the kernel, so they only order what has no time.
    yield from sorted(found, key=lambda pair: pair[1].get("stamp", {}).get("time", 0))


def from_notebook(notebook: Notebook, name: str) -> object:
    """Works on any executed notebook: the runner's, stock papermill's or JupyterLab's.

    Anyone may have edited it, so the archive validates the result.
    """
    facts = notebook["metadata"].get(KEY, {"format": FORMAT})
    check_format(facts.get("format"), f"The notebook {name}")
    found: dict[str, list[Json]] = {}
    for _, entry in entries(notebook, f"The notebook {name}"):
        kept = {
            key: value for key, value in entry.items() if key not in ("format", "kind", "stamp")
        }
        found.setdefault(entry["kind"], []).append(kept)

    title, introduction = ipynb.heading(notebook)
    defaults = ipynb.parameter_defaults(notebook)
    injected = notebook["metadata"].get("papermill", {}).get("parameters", {})
    usage = found.get("usage", [])
    record = {
        "format": FORMAT,
        "investigation": name,
        "title": title,
        "introduction": introduction,
        "parameters": defaults | injected,
        "defaults": defaults,
        "source": ipynb.source_digest(notebook),
        "machine": usage[-1]["machine"] if usage else None,
        **ending(notebook),
        **facts,
        "subjects": _subjects([facts, *usage]),
        "claims": _latest(found.get("claim", []), notebook),
        "measurements": found.get("measurement", []),
        "notes": found.get("note", []),
        "fingerprints": {one["name"]: one["digest"] for one in found.get("fingerprint", [])},
        "reproduction": found["reproduction"][-1] if "reproduction" in found else None,
        "summary": found["summary"][-1] if "summary" in found else None,
        "attachments": list({one["path"]: one for one in found.get("attachment", [])}.values()),
        "pools": {
            k: v for one in found.get("fingerprint", []) for k, v in one.get("pools", {}).items()
        },
    }
    record["unfinished"] = _unfinished(notebook, [claim["id"] for claim in record["claims"]])
    if record["status"] == "skipped":
        made = {claim["id"] for claim in record["claims"]}
        declared = ipynb.declared_claims(notebook).items()
        record["claims"] += [
            skipped_claim(id, texts["statement"], texts["basis"], texts["role"], record["reason"])
            for id, texts in declared
            if id not in made
        ]
    # Where a notebook makes no claims, its outputs are all the evidence there is.
    record["cells"] = [] if record["claims"] and not facts.get("kernel") else _cells(notebook)
    return jsonable(record)


def _latest(claims: list[Json], notebook: Notebook) -> list[Json]:
    """The last run of each claim, in the order in which the notebook first has them."""
    latest = {claim["id"]: claim for claim in claims}
    made = (entry for cell in notebook["cells"] for entry in _entries_of(cell))
    return [latest[id] for id in dict.fromkeys(x["id"] for x in made if x.get("kind") == "claim")]


def _entries_of(cell: Json) -> list[Json]:
    return [output.get("metadata", {}).get(KEY, {}) for output in cell.get("outputs", [])]


def _never_ran(cell: Json) -> bool:
    excused = not cell["source"].strip() or "skip-execution" in ipynb.tags(cell)
    return cell.get("execution_count") is None and not (excused or cell.get("outputs"))


def _unfinished(notebook: Notebook, made: list[str]) -> Unfinished:
    cells, main = ipynb.code_cells(notebook), None
    errors = [[one["ename"] for one in cell.get("outputs", []) if "ename" in one] for cell in cells]
    for cell, raised in zip(cells, errors, strict=True):
        if any(x.get("role") == "symptom" and x["verdict"] != "skipped" for x in _entries_of(cell)):
            break
        declared = ipynb.declared_claims({"cells": [cell]}) if raised or _never_ran(cell) else {}
        symptoms = (x for id, x in declared.items() if x["role"] == "symptom" and id not in made)
        if main := next((one["statement"] for one in symptoms), None):
            break
    return {
        "cells": [number for number, cell in enumerate(cells, 1) if _never_ran(cell)],
        "main": main,
        "interrupted": _by_hand(notebook) and any("KeyboardInterrupt" in one for one in errors),
    }


def _by_hand(notebook: Notebook) -> bool:
    return "papermill" not in notebook["metadata"]


def ending(notebook: Notebook) -> Ending:
    """How the run ended, going by the outputs: papermill can mark unrun cells as completed."""
    cells = ipynb.code_cells(notebook)
    # Someone working by hand may leave a cell out, and the claims that they made still stand.
    selective = _by_hand(notebook) and any(
        entry.get("kind") == "claim" for cell in cells for entry in _entries_of(cell)
    )
    for number, cell in enumerate(cells, 1):
        failure: FailedCell = {"cell": number, "source": cell["source"], "output": ""}
        for output in cell.get("outputs", []):
            if (entry := output.get("metadata", {}).get(KEY, {})).get("kind") == "skip":
                return {"status": "skipped", "reason": entry["reason"], "failure": None}
            if output["output_type"] == "error" and "raises-exception" not in ipynb.tags(cell):
                printed = "".join(one.get("text", "") for one in cell["outputs"])[-2000:]
                failure["output"] = (printed + "\n".join(output["traceback"]))[-12_000:]
                return {"status": "error", "reason": _reason(output), "failure": failure}
        if _never_ran(cell) and not selective:
            reason = f"the notebook was not run to its end: code cell {number} never ran"
            return {"status": "error", "reason": reason, "failure": failure}
    return {"status": "ok", "reason": None, "failure": None}


def _reason(error: Json) -> str:
    name, message = error["ename"], " ".join(error["evalue"].split("\n\n")[0].split())[:1500]
    if name == "KeyboardInterrupt":
        return "the notebook was interrupted"
    if name == "SystemExit":
        return f"the notebook called sys.exit({message}), with exit status {message or 0}"
    kinds = [WorkbookError]
    for kind in kinds:
        kinds += kind.__subclasses__()
    ours = name in (kind.__name__ for kind in kinds)
    return message if ours else f"{name}: {message}".rstrip(": ")


def _subjects(holders: list[Json]) -> Json:
    merged: Json = {}
    for holder in holders:
        for identity, subject in holder.get("subjects", {}).items():
            before = merged.get(identity, {})
            merged[identity] = subject | {"facts": before.get("facts", {}) | subject["facts"]}
            for key in ("libraries", "workloads"):
                merged[identity][key] = sorted({*before.get(key, []), *subject[key]})
    return merged


def _cells(notebook: Notebook) -> list[CellEntry]:
    found: list[CellEntry] = []
    for number, cell in enumerate(ipynb.code_cells(notebook), 1):
        if cell.get("execution_count") is not None:
            text = "".join(map(_shown, cell["outputs"])).rstrip()
            pages = [output.get("data", {}).get("text/markdown") for output in cell["outputs"]]
            content = digest([text, *filter(None, pages)])
            found.append(
                {
                    "cell": number,
                    "source": cell["source"][:400],
                    "text": text[:1500],
                    "digest": content,
                }
            )
    return found


def _shown(output: Json) -> str:
    if output["output_type"] == "stream":
        return str(output["text"]) if output["name"] == "stdout" else ""  # warnings hold paths
    if output["output_type"] == "error":
        return f"{output['ename']}: {output['evalue']}\n"
    if picture := output["data"].get("image/png"):
        return f"[picture {digest(picture)[:6]}]\n"
    return f"{output['data']['text/plain']}\n" if "text/plain" in output["data"] else ""
