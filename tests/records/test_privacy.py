"""Nothing that is meant for sharing holds the user's data or credentials."""

import base64
import functools
import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from uv import find_uv_bin

import workbook as wb
from tests.support import cli, downloads, publish_wheels, write_files
from workbook.credentials import hidden_in_text, hidden_in_variable
from workbook.notebook import figures, markup
from workbook.records.privacy import scrub

MARK = "MARK"
WHEEL, INDEX = "py3-none-any.whl", "simple"
K = ("--good-env", "K=1", "--bad-env", "K=2", "--budget", "2")
FILES = {
    "config.json": '{"rows": 3, "password": "MARKconfig"}',
    "data/salaries.csv": "customer,salary\nMARKone,91000\nMARKtwo,52000\n",
    "log.txt": "MARKearlier 1\nMARKlater 2\n",
    "doomed.txt": "MARKdeleted",
    "weights.bin": b"\0MARKbinary",
    "as_data.py": "# MARKread as text, and never imported",
    "unread.txt": "MARKunread",
    "helper.py": "def double(x): return 2 * x\n",
}
SCRIPT = """
import csv, json, os
import pandas as pd
import helper, tiny

factor = tiny.f()
config = json.load(open("config.json"))
rows = list(csv.DictReader(open("data/salaries.csv")))
config["rows"] *= factor
by_name = {row["customer"]: row["salary"] for row in rows} | {"factor": factor}
line = f"{rows[0]['customer']} {factor} {rows[1]['customer']} {factor}"
names = {row["customer"] for row in rows} | {str(factor)}
cache = {(config["password"], factor): 1}
tuples = {(row["customer"], factor) for row in rows}
blob = open("weights.bin", "rb").read() + bytes([factor])
kinds = pd.Series([row["customer"] for row in rows] + [str(factor)], dtype="category")
header = "Bearer " + os.environ["SIDE_TOKEN"]
address = os.environ["DATABASE"] + "&n=" + str(factor)
size = len(open("as_data.py").read())
with open("log.txt", "a") as log:
    log.write(f"now {'one' if factor == 1 else 'two'}\\n")
if factor == 2:
    os.remove("doomed.txt")
print(helper.double(factor))
"""


def shared_texts():
    """Every output, by its name, and every download of a page."""
    for path in filter(Path.is_file, Path("outputs").rglob("*")):
        yield str(path), path.name.encode() + path.read_bytes()
        if path.suffix == ".html":
            yield from downloads(path).items()


def assert_no_mark(*printed):
    encoded = [base64.b64encode(b"x" * n + MARK.encode() + b"binary")[4:-4] for n in range(3)]
    texts = [*shared_texts(), *(("the terminal", text.encode()) for text in printed)]
    assert len(texts) > 10
    for name, text in texts:
        at = text.find(MARK.encode())
        assert at < 0, (name, text[max(at - 200, 0) : at + 50])
        assert not any(one in text for one in encoded), name


@pytest.fixture
def server():
    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=Path("served").absolute())
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["compare", "why"])
def test_no_planted_marker_reaches_any_output(command, server):
    write_files(FILES | {"repro.py": SCRIPT})
    publish_wheels("served/MARKpath", "tiny", {v: f"def f(): return {v}" for v in "12"})
    address = f"http://MARKuser:MARKpw@{server}/MARKpath/tiny/tiny-%s-{WHEEL}?token=MARKquery"
    write_files({"good.txt": f"tiny @ {address % 1}\n"})
    variables = {
        "DATABASE": "postgres://MARKme:MARK/p@ss@example.invalid/sales?sslkey=MARKssl",
        "HOOK": "https://example.invalid/services/MARKhook",
        "PROXY": "me:MARKbare@example.invalid:80",
        "DSN": "host=db password=MARKdsn",
        "PASSWORD": "MARK",
        "DB_PASS": "MARKpass",
        "MYSQL_PWD": "MARKpwd",
        "AUTHORIZATION": "Basic MARKbasic",
        "SETTINGS": '{"password": "MARKjson"}',
        "api_key": "MARK_lower*case&<",
    }
    result = cli(
        *(command, "repro.py", "--good", "good.txt", "--bad", f"tiny @ {address % 2}"),
        *("--good-env", "SIDE_TOKEN=MARKgood/1", "--bad-env", "SIDE_TOKEN=MARKbad/2"),
        *("--good-env", "MIRROR=https://MARKa:" + "MARKlong" * 9 + "@example.invalid"),
        *(word for pair in variables.items() for word in ("--env", "=".join(pair))),
        *("--budget", 2, "--measure", "value"),
        env={"INHERITED_SECRET": "MARKinherited", "OTHER": "MARKother", "NO_PROXY": "127.0.0.1"},
    )
    assert "from 2 to 4" in result.stdout, result.stderr
    assert_no_mark(result.stdout, result.stderr)
    assert "travel with it: helper.py." in result.stdout
    assert "(--attach): as_data.py, config.json, data/salaries.csv and weights.bin" in result.stdout
    assert "…1… to …2…" in Path(f"outputs/{command}-repro.html").read_text()


@pytest.mark.heavy
def test_an_index_that_a_file_names_keeps_its_address_to_itself(server):
    publish_wheels("served/MARKlinks", "tiny", {v: f"n = {v}" for v in "12"})
    links = f"--find-links http://{server}/MARKlinks/tiny/\n"
    write_files({f"{v}.txt": f"tiny=={v}\n{links}" for v in "12"})
    write_files({"repro.py": "import tiny\nprint(tiny.n)"})
    options = ("--good", "1.txt", "--bad", "2.txt", "--measure", "value", "--budget", 2)
    result = cli("compare", "repro.py", *options, env={"NO_PROXY": "127.0.0.1"})
    assert result.returncode == 0, result.stderr
    assert_no_mark(result.stdout, result.stderr)


@pytest.mark.heavy
def test_a_marked_script_carries_no_data_and_its_labels_no_login():
    script = "import os\ndef case(): return len(open('log.txt').read()) + len(os.environ['DB'])"
    write_files(FILES | {"repro.py": script})
    good, bad = (f"DB=mysql://me:{'MARK' * n}@example.invalid/{n}" for n in (12, 13))
    result = cli("compare", "repro.py", "--good-env", good, "--bad-env", bad, "--measure", "value")
    assert "(--attach): log.txt." in result.stdout, result.stderr
    assert_no_mark(result.stdout, result.stderr)


@pytest.mark.heavy
def test_a_path_in_the_copy_loses_the_home_folder_too(tmp_path):
    write_files(
        {"MARK/work/repro.py": "import os\nprint(os.path.abspath('m.pt'), 'v' + os.environ['K'])"}
    )
    options = ("--measure", "value", "--out", tmp_path / "outputs")
    cli("compare", "repro.py", *K, *options, cwd="MARK/work", env={"HOME": str(tmp_path / "MARK")})
    assert "+./m.pt v2" in Path("outputs/compare-repro.md").read_text()
    assert_no_mark()


@pytest.mark.heavy
def test_an_attached_file_travels_and_the_script_harms_no_readers_folder():
    script = """import os
print(len(open("data/salaries.csv").read()) * int(os.environ["K"]), len(open(f"lo{'g'}.txt").read()))
for name in ("log.txt", "data/salaries.csv"):
    with open(name, "w") as file:
        file.write("overwritten")
"""
    write_files(FILES | {"repro.py": script})
    result = cli("compare", "repro.py", *K, "--measure", "value", "--attach", "data/salaries.csv")
    assert "travel with it: data/salaries.csv." in result.stdout and "): log.txt." in result.stdout
    assert "It holds a copy of data/salaries.csv." in Path("outputs/compare-repro.html").read_text()
    standalone = downloads("outputs/compare-repro.html")["compare-repro-repro.py"]
    assert b"MARKone" in standalone and b"MARKearlier" not in standalone
    theirs = {"reader/log.txt": "abc", "reader/data/salaries.csv": "theirs"}
    write_files(theirs | {"reader/s.py": standalone})
    variables = os.environ | {"PATH": f"{Path(sys.executable).resolve().parent}:{os.defpath}"}
    command = [find_uv_bin(), "run", "--quiet", "s.py"]
    shown = subprocess.run(command, cwd="reader", env=variables, capture_output=True, text=True)
    assert "K=1: 44 3\n" in shown.stdout and "K=2: 88 3\n" in shown.stdout, shown.stderr
    assert {name: Path(name).read_text() for name in theirs} == theirs


@pytest.mark.parametrize(
    ("name", "words"),
    [("absent", "Cannot attach"), ("data", "Cannot attach"), ("big", "room for 1 MB")],
)
def test_what_cannot_be_attached_is_refused_at_once(name, words):
    write_files(FILES | {"repro.py": "print(1)", "big": "x" * 1_000_001})
    result = cli("compare", "repro.py", "--attach", name)
    assert result.returncode == 2 and words in result.stderr and not Path("outputs").exists()


ADDRESSES = [
    "https://MARK@example.invalid/a",
    "https://me:MARK@MARK@example.invalid/a",
    "https://me:MARK/MARK@example.invalid/a",
    "https://me:1MARK#MARK@example.invalid",
    "https://example.invalid/a.csv?X-Amz-Signature=MARK_a*b&b=MARK",
    "https://example.invalid/a?MARK",
    "https://example.invalid/a#access_token=MARK",
    f"https://example.invalid/t/MARK/a-1-{WHEEL}?t=MARK#sha256=00",
    f"https://me:MARK@example.invalid/MARK/{INDEX}/",
    "a @ https://example.invalid/MARK/a-1.tar.gz?MARK",
    "a @ https://example.invalid/download/MARK",
    "a @ git+https://x:MARK@example.invalid/a.git@v1?MARK",
    "jdbc:sqlserver://example.invalid;user=MARK;password=MARK",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_loses_its_credentials_in_every_spelling(address):
    for text in (
        address,
        markup.escape(address),
        markup.to_html(markup.escape(address)),
        repr(address),
    ):
        assert MARK not in (hidden := hidden_in_text(text))
        assert hidden_in_text(hidden) == hidden
    if " @ " in address:
        assert MARK not in wb.Subject(address).label


@pytest.mark.parametrize(
    "text",
    [
        "[a](https://example.invalid/issues/1#issuecomment-2), https://example.invalid/bug?id=7",
        "a @ git+https://example.invalid/a.git@v1#subdirectory=python",
        "http://example.invalid:8080/a@b",
        "https://example.invalid/data/simple-table.csv",
        'f"https://example.invalid/a?key={key}"',
        "Is it https://example.invalid/a? Yes; at 1.",
    ],
)
def test_an_address_without_credentials_stays_whole(text):
    assert hidden_in_text(text) == text


def test_code_stays_code_when_its_address_is_scrubbed():
    source = repr(
        'x = "https://example.invalid/?a=MARK"  # https://example.invalid/?b=MARK\nprint(x)'
    )
    assert eval(hidden_in_text(source)).endswith("?b=<secret>\nprint(x)")


def test_a_secret_is_found_however_it_was_escaped():
    secret = "MARK_*&<'\"é"
    spellings = [secret, markup.escape(secret), markup.to_html(markup.escape(secret))]
    assert MARK not in str(scrub(spellings, settings={"env": {"MY_TOKEN": secret}}))
    assert hidden_in_variable("XLA_FLAGS", "--a=b --c=d:e") == "--a=b --c=d:e"


def test_a_plot_draws_no_private_text(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "MARKtoken")
    figure, axes = wb.figure(f"{Path.home()}/data", "https://MARK@example.invalid", "MARKtoken")
    figures.show(figure)
    assert figure.get_suptitle() == "~/data" and MARK not in axes.get_xlabel() + axes.get_ylabel()
