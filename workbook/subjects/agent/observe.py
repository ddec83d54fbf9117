"""The agent as an observer: it runs a script, a test file or one function to its end."""

import ast
import atexit
import builtins
import io
import os
import sys
import types

from . import (
    cells,
    frameworks,
    gauges,
    instrument,
    layers,
    loading,
    meters,
    pools,
    read_value,
    run_tests,
    seeding,
    serve,
    wire,
)
from .draws import LibraryDraws
from .watcher import Watcher

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict

PICTURES, COMMAND = "the pictures", "the command"


class EmptyInput(io.FileIO):
    """Standard input, which notes that the script wanted some."""

    def __init__(self, watcher: Watcher) -> None:
        super().__init__(0, closefd=False)
        self._watcher = watcher

    def readinto(self, buffer: "Any") -> int:
        self.readall()
        return 0

    def readall(self) -> bytes:
        self._watcher.tell(wants_input=True)
        return b""


def main(path: str) -> None:
    with open(path, "rb") as file:
        request = wire.loads(file.read)
    watcher = Watcher(request)
    # A suite's warnings are for pytest's settings to rule.
    if request["form"] != "suite" and not (request["is_bare"] or request["shows_cells"]):
        watcher.watch_warnings()
    loading.device.update(request["device"])
    if request["seed"] is not None:
        seeding.seed_all(request["seed"])
    if request["skews_meters"]:
        meters.skew()
    sys.stdin = io.TextIOWrapper(io.BufferedReader(EmptyInput(watcher)), encoding="utf-8")
    if request["trace"]:
        seeding.AfterImport({"torch": lambda torch: layers.Layers(torch, watcher)})
    script, pid = types.ModuleType("__main__"), os.getpid()
    vars(builtins)[instrument.WATCHER] = watcher
    atexit.register(_at_exit, watcher, script, pid)  # registered first, so it runs last
    library_draws = LibraryDraws(request["filename"]) if request["watches_draws"] else None
    try:
        FORMS[request["form"]](watcher, request, script)
    except BaseException as error:
        if os.getpid() != pid:  # a child that the script forked ends in the usual way
            raise
        exited_cleanly = isinstance(error, SystemExit) and error.code in (0, None)
        if not exited_cleanly or request["form"] == "case":  # a function is meant to return
            watcher.fail(error)
        if isinstance(error, MemoryError):  # there is no room to read them
            request["variables"] = set()
    if library_draws:
        watcher.tell(only_script_draws=library_draws.has_ruled_out())
    if os.getpid() == pid:
        _conclude(watcher, request, script)


def _run_case(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    watcher.begin(0, "import", "set-up")
    serve.load(*(request[key] for key in ("source", "filename", "folder", "device", "ipython")))
    watcher.begin(0, "other", request["call"])
    result = loading.finish(loading.bind(request["function"], request["arguments"])())
    watcher.stop()
    if request["keep_values"] and result is not None:
        watcher.store("result", "", result)


def _run_program(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    _become_main(request, script)
    if script.__package__:
        watcher.begin(0, "import", "importing " + script.__package__)
        __import__(script.__package__)
    if request["ipython"] is not None:
        cells.start_shell(script, request["ipython"])
    vars(builtins).setdefault("display", print)  # as in a notebook
    is_session = request["form"] == "session"
    if request["is_bare"]:
        _run_unmarked(watcher, request["source"], script, is_session)
        return
    code = instrument.instrumented(request["source"], script.__file__, is_session, request["entry"])
    loading.finish(eval(code, vars(script)))  # a coroutine, if it awaits at the top level


def _run_unmarked(watcher: Watcher, source: str, script: "Any", is_session: bool) -> None:
    """As Python runs a file, or as its prompt runs what is pasted."""
    watcher.begin(0, "other", COMMAND)
    if not is_session:
        loading.finish(eval(instrument.compiled(source, script.__file__), vars(script)))
        return
    for statement in ast.parse(source).body:
        code = instrument.compiled(ast.Interactive([statement]), script.__file__, "single")
        try:
            loading.finish(eval(code, vars(script)))
        except Exception as error:
            watcher.fail(error)


def _run_notebook(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    _become_main(request, script)
    shell = cells.start_shell(script, request["ipython"], request["is_bare"])
    if request["is_bare"]:
        watcher.begin(0, "other", COMMAND)
    above_the_cells = request["source"].split("\n")[: request["cells"][0][0] - 1]
    supplied = instrument.instrumented("\n".join(above_the_cells), script.__file__, False, "main")
    exec(supplied, vars(script))
    if request["shows_cells"]:
        cells.show(shell, request["cells"], watcher)
    else:
        cells.run(shell, request["cells"], watcher)


def _run_tests(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    _become_main(request, script)
    del sys.path[0]  # pytest decides what a test can import
    run_tests.run(run_tests.Plugin(watcher), [script.__file__, "-s"])


def _run_suite(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    if request["command"][0] != "pytest":  # `python -m pytest` imports from the working folder
        sys.path.insert(0, os.getcwd())
    sys.argv = ["pytest", *request["argv"]]
    run_tests.run(run_tests.Suite(watcher, *request["tests"]), request["argv"])


def _run_command(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    import subprocess

    if request["skews_meters"]:
        meters.skew_in_children()
    watcher.begin(0, "other", COMMAND)
    status = subprocess.call(request["command"])
    if status:
        watcher.note("status", status)


FORMS = {
    "case": _run_case,
    "program": _run_program,
    "session": _run_program,
    "notebook": _run_notebook,
    "tests": _run_tests,
    "suite": _run_suite,
    "command": _run_command,
}


def _become_main(request: "Dict[str, Any]", script: "Any") -> None:
    script.__file__ = loading.workload.__file__ = request["filename"]
    script.__builtins__ = builtins
    script.__name__ = "__main__" if request["entry"] == "main" else "workload"
    sys.modules[script.__name__] = script
    sys.modules["__main__"] = script
    sys.argv = [script.__file__, *request["argv"]]
    sys.path[:0] = request["import_path"]
    if request["module"]:  # as under `python -m`
        from importlib.machinery import ModuleSpec

        script.__spec__ = ModuleSpec(request["module"], None, origin=script.__file__)
        script.__package__ = script.__spec__.parent


def _conclude(watcher: Watcher, request: "Dict[str, Any]", script: "Any") -> None:
    try:
        watcher.stop()
        watcher.trace(None)
        watcher.tell(gpu_peak_mib=frameworks.peak() / gauges.MIB)
        if request["form"] != "case":
            loading.require_device()
    except Exception as error:  # a GPU reports a fault only when it is waited for
        watcher.fail(error)
    _store_variables(watcher, script)
    try:
        described = loading.describe()
    except Exception:  # set-up has failed, and that is in the journal
        described = {"facts": {}, "files": []}
    watcher.tell(modules=loading.top_modules(), clock_waits=loading.can_wait())
    watcher.note("done", described, pools.mapped_libraries())
    draws = seeding.draws()
    watcher.tell(versions=loading.versions(), draws=draws, has_drawn=seeding.has_drawn(draws))
    threading = sys.modules.get("threading")
    script.__threads__ = bool(threading and threading.active_count() > 1)
    watcher.begin(0, "exit", "exit")


def _store_variables(watcher: Watcher, script: "Any") -> None:
    for name, value in list(dict(vars(script), **watcher.kept).items()):
        if watcher.wants(name) and not isinstance(value, (type, *read_value.CODE)):
            watcher.store("variable", name, value)
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and watcher.wants(PICTURES):
        watcher.store("variable", PICTURES, read_value.Pictures(pyplot))


def _at_exit(watcher: Watcher, script: "Any", pid: int) -> None:
    if os.getpid() == pid:
        import resource

        watcher.close()
        if getattr(script, "__threads__", False):  # they have now finished their work
            _store_variables(watcher, script)
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        units_per_mib = 2**20 if sys.platform == "darwin" else 2**10
        watcher.note("children", largest / units_per_mib)
        watcher.note("teardown", os.fstat(2).st_size)  # how much has gone to stderr
