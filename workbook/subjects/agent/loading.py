"""Loading a workload, calling its functions, and saying what went wrong."""

import functools
import os
import sys
import types

from . import frameworks, pools

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable, Dict

HERE = os.path.dirname(os.path.abspath(__file__))
workload = types.ModuleType("workload")
device: "Dict[str, Any]" = {}  # what its kind says: needs_gpu and waits
_loops: "Dict[int, Any]" = {}


class Unavailable(Exception):
    """The framework cannot use the device that was asked for."""


def load(source: str, filename: str, folder: str, kind: "Dict[str, Any]") -> None:
    device.update(kind)
    if filename.startswith("<"):
        import linecache

        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    sys.path.append(folder)  # last, so that a file beside the workload shadows no package
    sys.argv = [filename]
    workload.__file__ = filename
    sys.modules["workload"] = workload
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(workload))
    finally:
        require_device()  # a missing device explains whatever else went wrong


def require_device() -> None:
    if device["needs_gpu"] and device["waits"] == "framework":
        reason = frameworks.refusal()
        if reason:
            raise Unavailable(reason)


def can_wait() -> bool:
    known = device["waits"] == "framework" and (frameworks.loaded() or not device["needs_gpu"])
    return bool(known) or hasattr(workload, "synchronize")


def synchronize() -> None:
    """Wait for every device that the workload has put to work."""
    if hasattr(workload, "synchronize"):
        workload.synchronize()
    else:
        frameworks.wait()


def bind(function: str, arguments: "Dict[str, Any]") -> "Callable[[], Any]":
    found: "Any" = getattr(workload, function, None)
    if not callable(found):
        raise NameError("The workload has no function {0}(). Add `def {0}():`.".format(function))
    return functools.partial(found, **arguments) if arguments else found


def is_pending(result: "Any") -> bool:
    """Whether a result stands for work that is yet to be done."""
    if isinstance(result, (types.GeneratorType, types.AsyncGeneratorType, map, filter)):
        return True
    return hasattr(type(result), "__await__") or hasattr(type(result), "add_done_callback")


def finish(result: "Any") -> "Any":
    if not is_pending(result):
        return result
    if isinstance(result, types.AsyncGeneratorType):
        return finish(_drain(result))
    if hasattr(result, "__await__"):
        import asyncio

        if os.getpid() not in _loops:
            _loops[os.getpid()] = asyncio.new_event_loop()
        return _loops[os.getpid()].run_until_complete(result)
    return result.result() if hasattr(result, "add_done_callback") else list(result)


async def _drain(generator: "Any") -> "Any":
    return [item async for item in generator]


def describe() -> "Dict[str, Any]":
    """The workload's own facts, and the loaded files that no installed version accounts for."""
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep, HERE)
    paths = [vars(m).get("__file__") for m in list(sys.modules.values()) if hasattr(m, "__dict__")]
    files = [
        path
        for path in paths
        if isinstance(path, str)
        and os.path.isabs(path)
        and not path.startswith(installed)
        and "-packages" + os.sep not in path
    ]
    # A reporter's script may have a describe of its own, such as scipy's or one that prints.
    code = getattr(vars(workload).get("describe"), "__code__", None)
    beside = code and os.path.dirname(code.co_filename) == os.path.dirname(str(workload.__file__))
    facts = workload.describe() if code and beside and not code.co_argcount else {}
    facts = dict(facts if isinstance(facts, dict) else {}, **pools.sizes())
    return {"facts": {str(key): str(value) for key, value in facts.items()}, "files": files}


def explain(error: BaseException) -> "Dict[str, Any]":
    """The fields of a Failure, and whether the error asks for the point to be skipped."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if os.path.dirname(frame.filename) != HERE]
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    text = "".join(line for line in lines if not line.startswith('  File "' + HERE))
    home = getattr(sys.modules.get(type(error).__module__), "__file__", None) or ""
    own = os.path.dirname(home) in (HERE, os.path.dirname(str(getattr(workload, "__file__", ""))))
    cause: "Any" = error  # libraries raise their own ImportError for an optional dependency
    if isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError):
        cause = error.__cause__ or error.__context__
    return {
        "exception": type(error).__name__,
        "message": str(error)[:2000],
        "details": text[-8000:],
        "missing_module": (cause.name or "") if isinstance(cause, ModuleNotFoundError) else "",
        "frames": [[frame.filename, frame.lineno, frame.name] for frame in theirs[-30:]],
        "unavailable": type(error).__name__ == "Unavailable" and own,
    }
