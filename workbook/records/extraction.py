"""A record: what one point found, read out of its executed notebook. See docs/records.md."""

from collections import defaultdict
from collections.abc import Container, Iterator

from workbook.errors import WorkbookError
from workbook.files import digest
from workbook.records import ipynb
from workbook.records.ipynb import Json, Notebook, entry_of
from workbook.records.model import FORMAT, KEY, Ending, FailedCell, jsonable, skipped_claim

# The most characters that a record keeps of each.
MAX_FAILURE_OUTPUT, MAX_FAILURE_PRINTS, MAX_REASON = 12_000, 2000, 1500
MAX_CELL_SOURCE, MAX_CELL_TEXT = 400, 1500


def entries(notebook: Notebook) -> list[tuple[Json, Json]]:
    """Each output that carries evidence, with that evidence, in the order that the cells ran."""
    cells = sorted(notebook["cells"], key=lambda cell: cell.get("execution_count") or 0)
    outputs = [output for cell in cells for output in cell.get("outputs", []) if entry_of(output)]
    # Execution counts start again with the kernel, so they only order what has no time.
    outputs.sort(key=lambda output: entry_of(output).get("stamp", {}).get("time", 0))
    return [(output, entry_of(output)) for output in outputs]


def from_notebook(notebook: Notebook, name: str) -> object:
    """Works on any executed notebook: the runner's, stock papermill's or JupyterLab's.

    Anyone may have edited it, so the archive validates the result.
    """
    facts = notebook["metadata"].get(KEY, {})
    cells = ipynb.code_cells(notebook)
    by_kind = defaultdict(list)
    for _, entry in entries(notebook):
        by_kind[entry["kind"]].append(entry)
    # The last run of each claim, in the order in which the notebook first has them.
    claims = {entry["id"]: entry for entry in ipynb.entries(*cells) if entry["kind"] == "claim"}
    claims |= {claim["id"]: claim for claim in by_kind["claim"]}

    title, introduction = ipynb.heading(notebook)
    defaults = ipynb.parameter_defaults(notebook)
    injected = notebook["metadata"].get("papermill", {}).get("parameters", {})
    usage, fingerprints = by_kind["usage"], by_kind["fingerprint"]
    answers = [one for _, one in entries(notebook) if one["kind"] in ("measurement", "headline")]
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
        "claims": list(map(_content, claims.values())),
        "measurements": list(map(_content, by_kind["measurement"])),
        "notes": list(map(_content, by_kind["note"])),
        "fingerprints": {entry["name"]: entry["digest"] for entry in fingerprints},
        "reproduction": _content(by_kind["reproduction"][-1]) if by_kind["reproduction"] else None,
        "summary": _summary(by_kind["summary"], list(claims.values()), answers),
        "attachments": list({one["path"]: _content(one) for one in by_kind["attachment"]}.values()),
        "pools": {
            pool: size for entry in fingerprints for pool, size in entry.get("pools", {}).items()
        },
        "unfinished": {
            "cells": [number for number, cell in enumerate(cells, 1) if _never_ran(cell)],
            "main": _unmade_main_claim(cells, claims),
            "interrupted": _by_hand(notebook) and any(_was_cut_off(cell, cells) for cell in cells),
            "failed": [number for number, cell in enumerate(cells, 1) if _has_failed(cell)],
        },
    }
    if record["status"] == "skipped":
        record["claims"] += [
            skipped_claim(id, texts["statement"], texts["basis"], texts["role"], record["reason"])
            for id, texts in ipynb.declared_claims(*cells).items()
            if id not in claims
        ]
    if by_kind["compared"]:
        record["compared"] = _content(by_kind["compared"][-1])
    # Where a notebook makes no claims, its outputs are all the evidence there is.
    needs_cells = not record["claims"] or facts.get("kernel")
    record["cells"] = list(_outputs(cells)) if needs_cells else []
    return jsonable(record)


def _content(entry: Json) -> Json:
    return {key: entry[key] for key in entry if key not in ("format", "kind", "stamp")}


def _summary(own: list[Json], claims: list[Json], results: list[Json]) -> Json | None:
    """The notebook's own, or else that of the last whole answer which bears on its main claim."""
    if own:
        return _content(own[-1])
    main = next((claim for claim in claims if claim["role"] == "symptom"), {})
    offers = [(main.get("summary"), main)]
    for result in results:
        if not claims or _bears_on(result, main):
            offers.append((result.get("shown", {}).get("summary"), result))
    for summary, entry in reversed(offers):
        if summary:
            return dict(summary, stale=entry["stale"]) if "stale" in entry else dict(summary)
    return None


def _bears_on(result: Json, claim: Json) -> bool:
    """Whether both came to the same verdict, on the same code and the same sides."""
    evidence = claim.get("evidence") or {}
    if "sides" not in evidence or result.get("verdict") != evidence.get("verdict"):
        return False
    if result.get("stamp", {}).get("code") != claim.get("stamp", {}).get("code"):
        return False
    # Earlier releases did not record the sides of a search.
    pairs = zip(result.get("sides", []), evidence["sides"], strict=False)
    return all(own["subject"] == other["subject"] for own, other in pairs)


def _never_ran(cell: Json) -> bool:
    excused = not cell["source"].strip() or "skip-execution" in ipynb.tags(cell)
    return cell.get("execution_count") is None and not (excused or cell.get("outputs"))


def _was_cut_off(cell: Json, cells: list[Json]) -> bool:
    """By the stop button, or by the end of its kernel. A cell gets its count when it ends."""
    if "KeyboardInterrupt" in _errors_raised(cell):
        return True
    if cell.get("execution_count") or not cell.get("outputs"):
        return False
    is_at_work = any(entry["kind"] == "progress" for entry in ipynb.entries(cell))
    return is_at_work or any(other.get("execution_count") for other in cells)  # or all are stripped


def _has_failed(cell: Json) -> bool:
    return bool(_errors_raised(cell)) and "raises-exception" not in ipynb.tags(cell)


def _errors_raised(cell: Json) -> list[str]:
    return [output["ename"] for output in cell.get("outputs", []) if "ename" in output]


def _unmade_main_claim(cells: list[Json], made: Container[str]) -> str | None:
    """The statement of the first symptom, if its cell failed or never ran."""
    for cell in cells:
        for entry in ipynb.entries(cell):
            if entry.get("role") == "symptom" and entry["verdict"] != "skipped":
                return None
        if _errors_raised(cell) or _never_ran(cell) or _was_cut_off(cell, cells):
            for id, claim in ipynb.declared_claims(cell).items():
                if claim["role"] == "symptom" and id not in made:
                    return str(claim["statement"])
    return None


def _by_hand(notebook: Notebook) -> bool:
    return "papermill" not in notebook["metadata"]


def ending(notebook: Notebook) -> Ending:
    """How the run ended, going by the outputs: papermill can mark unrun cells as completed."""
    cells = ipynb.code_cells(notebook)
    # Someone working by hand may leave a cell out or try one that fails, and their claims stand.
    has_claims = any(entry["kind"] == "claim" for entry in ipynb.entries(*cells))
    may_omit_cells = _by_hand(notebook) and has_claims
    for number, cell in enumerate(cells, 1):
        failure: FailedCell = {"cell": number, "source": cell["source"], "output": ""}
        if _by_hand(notebook) and _was_cut_off(cell, cells):
            return {"status": "error", "reason": "the notebook was interrupted", "failure": failure}
        is_aside = may_omit_cells and not ipynb.declared_claims(cell)
        for output in cell.get("outputs", []):
            entry = entry_of(output)
            if entry.get("kind") == "skip":
                return {"status": "skipped", "reason": entry["reason"], "failure": None}
            if output["output_type"] == "error" and _has_failed(cell) and not is_aside:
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


def _outputs(cells: list[Json]) -> Iterator[Json]:
    for number, cell in enumerate(cells, 1):
        if cell.get("execution_count") is None:
            continue
        text = "".join(map(_shown, cell["outputs"])).rstrip()
        markdown = [output.get("data", {}).get("text/markdown") for output in cell["outputs"]]
        entry = {
            "cell": number,
            "source": cell["source"][:MAX_CELL_SOURCE],
            "text": text[:MAX_CELL_TEXT],
            "digest": digest([text, *filter(None, markdown)]),
        }
        for shown in ipynb.entries(cell):
            if shown["kind"] == "sides" and shown["differs"]:
                entry["differs_on"] = shown["sides"]
        yield entry


def _shown(output: Json) -> str:
    if output["output_type"] == "stream":
        return str(output["text"]) if output["name"] == "stdout" else ""  # warnings hold paths
    if output["output_type"] == "error":
        return f"{output['ename']}: {output['evalue']}\n"
    if picture := output["data"].get("image/png"):
        return f"[picture {digest(picture)[:6]}]\n"
    return f"{output['data']['text/plain']}\n" if "text/plain" in output["data"] else ""
