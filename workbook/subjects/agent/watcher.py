"""Writes down what one run does, as it goes, so that a crash or a hang loses nothing."""

import builtins
import json
import os
import sys
import time
import warnings
from contextlib import contextmanager

from . import cuda_driver, figures, gauges, loading, operators, read_value, seeding, wire

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, Iterator, List, Set

MAX_SHOWN = 50  # prints of one statement whose arguments are kept; later ones count as text
MAX_WARNINGS = 200
MAX_WARNING_LENGTH = 2000
MAX_CALLERS = 20
MAX_REASON_LENGTH = 80
MAX_LEFT_OUT = 5  # names of types that a value holds and that could not be read
WARNINGS_FILES = ("warnings.py", "_py_warnings.py")
HIDDEN_WARNINGS = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning)  # by default
WHOLE = "all statements together"


class Watcher:
    """The clock runs only while the script does. A child that it forks is not watched."""

    def __init__(self, request: "Dict[str, Any]") -> None:
        self._request, self._pid = request, os.getpid()
        self._journal = os.open(request["journal"], os.O_WRONLY | os.O_APPEND)
        self._line, self._name, self._kind = 0, "", "import"  # of the current step
        self._shown = 0  # how many times that step has printed
        self._began = 0.0  # zero while the clock is stopped
        self._idle_at_stop: "Any" = None  # None unless the script had threads running
        self._scope: "Any" = None
        self._returned: "Any" = None  # in this step, which the caller's expression gives once more
        self._warned: "Set[Any]" = set()
        self._own_filters: "List[Any]" = []  # which show the warnings that Python hides
        self._profiler: "Any" = None
        self._has_started_cuda = False
        self.has_failed = False
        self.kept: "Dict[str, Any]" = {}
        self.note("start", gauges.memory()[0])

    def note(self, *event: "Any") -> None:
        if os.getpid() == self._pid:
            os.write(self._journal, json.dumps(event).encode() + b"\n")

    def tell(self, **fields: "Any") -> None:
        """Facts that go into the run as they are, by the names of its fields."""
        self.note("told", fields)

    def begin(self, line: int, kind: str, name: str = "") -> None:
        self.stop()
        self.trace(sys._getframe(1))
        self._line, self._name, self._kind, self._shown = line, name, kind, 0
        self._returned = None
        self.note("step", line, name, kind, _printed())
        seeding.ENTROPY.restart(line, name, is_import=kind == "import")
        self._start()

    def _start(self) -> None:
        gauges.memory()  # restarts the peak, which our own work may have raised
        places = [[self._line, self._name]]
        if self._kind != "import":
            places.append([0, WHOLE])
        if self._request["profile"] in places:
            if not self._profiler:
                is_of_torch = self._request["profiles_operators"]
                self._profiler = (
                    operators.Profiler() if is_of_torch else __import__("cProfile").Profile()
                )
            self._profiler.enable()
        # The time that the script's threads took from our bookkeeping is the script's own.
        taken = 0.0
        if self._idle_at_stop is not None:
            taken = max(_idle() - self._idle_at_stop, 0)
        self._waited = gauges.waited()[0]
        self._began = time.perf_counter() - taken

    def stop(self) -> None:
        if not self._began or os.getpid() != self._pid:
            return
        began, self._began = self._began, 0.0
        loading.synchronize()
        wall, waited = time.perf_counter() - began, gauges.waited()[0] - self._waited
        threading = sys.modules.get("threading")
        self._idle_at_stop = _idle() if threading and threading.active_count() > 1 else None
        if self._profiler:
            self._profiler.disable()
        self.note("cost", wall, min(max(waited, 0), wall), *gauges.memory())
        if not self._has_started_cuda and cuda_driver.has_started():
            self._has_started_cuda = True
            self.note("cuda")

    def show(self, *call: "Any", **options: "Any") -> "Any":
        """Call print, and keep its arguments: their text may be cut short, or merely new."""
        printer, *values = call  # not a named parameter, which one of `options` could clash with
        self._shown += 1
        if self._shown > MAX_SHOWN or os.getpid() != self._pid:
            return printer(*values, **options)
        start = _printed()
        result = printer(*values, **options)
        if _printed() > start:
            self.stop()
            if self.store("shown", "", values):
                self.note("span", start, _printed())
            self._start()
        return result

    def value(self, session: bool, value: "Any") -> "Any":
        """A bare expression, which a session would have shown."""
        if value is not None and value is not self._returned and os.getpid() == self._pid:
            self.stop()
            self.store("expression", "", value)
            if session:
                vars(builtins)["_"] = value
            self._start()
        return value

    def figure(self, figure: "Any") -> None:
        """One that a notebook shows."""
        if self._request["keep_values"] and os.getpid() == self._pid:
            with self._paused():
                self.store("figure", "", figures.Drawn(figure))

    def last_value(self, value: "Any", as_text: "Any") -> None:
        """A cell's. It has been stored already, and this is how its reader sees it."""
        if figures.is_a(value, "figure", "Figure"):
            self.figure(value)
        elif self._request["keep_values"] and os.getpid() == self._pid:
            with self._paused():
                self.note("text", "expression", as_text(value) or "")

    @contextmanager
    def _paused(self) -> "Iterator[None]":
        was_running = bool(self._began)
        self.stop()
        yield
        if was_running:
            self._start()

    def returned(self, value: "Any") -> "Any":
        if self._request["trace"]:
            self.value(False, value)
            self._returned = value
        return value

    def trace(self, scope: "Any") -> None:
        """Read what the last statement may have changed. `scope` is the frame of the next."""
        if self._request["trace"] and os.getpid() == self._pid:
            known = dict(self._scope.f_globals, **self._scope.f_locals) if self._scope else {}
            for name in self._request["trace"].get(self._line, []):
                if name in known and not isinstance(known[name], (type, *read_value.CODE)):
                    self.store("traced", name, known[name])
            self._scope = scope

    def keep(self, variables: "Dict[str, Any]") -> None:
        self.kept = dict(variables)

    def wants(self, variable: str) -> bool:
        return variable in self._request["variables"]

    def store(self, kind: str, name: str, value: "Any") -> bool:
        """Write a value where equal ones share a file. Returns whether it could be read."""
        import hashlib

        reader = read_value.Reader(kind, is_of_cells=self._request["form"] == "notebook")
        began = time.perf_counter()
        show_warning = warnings.showwarning
        warnings.showwarning = _ignore
        try:
            pieces = wire.pieces(reader.read(value))
        except Exception as error:
            if kind != "shown":  # what was printed can still be compared as text
                reason = "{} ({})".format(type(value).__name__, str(error)[:MAX_REASON_LENGTH])
                self.note("unread", kind, name, reason)
            return False
        finally:
            warnings.showwarning = show_warning
        hashed = hashlib.sha1()
        for piece in pieces:
            hashed.update(piece)
        digest = hashed.hexdigest()
        path = os.path.join(self._request["values"], digest)
        if not os.path.exists(path):
            part = "{}.{}".format(path, self._pid)  # another run may be writing the same
            with open(part, "wb") as file:
                file.writelines(pieces)
            os.rename(part, path)
        left_out = reader.left_out[:MAX_LEFT_OUT]
        self.note("output", kind, name, digest, left_out, time.perf_counter() - began)
        return True

    def fail(self, error: BaseException) -> None:
        failure = loading.explain(error)
        # Once a call is being watched, a helper's exception is a finding like any other.
        if self._name != "set-up" and type(error).__module__ not in ("workload", loading.__name__):
            failure["unavailable"] = False
        self.note_failure(failure)

    def note_failure(self, failure: "Dict[str, Any]") -> None:
        self.has_failed = True
        self.note("failure", failure)

    def watch_warnings(self) -> None:
        usual = warnings.showwarning

        def record(
            message: "Any", category: "Any", filename: str, *rest: "Any", **named: "Any"
        ) -> None:
            if os.getpid() == self._pid:
                self.note_warning(message, category, filename, _callers())
            else:  # a child's warnings are read from standard error
                usual(message, category, filename, *rest, **named)

        def hear_captured(logging: "Any") -> None:
            """`logging.captureWarnings` puts this function of its own in place of ours."""
            logging._showwarning = record

        warnings.showwarning = record
        seeding.AfterImport({"logging": hear_captured})
        if not os.environ.get("PYTHONWARNINGS"):
            for hidden in HIDDEN_WARNINGS:
                warnings.simplefilter("default", hidden)
                self._own_filters.append(warnings.filters[0])

    def note_warning(
        self, message: "Any", category: "Any", file: str, frames: "Any", line: int = 0
    ) -> None:
        text = str(message)[:MAX_WARNING_LENGTH]
        key = (self._line, category, text)
        if key not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(key)
            is_pytests = not frames  # which shows every warning
            is_hidden = not is_pytests and self._would_hide(category, text, file)
            self.note("warning", category.__name__, text, file, frames, is_hidden, line)

    def _would_hide(self, category: "Any", text: str, file: str) -> bool:
        """Whether it is shown only thanks to a filter of ours."""
        if file == self._request["filename"]:  # Python shows those of the main script
            return False
        for one in warnings.filters:
            _, message, kind, module, _ = one
            if issubclass(category, kind) and not module and (not message or message.match(text)):
                return any(one is own for own in self._own_filters)
        return False

    def close(self) -> None:
        self.stop()
        if isinstance(self._profiler, operators.Profiler):
            self.note("activities", self._profiler.rows())
        elif self._profiler:
            self.tell(stacks=gauges.stacks_of(self._profiler))


def _idle() -> float:
    """A clock that runs while this thread neither works nor waits for a core."""
    working = time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
    return time.perf_counter() - working - gauges.waited()[0]


def _printed() -> int:
    """The bytes that have gone to stdout, which is a file."""
    try:
        return os.fstat(1).st_size
    except OSError:
        return 0


def _callers() -> "List[Any]":
    """The frames that led to a warning, outermost first."""
    frame: "Any" = sys._getframe()
    callers = []
    while frame:
        file = frame.f_code.co_filename
        is_a_runner = file.startswith(tuple(loading.runners))
        if not is_a_runner and os.path.basename(file) not in WARNINGS_FILES:
            callers.append([file, frame.f_lineno, frame.f_code.co_name])
        frame = frame.f_back
    return callers[:MAX_CALLERS][::-1]


def _ignore(*_: "Any", **__: "Any") -> None:
    """Reading a value can warn, and that is not the script's doing."""
