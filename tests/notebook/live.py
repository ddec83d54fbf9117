"""A notebook on a real kernel, whose cells a test edits and runs as a person would."""

from contextlib import contextmanager
from pathlib import Path

import nbformat
from jupyter_client.manager import start_new_kernel

from workbook.records import archive


class Live:
    def __init__(self, path, manager, client):
        self.path, self.manager, self.client = Path(path), manager, client
        self.notebook = nbformat.read(path, 4)
        self.cells = [cell for cell in self.notebook.cells if cell.cell_type == "code"]

    def edit(self, number, old, new):
        assert old in self.cells[number].source
        self.cells[number].source = self.cells[number].source.replace(old, new)

    def run(self, *numbers, on_output=lambda: None):
        for number in numbers or range(len(self.cells)):
            cell = self.cells[number]
            cell.outputs = []

            def keep(message, cell=cell):
                if message["msg_type"] in ("display_data", "execute_result", "stream", "error"):
                    cell.outputs.append(nbformat.v4.output_from_msg(message))
                    on_output()

            reply = self.client.execute_interactive(cell.source, timeout=240, output_hook=keep)
            cell.execution_count = reply["content"]["execution_count"]

    def shown(self, number):
        return "".join(
            output.get("data", {}).get("text/html", "") + "".join(output.get("traceback", []))
            for output in self.cells[number].outputs
        )

    def record(self):
        nbformat.write(self.notebook, self.path)
        return archive.read_notebook(self.path).record


@contextmanager
def opened(path):
    manager, client = start_new_kernel(cwd=str(Path(path).absolute().parent))
    try:
        yield Live(path, manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
