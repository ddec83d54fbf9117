"""Writes down the files that a process opens, for reuse and for the standalone script."""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Set

VARIABLE = "WORKBOOK_READS"  # the file to write them in
MAX_PATHS = 20000
# Each entry of the log is one of these letters and a path.
READ, IMPORTED, LISTED, CREATED, WRITTEN, UNSEEN = "rilcw?"
# After these, data can come in a way that Python does not announce.
UNSEEN_EVENTS = {
    *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.forkpty"),
    *("socket.connect", "ctypes.dlopen"),
}
UNSEEN_MODULES = {
    *("h5py", "tables", "netCDF4", "lmdb", "duckdb", "polars", "cv2", "safetensors", "tensorflow"),
    *("pyarrow.parquet", "pyarrow.csv", "pyarrow.dataset", "pyarrow.feather", "pyarrow.json"),
    *("onnxruntime", "xgboost", "lightgbm", "rasterio", "pyogrio", "soundfile", "dbm"),
    *("psycopg", "psycopg2", "MySQLdb", "pyodbc", "apsw", "grpc"),
    *("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver"),
}
EVENTS = {"open", "import", "sqlite3.connect", "os.listdir", "os.scandir", *UNSEEN_EVENTS}
WORKBOOK = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
# These open files to copy, compare or lock them, which makes none of them an input.
OUR_FILE_HANDLERS = tuple(
    WORKBOOK + path for path in ("subjects/folder.py", "subjects/written.py", "host/")
)
LOADING = "a library that is being imported"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Log:
    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._seen: "Set[str]" = set()
        self._installed = (os.path.join(sys.prefix, "lib", ""), STANDARD_LIBRARY)
        self._settings = os.path.expanduser("~/.")

    def on_event(self, event: str, arguments: "Any") -> None:
        if event not in EVENTS:
            return
        try:
            self._log_event(event, arguments, sys._getframe(1))
        except (OSError, TypeError, ValueError):  # the call itself will say what is wrong
            return

    def _log_event(self, event: str, arguments: "Any", frame: "Any") -> None:
        importing = frame.f_code.co_filename.startswith("<frozen importlib")
        if event == "open":
            name, flags = arguments[0], arguments[2]
            self._log_path(IMPORTED if importing else _kind_of_open(flags), name, frame)
        elif event == "sqlite3.connect":
            path = os.fsdecode(arguments[0])
            if path.startswith("file:"):
                path = path[len("file:") :].partition("?")[0].replace("///", "/")
            for part in (path, path + "-wal"):  # the latest changes may be only in the second
                self._log_path(READ, part, frame)
        elif event in ("os.listdir", "os.scandir"):
            if not importing and _is_for_the_user(frame):
                self._log_path(LISTED, arguments[0] or ".", frame)
        elif event == "import":
            if arguments[0] in UNSEEN_MODULES:
                self._write(UNSEEN)
        elif _is_for_the_user(frame):
            self._write(UNSEEN)

    def _log_path(self, kind: str, name: "Any", frame: "Any") -> None:
        path = os.path.abspath(os.fsdecode(name))
        is_installed = (path + os.sep).startswith(self._installed)  # or is such a folder itself
        if is_installed or _caller(frame).startswith(OUR_FILE_HANDLERS):
            return
        # Libraries keep their settings and caches in hidden folders at home.
        if not path.startswith(self._settings) or _is_for_the_user(frame):
            self._write(kind + path if len(self._seen) < MAX_PATHS else UNSEEN)

    def _write(self, entry: str) -> None:
        if entry not in self._seen:
            self._seen.add(entry)
            os.write(self._descriptor, os.fsencode(entry) + b"\0")


def watch() -> None:
    path = os.environ.pop(VARIABLE, "")
    if path and hasattr(sys, "addaudithook"):  # from Python 3.8 on
        sys.addaudithook(Log(path).on_event)


def _kind_of_open(flags: int) -> str:
    if flags & (os.O_TRUNC | os.O_EXCL):
        return CREATED
    return WRITTEN if flags & os.O_WRONLY else READ


def _is_for_the_user(frame: "Any") -> bool:
    return not _caller(frame).startswith((WORKBOOK, LOADING))


def _caller(frame: "Any") -> str:
    """The file of the code that asked for a call, whichever libraries passed it on."""
    while frame:
        file: str = frame.f_code.co_filename
        is_library = "-packages/" in file or file.startswith((STANDARD_LIBRARY, "<frozen"))
        if file.startswith(WORKBOOK) or not is_library:
            return file
        if frame.f_code.co_name == "<module>":
            return LOADING
        frame = frame.f_back
    return "a thread, which anyone may have started"
