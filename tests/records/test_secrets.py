"""Secrets in the user's code and files reach nothing that is shared, and spoil no file of theirs."""

import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.records.test_privacy import MARK, assert_no_mark, shared_texts
from tests.support import cli, downloads, write_files
from workbook import credentials, named_secrets
from workbook.batch.plan import Point

QUICK = ("--good-env", "K=1", "--bad-env", "K=2", "--budget", 3)


@pytest.mark.parametrize(
    "code",
    [
        'PASSWORD = "MARKvalue"',
        "db_password: str = 'MARK\\'s'",
        "connect(host, password=b'MARKvalue')",
        "def connect(api_key='MARKvalue'): pass",
        '{"client_secret": "MARKvalue", "host": "a"}',
        "os.environ['HF_TOKEN'] = 'MARKvalue'",
        "os.getenv('DB_PASSWORD', 'MARKvalue')",
        'PRIVATE_KEY = """MARK\nMARK"""',
        "TOKEN = (\n    'MARK1234567890'\n)",
        '%time x = 1\n# API_KEY = "MARKvalue"',
        'PASSWORD = "MARK"',
        'DSN = "host=db password=MARKvalue port=1"',
        '{"Authorization": "Bearer MARKvalue", "X-Api-Key": "MARKother"}',
        'token = "MARKabcdefghijklmnopqrstuv"',
        'API_KEY = os.environ.get("API_KEY") or "MARKvalue"',
        'DB_PASS = "MARKvalue"\npwd = "MARKother"',
        'AUTH = ("alice", "MARK-value-4471")',
        'user, password = "bob", "MARKvalue"',
        'API_KEYS = ["MARKvalue", "MARKother"]',
        'SECRET_KEY = ("MARKvalue"\n    "MARKother")',
        "%env HF_TOKEN=MARKvalue\n!export API_KEY='MARKother'",
        "sh run.sh --password MARKvalue --api-key=MARKother",
        "run(['fetch', '--password', 'MARKvalue'])",
    ],
)
def test_a_named_secret_is_taken_out_of_code(code):
    for secret, shown in named_secrets.stand_ins(named_secrets.in_code(code)).items():
        code = code.replace(secret, shown)
    assert MARK not in code and "<secret>" in code


def test_only_the_strings_of_that_value_are_taken_out():
    code = 'connect(password="MARKvalue", host="database")\nprint("connected")'
    assert named_secrets.in_code(code) == {"MARKvalue": "password"}


def test_a_secret_is_hidden_where_only_its_ends_are_shown(monkeypatch):
    monkeypatch.setattr(credentials, "known", {f"MARK1111{'x' * 30}2222MARK": "<secret>"})
    shown = credentials.without_known("assert 'MARK1111xxxx...xxxxx2222MARK' == 'a...b'")
    assert shown == "assert '<secret>...<secret>' == 'a...b'"


def test_a_known_secret_is_hidden_where_it_is_escaped(monkeypatch):
    monkeypatch.setattr(credentials, "known", {"MARK\\'\"x": "<secret>"})
    assert credentials.without_known(repr("MARK\\'\"x")) == "'<secret>'"


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [("secret_key", True), ("hub_token", True), ("sort_key", False), ("pad_token", False)],
)
def test_a_secret_parameter_names_no_file(name, is_secret):
    assert (MARK not in Point({name: "MARKvalue"}, axes=(name,)).id) == is_secret


def test_an_env_files_ordinary_words_are_no_secrets_and_its_keys_are():
    lines = ["POSTGRES_PASSWORD=postgres", "JWT_KEY=secret", "CACHE_KEY_PREFIX=result"]
    lines += ["MODEL=bert-base-uncased-v2", "SHOP_SK=sk_MARK0123456789abcdefghij"]
    Path(".env").write_text("\n".join(lines))
    assert list(named_secrets.around(Path()).values()) == ["SHOP_SK"]


@pytest.mark.parametrize(
    "code",
    [
        'frame.sort(key="timestamp")\nGROUP_KEY = "customer_id"',
        'token = "identifier"\npad_token = "<padding>"',
        'print("password:", name, "is wrong")\ntext = "token=" + token + "&other"',
        'fields = ["password", "username"]\nif password == "": pass',
        'PASSWORD_FILE = "login.txt"\nAPI_KEY_VAR = "SERVICE_KEY"',
        'password = f"{first}{second}"\nlogin(password="password")',
        'author = "Somebody Else"',
        'TOKEN_URL = "https://example.invalid/oauth2/token"',
        'primary_key = "customer_id_2024"\npassword_prompt = "Your password"',
        'pwd = "/srv/project"\nrender_pass = "forward"',
        'parser.add_argument("--password", default=None)\nrun("tool --sort-key timestamp")',
    ],
)
def test_ordinary_code_has_none(code):
    assert named_secrets.in_code(code) == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_env_file_is_read_as_its_own_tools_read_it(encoding):
    lines = ["DB_PASSWORD=MARKone # note", "export API_KEY='MARK two'", "HOST=database", "run it"]
    Path(".env").write_text("\n".join(lines), encoding, newline="\r\n")
    write_files({".env.example": "DB_PASSWORD=changeme", "sub/x": ""})
    assert named_secrets.around(Path("sub")) == {"MARKone": "DB_PASSWORD", "MARK two": "API_KEY"}


@pytest.mark.heavy
def test_secrets_of_the_script_its_modules_and_its_env_file_are_hidden_and_named():
    script = """import os
import settings, windows
API_KEY = "MARKliteral"
password = open(".env").read().strip().split("=")[1]
if os.environ["K"] == "2":
    raise ValueError(f"bad: {'x' * 370} {password} {settings.PASSWORD} {windows.TOKEN} {API_KEY}")
"""
    files = {".env": "DB_PASSWORD=MARKdotenv-and-long-enough-to-be-cut\n", "repro.py": script}
    files |= {"settings.py": "PASSWORD = 'MARKmodule'", "windows.py": "TOKEN = 'MARKbinary123'\r\n"}
    write_files(files)
    result = cli("why", "repro.py", *QUICK)
    assert_no_mark(result.stdout, result.stderr)
    assert "turn up: API_KEY, DB_PASSWORD, PASSWORD and TOKEN." in result.stdout
    assert {name: Path(name).read_bytes().decode() for name in files} == files
    assert Path("outputs/why-repro-regression-test.py").exists()


@pytest.mark.heavy
def test_a_secret_among_a_commands_arguments_is_hidden():
    write_files({"run.sh": 'echo "$@"; test $K = 1'})
    command = ("sh", "run.sh", "--password", "MARKvalue", "--api-key=MARKother")
    assert cli("compare", *QUICK, "--", *command).returncode == 0
    assert_no_mark()


@pytest.mark.heavy
def test_the_users_own_copies_are_the_bytes_that_ran():
    address = "https://example.invalid/items?page=2"
    write_files({"repro.py": f"import os\nprint(int({address!r}[-1]) * int(os.environ['K']))"})
    result = cli("why", "repro.py", *QUICK, "--measure", "value")
    for report_again in (False, True):
        assert not report_again or cli("report", "outputs").returncode == 0
        for name in ("-smallest.py", "-regression-test.py", ".ipynb"):
            assert address in Path(f"outputs/why-repro{name}").read_text()
    command = [sys.executable, "-m", "pytest", "-q", "outputs/why-repro-regression-test.py"]
    assert subprocess.call(command, env={"K": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}) == 0
    shared = downloads("outputs/why-repro.html")["why-repro-regression-test-shared.py"]
    assert b"page=<secret>" in shared and b"has not been run" in shared
    assert "-shared.py" in result.stdout and "put back" in Path("outputs/why-repro.md").read_text()


@pytest.mark.heavy
def test_no_argument_is_written_out_that_the_script_did_not_hold(index):
    index("tiny", {"1": "def f(x): pass", "2": "def f(x): raise ValueError('cannot do that')"})
    lines = ["import os", "import login, tiny", "host = 'db'", "who = os.getenv('CUSTOMER')"]
    lines += ["text = f'{host} {who} {login.WORD}'", "tiny.f(text)"]
    write_files({"work/repro.py": "\n".join(lines), "work/login.py": "WORD = 'MARK'.lower()"})
    sides = ("--good", "tiny==1", "--bad", "tiny==2", "--budget", 3)
    cli("why", "work/repro.py", *sides, env={"CUSTOMER": "mark of a customer"})
    assert Path("outputs/why-repro-smallest.py").exists()
    assert not [name for name, text in shared_texts() if b"mark of a" in text or b"db mark" in text]


@pytest.mark.heavy
@pytest.mark.parametrize("source", ["open('names.txt').read()", "os.getenv('NAME')", "helper.NAME"])
@pytest.mark.parametrize(
    "ending", ["line = f'{name} {k}'", "print(helper.show(name, k, safe=True))"]
)
def test_a_cut_script_shows_no_more_than_the_users_own(source, ending, monkeypatch):
    helper = "import os\nNAME, K = 'MARK' + 'name', os.environ['K']\n"
    helper += "def show(name, k, safe=False): return k if safe else f'{name} {k}'"
    script = f"import os, helper\nk = helper.K\nname = {source}\n{ending}"
    write_files({"repro.py": script, "helper.py": helper, "names.txt": "MARKname"})
    monkeypatch.setenv("NAME", "MARKname")
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(wb.read_script("repro.py"), *sides, measure="value", budget=3)
    assert found.smallest and MARK not in "".join(found.files.values()), found.files
