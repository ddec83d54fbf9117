"""Loading a workload, calling its functions, and saying what went wrong."""

import functools
import gc
import os
import sys
import types

from . import cuda_driver, frameworks, pools

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List

HERE = os.path.dirname(os.path.abspath(__file__))
MAX_MESSAGE_LENGTH = 2000
MAX_DETAILS_LENGTH = 8000
MAX_FRAMES = 30
workload = types.ModuleType("workload")
device: "Dict[str, Any]" = {}  # what its kind says: needs_gpu and waits
runners = [HERE + os.sep]  # the folders of the code that only runs the workload's
_loops: "Dict[int, Any]" = {}  # by process, since a forked child cannot use its parent's


class Unavailable(Exception):
    """The framework cannot use the device that was asked for."""


def load(source: str, filename: str, folder: str, kind: "Dict[str, Any]") -> None:
    device.update(kind)
    if filename.startswith("<"):
        import linecache

        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    _offer_to_children(source, filename)
    sys.path.append(folder)  # last, so that a file beside the workload shadows no package
    sys.argv = [filename]
    workload.__file__ = filename
    sys.modules["workload"] = workload
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(workload))
    finally:
        require_device()  # a missing device explains whatever else went wrong
    gc.collect()  # or a collection that the imports made due would be charged to the first call


def _offer_to_children(source: str, filename: str) -> None:
    """The workers of a process pool import a function's module by its name."""
    folder = os.path.join(os.environ["TMPDIR"], "for-children-{}".format(os.getpid()))
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, "workload.py"), "w", encoding="utf-8") as file:
        file.write("__file__ = {!r}\n".format(filename))
        file.write("exec(compile({!r}, __file__, 'exec'))\n".format(source))
    sys.path.append(folder)


def require_device() -> None:
    if device["needs_gpu"] and device["waits"] == "framework":
        reason = frameworks.refusal()
        if reason:
            raise Unavailable(reason)


def can_wait() -> bool:
    """Whether synchronize() can tell when the device has finished."""
    if hasattr(workload, "synchronize"):
        return True
    if device["waits"] != "framework":
        return False
    return not device["needs_gpu"] or cuda_driver.IS_INSTALLED or bool(frameworks.loaded())


def synchronize() -> None:
    """Wait for every device that the workload has put to work."""
    if hasattr(workload, "synchronize"):
        workload.synchronize()
    else:
        frameworks.wait()


def bind(function: str, arguments: "Dict[str, Any]") -> "Callable[[], Any]":
    target: "Any" = getattr(workload, function, None)
    if not callable(target):
        raise NameError("The workload has no function {0}(). Add `def {0}():`.".format(function))
    return functools.partial(target, **arguments) if arguments else target


def is_pending(result: "Any") -> bool:
    """Whether a result stands for work that is yet to be done."""
    if isinstance(result, (types.GeneratorType, types.AsyncGeneratorType, map, filter)):
        return True
    return hasattr(type(result), "__await__") or hasattr(type(result), "add_done_callback")


def finish(result: "Any") -> "Any":
    """Do the work that a result stands for, if any, and give its value."""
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
    files = _uninstalled_files()
    facts = dict(_stated_facts(), **pools.sizes())
    return {"facts": {str(key): str(value) for key, value in facts.items()}, "files": files}


def top_modules() -> "Dict[str, str]":
    """Each loaded package, with a file of it. That of a namespace is one of its members'."""
    files: "Dict[str, str]" = {}
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")  # so as not to wake a lazy module
        top = str(name).partition(".")[0]
        if not files.get(top):
            files[top] = path if isinstance(path, str) else ""
    return files


def versions() -> "Dict[str, str]":
    """What Python and each loaded package call their own version, by where they say it."""
    stated = {"python": sys.version.split()[0]}
    for name, module in list(sys.modules.items()):
        if "." in name or name in ("__main__", "workload"):
            continue
        for attribute, value in list(getattr(module, "__dict__", {}).items()):
            if isinstance(value, str) and str(attribute).lower().strip("_").endswith("version"):
                stated["{}.{}".format(name, attribute)] = value
    return stated


def _uninstalled_files() -> "List[str]":
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep, HERE)
    files = []
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")  # so as not to wake a lazy module
        if not isinstance(path, str) or not os.path.isabs(path):
            continue
        if not path.startswith(installed) and "-packages" + os.sep not in path:
            files.append(path)
    return files


def _stated_facts() -> "Dict[Any, Any]":
    # A reporter's script may have a describe of its own, such as scipy's or one that prints.
    code = getattr(vars(workload).get("describe"), "__code__", None)
    if not code or code.co_argcount or os.path.dirname(code.co_filename) != _workload_folder():
        return {}
    facts = workload.describe()
    return facts if isinstance(facts, dict) else {}


def _workload_folder() -> str:
    return os.path.dirname(str(getattr(workload, "__file__", "")))


def explain(error: BaseException, with_cause: bool = True) -> "Dict[str, Any]":
    """The fields of a Failure, and whether the error asks for the point to be skipped."""
    import traceback

    all_frames = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in all_frames if not frame.filename.startswith(tuple(runners))]
    lines = traceback.format_exception(type(error), error, error.__traceback__)
    of_runners = tuple('  File "' + folder for folder in runners)
    text = "".join(line for line in lines if not line.startswith(of_runners))
    # A library may have an exception named Unavailable too, and that one asks for no skip.
    defined_in = getattr(sys.modules.get(type(error).__module__), "__file__", None) or ""
    is_from_library = os.path.dirname(defined_in) not in (HERE, _workload_folder())
    cause: "Any" = error  # libraries raise their own ImportError for an optional dependency
    if isinstance(error, ImportError) and not isinstance(error, ModuleNotFoundError):
        cause = error.__cause__ or error.__context__
    return {
        "exception": type(error).__name__,
        "message": str(error)[:MAX_MESSAGE_LENGTH],
        "details": text[-MAX_DETAILS_LENGTH:],
        "missing_module": (cause.name or "") if isinstance(cause, ModuleNotFoundError) else "",
        "frames": [[frame.filename, frame.lineno, frame.name] for frame in frames[-MAX_FRAMES:]],
        "unavailable": type(error).__name__ == "Unavailable" and not is_from_library,
        "cause": explain(error.__cause__, False) if with_cause and error.__cause__ else None,
    }
