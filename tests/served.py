"""An index on loopback that knows dates, and can stall or ask for a password."""

import base64
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support import publish_wheels

BACKEND = """\
import shutil
def build_wheel(folder, *_, **__):
    {check}
    return shutil.copy({wheel!r}, folder).split("/")[-1]
"""


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        state, path = self.server, Path("served", self.path.strip("/"))
        if (
            state.password
            and self.headers["Authorization"]
            != f"Basic {base64.b64encode(state.password).decode()}"
        ):
            return self.answer(401)
        if not state.stall.is_set():
            return state.stall.wait()
        if state.hiccups:
            state.hiccups -= 1
            return self.answer(503)
        if not path.is_dir():
            return self.answer(200, path.read_bytes()) if path.exists() else self.answer(404)
        files = [
            {
                "filename": one.name,
                "url": one.name,
                "hashes": {},
                "yanked": one.name.split("-")[1] in state.yanked,
            }
            | ({"upload-time": f"{day}T00:00:00Z"} if (day := state.days[one.name]) else {})
            for one in path.glob("*-*")
        ]
        self.answer(
            200,
            json.dumps(
                {"meta": {"api-version": "1.0"}, "name": path.name, "files": files}
            ).encode(),
        )

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def served(index, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:

        def publish(project, version, day, source="", needs=(), metadata=""):
            publish_wheels(
                "served", project, {version: source}, {version: needs}, metadata=metadata
            )
            server.days[f"{project}-{version}-py3-none-any.whl"] = day

        def publish_source(project, version, day, source="", tools=(), check="", needs=()):
            """Its build needs those tools, and runs that check."""
            folder = Path(f"{project}-{version}")
            publish_wheels(folder, project, {version: source}, {version: needs})
            wheel = f"{project}/{folder}-py3-none-any.whl"
            system = f"requires = {list(tools)}\nbuild-backend = 'backend'\nbackend-path = ['.']"
            (folder / "pyproject.toml").write_text(f"[build-system]\n{system}")
            (folder / "backend.py").write_text(BACKEND.format(check=check, wheel=wheel))
            Path("served", project).mkdir(exist_ok=True)
            with tarfile.open(f"served/{project}/{folder}.tar.gz", "w:gz") as archive:
                archive.add(folder)
            server.days[f"{folder}.tar.gz"] = day

        server.publish_source = publish_source
        vars(server).update(days={}, yanked=[], hiccups=0, password=None, publish=publish)
        server.stall = threading.Event()  # it answers while this is set
        server.stall.set()
        server.address = f"corp=http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.address)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        publish("tiny", "1", "2024-01-10", "import dep", ["dep"])
        yield server
        server.stall.set()
        server.shutdown()
