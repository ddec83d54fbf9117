"""What Jupyter would show under a cell, as a list of nbformat's outputs."""

import base64
import faulthandler
import io
import json
import os
import sys
import tempfile
import zlib
from contextlib import contextmanager
from functools import partial

from . import figures, loading

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, Iterator, List

MAX_PRINTED = 200000  # bytes of one stream between two displays
WORDS = "words"  # in a picture's metadata: its text, in which a secret can be sought
STREAMS = {"stdout": 1, "stderr": 2}


class Screen:
    """Stands in for a kernel's front end. It needs a shell from `cells.start_shell`."""

    def __init__(self, shell: "Any") -> None:
        self.value: "Any" = None  # of the last cell's last expression
        self._shell = shell
        self._outputs: "List[Dict[str, Any]]" = []
        self._updatable: "Dict[str, List[Any]]" = {}  # this cell's outputs, by their display's id
        self._clears_next = False
        self._files = {name: _unnamed_file() for name in STREAMS}
        faulthandler.enable(os.dup(2))  # so that a crash is told where it always is
        shell.display_formatter.active_types = shell.display_formatter.format_types
        shell.display_formatter.formatters["image/png"].for_type("matplotlib.figure.Figure", _png)
        vars(shell.displayhook).pop("compute_format_data", None)  # the class's own again
        shell.display_pub.publish = self._publish
        shell.display_pub.clear_output = self._clear
        shell.displayhook.write_format_data = self._result
        figures.on_show(self._show_figure)

    def run(self, code: str) -> "List[Dict[str, Any]]":
        """An exception or an interrupt is an output too, and is left in the shell's `error`."""
        self._outputs, self._updatable, self._clears_next = [], {}, False
        self._shell.error = self.value = None
        with self._redirected():
            try:
                self.value = self._shell.run_cell(code + "\n", store_history=True).result
                figures.show_open(self._show_figure)
            except (Exception, KeyboardInterrupt) as error:  # in drawing
                self._shell.error = self._shell.error or error
        self._take_prints()
        if self._shell.error:
            self._add(_as_output(self._shell.error))
        return self._outputs

    @contextmanager
    def _redirected(self) -> "Iterator[None]":
        """By descriptor, since compiled code and child processes print too."""
        _flush()
        originals = {name: os.dup(number) for name, number in STREAMS.items()}
        try:
            for name, number in STREAMS.items():
                os.dup2(self._files[name].fileno(), number)
            yield
        finally:
            _flush()
            for name, number in STREAMS.items():
                os.dup2(originals[name], number)
                os.close(originals[name])

    def _take_prints(self) -> None:
        _flush()
        for name, file in self._files.items():
            file.seek(0)
            text = file.read(MAX_PRINTED).decode(errors="replace")
            checksum = 0  # so that a difference in the rest still shows
            for rest in iter(partial(file.read, MAX_PRINTED), b""):
                checksum = zlib.crc32(rest, checksum)
            if checksum:
                text += f"\n[The rest is left out. Its checksum is {checksum:08x}.]\n"
            file.seek(0)
            file.truncate()
            if text:
                self._add({"output_type": "stream", "name": name, "text": text})

    def _add(self, output: "Dict[str, Any]") -> None:
        if self._clears_next:
            self._outputs, self._clears_next = [], False
        self._outputs.append(output)

    def _publish(self, data: "Any", metadata: "Any" = None, *_: "Any", **named: "Any") -> None:
        self._take_prints()
        output = dict(_bundle(data, metadata), output_type="display_data")
        display_id = (named.get("transient") or {}).get("display_id")
        if named.get("update"):
            for earlier in self._updatable.get(str(display_id), []):
                earlier.update(output)
            return
        self._add(output)
        if display_id:
            self._updatable.setdefault(str(display_id), []).append(output)

    def _result(self, data: "Any", metadata: "Any" = None) -> None:
        self._take_prints()
        self._add(dict(_bundle(data, metadata), output_type="execute_result", execution_count=None))

    def _clear(self, wait: bool = False) -> None:
        self._take_prints()
        self._clears_next = wait
        if not wait:
            self._outputs = []

    def _show_figure(self, figure: "Any") -> None:
        """Through the shell, so that %%capture gets it."""
        self._shell.display_pub.publish(*self._shell.display_formatter.format(figure))


def _unnamed_file() -> "Any":
    return tempfile.TemporaryFile(buffering=0)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if not getattr(stream, "closed", False):
            stream.flush()


def _png(figure: "Any") -> "Any":
    if not (figure.axes or figure.lines):  # Jupyter draws no empty figure
        return None
    file = io.BytesIO()
    # Without the release's name, so that equal pictures are equal bytes.
    figure.savefig(file, format="png", bbox_inches="tight", metadata={"Software": None})
    texts = figure.findobj(lambda artist: figures.is_a(artist, "text", "Text"))
    return file.getvalue(), {WORDS: "\n".join(text.get_text() for text in texts)}


def _bundle(data: "Any", metadata: "Any") -> "Any":
    def as_text(value: "Any") -> str:
        return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)

    return json.loads(json.dumps({"data": data, "metadata": metadata or {}}, default=as_text))


def _as_output(error: BaseException) -> "Dict[str, Any]":
    told = loading.explain(error)
    return {
        "output_type": "error",
        "ename": told["exception"],
        "evalue": told["message"],
        "traceback": told["details"].splitlines(),
    }
