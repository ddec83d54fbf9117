import ssl
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from workbook.environments.listings import releases
from workbook.errors import BuildError

SIGN = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=index"


@pytest.fixture
def private_index(index, monkeypatch):
    """An index on loopback whose certificate no public authority signed."""
    index("tiny", {"1.0": ""})
    command = [*SIGN.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    handler = partial(SimpleHTTPRequestHandler, directory="index")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"https://127.0.0.1:{server.server_port}")
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
            monkeypatch.delenv(name, raising=False)
        yield
        server.shutdown()


def test_an_untrusted_index_names_the_setting_that_trusts_it(private_index, monkeypatch):
    with pytest.raises(BuildError, match=r"certificate is not trusted\. Set SSL_CERT_FILE"):
        releases("tiny")
    monkeypatch.setenv("SSL_CERT_FILE", str(Path("cert.pem").absolute()))
    assert list(map(str, releases("tiny"))) == ["1.0"]
