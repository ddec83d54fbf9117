"""A record: what one point found, read out of its executed notebook. See docs/records.md."""

from collections import defaultdict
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

# The most characters that a record keeps of each.
MAX_FAILURE_OUTPUT, MAX_FAILURE_PRINTS, MAX_REASON = 12_000, 2000, 1500
MAX_CELL_SOURCE, MAX_CELL_TEXT = 400, 1500


def check_format(found: object, where: object) -> None:
    if found != FORMAT:
        raise InputError(
            f"{where} has format {found}, and this workbook reads format {FORMAT}. "
            "Upgrade workbook to open it."
        )


def entries(notebook: Notebook, where: object = "The notebook") -> Iterator[tuple[Json, Json]]:
    """Each output that carries evidence, with that evidence, in the order that the cells ran."""
    outputs = []
    for cell in sorted(notebook["cells"], key=lambda cell: cell.get("execution_count") or 0):
        for output in cell.get("outputs", []):
            if entry := _entry_of(output):
                check_format(entry.get("format"), where)
                outputs.append(output)
    # Execution counts start again with the kernel, so they only order what has no time.
    outputs.sort(key=lambda output: _entry_of(output).get("stamp", {}).get("time", 0))
    for output in outputs:
        yield output, _entry_of(output)


def from_notebook(notebook: Notebook, name: str) -> object:
    """Works on any executed notebook: the runner's, stock papermill's or JupyterLab's.

    Anyone may have edited it, so the archive validates the result.
    """
    facts = notebook["metadata"].get(KEY, {"format": FORMAT})
    check_format(facts.get("format"), f"The notebook {name}")
    by_kind = _entries_by_kind(notebook, f"The notebook {name}")
    title, introduction = ipynb.heading(notebook)
    defaults = ipynb.parameter_defaults(notebook)
    injected = notebook["metadata"].get("papermill", {}).get("parameters", {})
    usage, fingerprints = by_kind["usage"], by_kind["fingerprint"]
    claims = _latest(by_kind["claim"], notebook)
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
        "claims": claims,
        "measurements": by_kind["measurement"],
        "notes": by_kind["note"],
        "fingerprints": {entry["name"]: entry["digest"] for entry in fingerprints},
        "reproduction": by_kind["reproduction"][-1] if by_kind["reproduction"] else None,
        "summary": _summary(by_kind, claims),
        "attachments": list({file["path"]: file for file in by_kind["attachment"]}.values()),
        "pools": {
            pool: size for entry in fingerprints for pool, size in entry.get("pools", {}).items()
        },
    }
    made = [claim["id"] for claim in record["claims"]]
    record["unfinished"] = _unfinished(notebook, made)
    if record["status"] == "skipped":
        record["claims"] += [
            skipped_claim(id, texts["statement"], texts["basis"], texts["role"], record["reason"])
            for id, texts in ipynb.declared_claims(notebook).items()
            if id not in made
        ]
    # Where a notebook makes no claims, its outputs are all the evidence there is.
    needs_cells = not record["claims"] or facts.get("kernel")
    record["cells"] = _cells(notebook) if needs_cells else []
    return jsonable(record)


def _entries_by_kind(notebook: Notebook, where: str) -> defaultdict[str, list[Json]]:
    by_kind = defaultdict(list)
    for _, entry in entries(notebook, where):
        content = {key: entry[key] for key in entry if key not in ("format", "kind", "stamp")}
        by_kind[entry["kind"]].append(content)
    return by_kind


def _summary(by_kind: defaultdict[str, list[Json]], claims: list[Json]) -> Json | None:
    """The notebook's own, or else that of the last whole answer which bears on its main claim."""
    if by_kind["summary"]:
        return by_kind["summary"][-1]
    main = [claim for claim in claims if claim["role"] == "symptom"][:1]
    offers = [(claim.get("summary"), claim) for claim in main]
    for result in by_kind["measurement"]:
        bears_on_it = main and main[0]["evidence"] and main[0]["sentence"] in result["sentence"]
        if bears_on_it or not claims:
            offers.append((result.get("shown", {}).get("summary"), result))
    for summary, entry in reversed(offers):
        if summary:
            return dict(summary, stale=entry["stale"]) if "stale" in entry else dict(summary)
    return None


def _latest(claims: list[Json], notebook: Notebook) -> list[Json]:
    """The last run of each claim, in the order in which the notebook first has them."""
    latest = {claim["id"]: claim for claim in claims}
    made = (entry for cell in notebook["cells"] for entry in _entries_of(cell))
    ids = dict.fromkeys(entry["id"] for entry in made if entry.get("kind") == "claim")
    return [latest[id] for id in ids]


def _entry_of(output: Json) -> Json:
    entry: Json = output.get("metadata", {}).get(KEY, {})
    return entry


def _entries_of(cell: Json) -> list[Json]:
    return [_entry_of(output) for output in cell.get("outputs", [])]


def _never_ran(cell: Json) -> bool:
    excused = not cell["source"].strip() or "skip-execution" in ipynb.tags(cell)
    return cell.get("execution_count") is None and not (excused or cell.get("outputs"))


def _errors_raised(cell: Json) -> list[str]:
    return [output["ename"] for output in cell.get("outputs", []) if "ename" in output]


def _unfinished(notebook: Notebook, made: list[str]) -> Unfinished:
    cells = ipynb.code_cells(notebook)
    interrupted = any("KeyboardInterrupt" in _errors_raised(cell) for cell in cells)
    return {
        "cells": [number for number, cell in enumerate(cells, 1) if _never_ran(cell)],
        "main": _unmade_main_claim(cells, made),
        "interrupted": _by_hand(notebook) and interrupted,
    }


def _unmade_main_claim(cells: list[Json], made: list[str]) -> str | None:
    """The statement of the first symptom, if its cell failed or never ran."""
    statement = None
    for cell in cells:
        if statement or any(map(_is_tested_symptom, _entries_of(cell))):
            break
        statement = _unmade_symptom(cell, made)
    return statement


def _is_tested_symptom(entry: Json) -> bool:
    return entry.get("role") == "symptom" and entry["verdict"] != "skipped"


def _unmade_symptom(cell: Json, made: list[str]) -> str | None:
    if _errors_raised(cell) or _never_ran(cell):
        for id, claim in ipynb.declared_claims({"cells": [cell]}).items():
            if claim["role"] == "symptom" and id not in made:
                return str(claim["statement"])
    return None


def _by_hand(notebook: Notebook) -> bool:
    return "papermill" not in notebook["metadata"]


def ending(notebook: Notebook) -> Ending:
    """How the run ended, going by the outputs: papermill can mark unrun cells as completed."""
    cells = ipynb.code_cells(notebook)
    # Someone working by hand may leave a cell out, and the claims that they made still stand.
    may_omit_cells = _by_hand(notebook) and any(
        entry.get("kind") == "claim" for cell in cells for entry in _entries_of(cell)
    )
    for number, cell in enumerate(cells, 1):
        failure: FailedCell = {"cell": number, "source": cell["source"], "output": ""}
        for output in cell.get("outputs", []):
            entry = _entry_of(output)
            if entry.get("kind") == "skip":
                return {"status": "skipped", "reason": entry["reason"], "failure": None}
            if output["output_type"] == "error" and "raises-exception" not in ipynb.tags(cell):
                printed = "".join(part.get("text", "") for part in cell["outputs"])
                text = printed[-MAX_FAILURE_PRINTS:] + "\n".join(output["traceback"])
                failure["output"] = text[-MAX_FAILURE_OUTPUT:]
                return {"status": "error", "reason": _reason(output), "failure": failure}
        if _never_ran(cell) and not may_omit_cells:
            reason = f"the notebook was not run to its end: code cell {number} never ran"
            return {"status": "error", "reason": reason, "failure": failure}
    return {"status": "ok", "reason": None, "failure": None}


def _reason(error: Json) -> str:
    name = error["ename"]
    first_paragraph = error["evalue"].split("\n\n")[0]
    message = " ".join(first_paragraph.split())[:MAX_REASON]
    if name == "KeyboardInterrupt":
        return "the notebook was interrupted"
    if name == "SystemExit":
        return f"the notebook called sys.exit({message}), with exit status {message or 0}"
    if name in _class_names(WorkbookError):  # our own messages need no name before them
        return message
    return f"{name}: {message}".rstrip(": ")


def _class_names(base: type[Exception]) -> Iterator[str]:
    """The names of a class and of all that derive from it."""
    yield base.__name__
    for subclass in base.__subclasses__():
        yield from _class_names(subclass)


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
    cells = []
    for number, cell in enumerate(ipynb.code_cells(notebook), 1):
        if cell.get("execution_count") is None:
            continue
        text = "".join(map(_shown, cell["outputs"])).rstrip()
        markdown = [output.get("data", {}).get("text/markdown") for output in cell["outputs"]]
        cells.append(
            CellEntry(
                cell=number,
                source=cell["source"][:MAX_CELL_SOURCE],
                text=text[:MAX_CELL_TEXT],
                digest=digest([text, *filter(None, markdown)]),
            )
        )
    return cells


def _shown(output: Json) -> str:
    if output["output_type"] == "stream":
        return str(output["text"]) if output["name"] == "stdout" else ""  # warnings hold paths
    if output["output_type"] == "error":
        return f"{output['ename']}: {output['evalue']}\n"
    if picture := output["data"].get("image/png"):
        return f"[picture {digest(picture)[:6]}]\n"
    return f"{output['data']['text/plain']}\n" if "text/plain" in output["data"] else ""
