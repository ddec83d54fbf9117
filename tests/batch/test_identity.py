"""No point is lost, and none is reused once something that it read has changed."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

import workbook as wb
from tests.support import (
    CLAIM,
    FIXTURES,
    WORKBOOK,
    cli,
    investigation,
    publish_wheels,
    run_points,
    wait_for,
    write_files,
)
from workbook.batch import reuse

AWKWARD = [
    *(f"https://me:pw@{host}.example.invalid/models/weights-1-of-2.safetensors" for host in "ab"),
    *("endoftext", "padding", "Padding", "ошибка", "тест", "nan", "null", ""),
    *("x" * 200 + end + "x" * 200 for end in "12"),
]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["pad_token", "hub_token", "wheel", "имя"])
def test_every_point_comes_back_as_its_own_row(name):
    draw = random.Random(name)
    values = [*draw.sample(AWKWARD[2:-2], 3), *draw.choice([AWKWARD[:2], AWKWARD[-2:]])]
    values += ["s3cr3t-one", "s3cr3t-two"] if name == "hub_token" else []
    code = [sum(map(ord, value)) for value in values]
    cell = f"import workbook as wb\nk = sum(map(ord, {name}))\nwb.claim('odd', 'Odd', wb.finding(k % 2 == 1, '', value=k))"
    investigation(
        cell, params=f"matrix: {{{name}: {json.dumps(values)}}}", parameters=f"{name} = ''"
    )
    run_points()
    rows = wb.load("outputs")
    assert rows.value.tolist() == code
    assert rows.verdict.tolist() == ["reproduced" if k % 2 else "not_reproduced" for k in code]
    heads = next(
        line
        for line in Path("outputs/demo.md").read_text().splitlines()
        if line.startswith("| ") and name in line
    )
    assert len(set(heads.strip("| ").split(" | "))) == len(values) + 1
    assert name != "pad_token" or "<secret>" not in Path("outputs/demo.csv").read_text()
    for path in Path("outputs").rglob("*"):
        text = path.name + (path.read_text(errors="ignore") if path.is_file() else "")
        assert "s3cr3t" not in text and "me:pw" not in text and "me-pw" not in text, path


@pytest.mark.heavy
def test_nan_is_not_null():
    investigation(
        CLAIM.replace("n > 1", "n is None").replace("value=n", "value=1"),
        params="matrix: {n: [.nan, null]}",
        parameters="n = 1.0",
    )
    assert [point["parameters"]["n"] for point in run_points()] == ["nan", None]
    assert wb.load("outputs").verdict.tolist() == ["not_reproduced", "reproduced"]


UNANNOUNCED = """
def read(name):
    import ctypes
    c, buffer = ctypes.pythonapi, ctypes.create_string_buffer(9)
    c.read(c.open(name.encode(), 0), buffer, 8)
    return buffer.value
"""
READS = {
    "absolute": ("far/d.txt", "n = int(open(os.environ['FAR'] + '/d.txt').read())"),
    "joined": ("far/d.txt", "n = int((pathlib.Path('far') / 'd.txt').read_text())"),
    "formatted": ("d1.txt", "n = int(open(f'd{n}.txt').read())"),
    "inserted": ("far/h.py", "sys.path.insert(0, os.environ['FAR'])\nfrom h import n"),
    "run": ("h.py", "%run h.py"),
    "pythonpath": ("path/h.py", "from h import n"),
    "read and write": ("far/d.txt", "n = int(open('far/d.txt', 'r+').read())"),
    # As in any compiled reader, Python does not announce what this opens.
    "compiled": ("far/d1.txt", f"{UNANNOUNCED}n = int(read(f'far/d{{n}}.txt'))"),
    "subject": (
        "d1.txt",
        "n = wb.Workload(source='def case(n): return int(open(f\"d{n}.txt\").read())').on(wb.Subject(), n=n).run()",
    ),
}


def assert_reruns_only_on_change(change, **options):
    (first,), (second,) = run_points(**options), run_points(**options)
    change()
    (third,) = run_points(**options)
    assert [point["cached"] for point in (first, second, third)] == [False, True, False]
    assert [point["claims"][0]["value"] for point in (first, third)] == [1, 22]


@pytest.mark.heavy
@pytest.mark.parametrize("form", READS)
def test_a_file_that_was_read_counts_however_it_was_reached(form):
    path, code = Path(READS[form][0]), READS[form][1]
    path.parent.mkdir(exist_ok=True)
    prefix = "n = " if path.suffix == ".py" else ""
    path.write_text(f"{prefix}1")
    investigation("import os, pathlib, sys\nimport workbook as wb", code, CLAIM)
    paths = os.pathsep.join(filter(None, [os.path.abspath("path"), os.environ.get("PYTHONPATH")]))
    env = {"FAR": os.path.abspath("far"), "PYTHONPATH": paths}
    assert_reruns_only_on_change(lambda: path.write_text(f"{prefix}22"), env=env)


@pytest.mark.heavy
@pytest.mark.parametrize("reader", ["kernel", "subject"])
def test_a_database_counts_wherever_it_lies(reader, tmp_path_factory):
    far = tmp_path_factory.mktemp("far")

    def store(n):
        database = sqlite3.connect(far / "sales2026.db")
        database.executescript(f"drop table if exists t; create table t as select {n}")
        database.close()

    store(1)
    source = f"""
import sqlite3
def case(year=2026):
    return sqlite3.connect(f"{far}/sales{{year}}.db").execute("select * from t").fetchone()[0]
"""
    in_subject = f"import workbook as wb\nn = wb.Workload(source={source!r}).on(wb.Subject()).run()"
    investigation(in_subject if reader == "subject" else f"{source}n = case()", CLAIM)
    assert_reruns_only_on_change(lambda: store(22))


@pytest.mark.heavy
def test_a_file_that_was_absent_counts(tmp_path_factory):
    path = tmp_path_factory.mktemp("far") / "n"
    investigation(f"import os\nn = 22 if os.path.exists({str(path)!r}) else 1", CLAIM)
    assert_reruns_only_on_change(path.touch)


@pytest.mark.heavy
def test_every_case_is_watched_however_alike_their_paths(tmp_path_factory):
    far = tmp_path_factory.mktemp("far")
    paths = [far / x / "measurements/results_table.txt" for x in "ab"]
    write_files(dict.fromkeys(paths, "1"))
    cell = f"""
        import workbook as wb
        work = wb.Workload(source="def case(path): return int(open(path).read())")
        for x in "ab":
            n = work.on(wb.Subject(), path=f"{far}/{{x}}/measurements/results_table.txt").run()
    """
    investigation(cell, CLAIM)
    assert_reruns_only_on_change(lambda: paths[1].write_text("22"))


@pytest.mark.heavy
@pytest.mark.parametrize("is_beside", [False, True])
def test_a_new_file_in_a_folder_that_was_listed_counts(is_beside, tmp_path, tmp_path_factory):
    (far := (tmp_path if is_beside else tmp_path_factory.mktemp("far")) / "data").mkdir()
    (far / "1").write_text("x")
    investigation(f"import os\nn = max(map(int, os.listdir({str(far)!r})))", CLAIM)
    assert_reruns_only_on_change((far / "22").touch)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "code",
    [
        "import subprocess\nsubprocess.run(['true'])",
        "import ctypes\nctypes.CDLL(None)",
        "import socket\ns = socket.create_server(('127.0.0.1', 0))\nsocket.create_connection(s.getsockname())",
        "import workbook as wb\nwb.Workload(source='import os\\ndef case(): os.system(\"true\")').on(wb.Subject()).run()",
        "kept = open('state').read()\nopen('state', 'w').write(kept + 'x')",
    ],
    ids=["program", "compiled code", "server", "program in a subject", "its own input changed"],
)
def test_a_point_runs_again_if_its_data_cannot_be_known(code):
    Path("state").write_text("x")
    investigation(code, CLAIM)
    assert [run_points()[0]["cached"] for _ in range(2)] == [False, False]


@pytest.mark.heavy
def test_what_points_write_and_plot_is_no_reason_to_run_again():
    cell = """
        import workbook as wb
        with open(f"result{n}.txt", "w") as file:
            file.write("x")
        wb.show(wb.figure("A plot", "x", "y")[0])
        wb.Workload(source="import numpy\\ndef case(): pass").on(wb.Subject()).run()
    """
    Path("private-name.txt").write_text("which nothing reads")
    investigation(cell, CLAIM, params="matrix: {n: [1, 2]}")
    first = run_points("--out", ".")
    assert [point["cached"] for point in first + run_points("--out", ".")] == [
        False,
        False,
        True,
        True,
    ]
    assert "private-name" not in Path(first[0]["notebook"]).read_text()


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["kernel", "absolute", "globbed"])
def test_a_wheel_that_is_rebuilt_under_its_name_counts(form):
    def build(n):
        publish_wheels("dist", "tiny", {"1": f"n = {n}"})

    build(1)
    wheel = "dist/tiny/tiny-1-py3-none-any.whl"
    path = {
        "absolute": repr(os.path.abspath(wheel)),
        "globbed": "glob.glob('dist/*/*.whl')[0]",
    }.get(form)
    if path:
        work = "wb.Workload(source='import tiny\\ndef case(): return tiny.n')"
        investigation(
            f"import glob\nimport workbook as wb\nn = {work}.on(wb.Subject({path})).run()", CLAIM
        )
        assert_reruns_only_on_change(lambda: build(22))
        return
    params = 'matrix: {v: ["1"]}\nkernel: {pip: ["./dist/tiny/tiny-{v}-py3-none-any.whl"]}'
    investigation("import tiny\nprint(tiny.n)", params=params)
    assert [run_points()[0]["cached"] for _ in range(2)] == [False, True]
    build(22)
    (point,) = run_points()
    assert not point["cached"] and '"22\\n"' in Path(point["notebook"]).read_text()


@pytest.mark.heavy
def test_any_variable_but_a_terminals_counts():
    investigation(CLAIM)
    settings = [{}, {"SHLVL": "9", "SSH_TTY": "x"}, {"JAX_ENABLE_X64": "1"}, {"MYLIB_FAST": "1"}]
    assert all(map(reuse._counts, ("SORT_KEY", "DATASET_ID", "DETERMINISTIC")))
    assert [run_points(env=env)[0]["cached"] for env in settings] == [False, True, False, False]


@pytest.mark.heavy
def test_a_point_whose_input_changed_is_marked_and_takes_no_blame():
    Path("helper.py").write_text("n = 5")
    investigation("from helper import n", CLAIM, params="matrix: {i: [1, 2]}", parameters="i = 1")
    run_points()
    Path("helper.py").write_text("n = -1")
    printed = cli("run", "demo", "--only", "i=1").stdout
    assert "Out of date on i 2" in printed and "reproduced on i 2" not in printed
    assert "Out of date on i 2" in Path("outputs/demo.html").read_text()
    assert "ut of date" not in cli("run", "demo").stdout


@pytest.mark.heavy
def test_a_run_prints_its_own_answer_whatever_else_writes_to_the_folder():
    wait = "import os, time\nopen('started', 'w').close()\nwhile n == 1 and not os.path.exists('go'): time.sleep(0.05)"
    investigation(wait, CLAIM, params="matrix: {n: [1]}\nfull: {matrix: {n: [7]}}")
    with subprocess.Popen([*WORKBOOK, "run", "demo"], stdout=subprocess.PIPE, text=True) as first:
        wait_for(Path("started").exists)
        assert "n is 7." in cli("run", "demo", "--full").stdout
        Path("go").touch()
        assert "n is 1." in first.communicate()[0]


@pytest.mark.heavy
def test_a_record_that_disagrees_with_its_notebook_is_not_believed():
    investigation(CLAIM)
    record = Path(run_points()[0]["notebook"]).with_suffix(".json")
    record.write_text(record.read_text().replace("not_reproduced", "reproduced"))
    printed = cli("report", "outputs").stdout
    assert "was altered" in printed and "not reproduced" in printed
    assert not run_points()[0]["cached"]


@pytest.mark.heavy
def test_parameters_come_from_the_command_line():
    investigation(CLAIM, params="matrix: {n: [1, 2]}", parameters="n = 1\nsizes = [1]\nname = ''")
    points = run_points(
        "-p", "n", "-3", "-p", "n", "4", "-p", "sizes", "[5, 6]", "-p", "name", "1.10"
    )
    assert [point["parameters"] for point in points] == [
        {"n": n, "sizes": [5, 6], "name": "1.10"} for n in (-3, 4)
    ]
    assert "-p n -3" in Path("outputs/demo.md").read_text()
    for words, said in (
        (["nn", "1"], "Did you mean 'n'?"),
        (["n", "x"], "a whole number"),
        (["n"], "a name and a value"),
    ):
        result = cli("run", "demo", "-p", *words)
        assert result.returncode == 2 and said in result.stderr


def test_a_missing_wheel_says_where_it_was_sought():
    with pytest.raises(wb.WorkbookError, match=f"no wheel at {Path.cwd()}/dist/a-1"):
        wb.Subject("dist/a-1-py3-none-any.whl")


def test_a_pool_that_is_smaller_than_was_asked_is_reported():
    cell = """
        import workbook as wb
        subject = wb.Subject(env={"OPENBLAS_NUM_THREADS": 999})
        wb.Workload(source="import numpy\\ndef case(): pass").on(subject).run()
    """
    investigation(cell, CLAIM)
    assert "With OPENBLAS_NUM_THREADS=999, OpenBLAS really ran" in cli("run", "demo").stdout


def test_two_runs_of_the_release_merge_into_a_history():
    shutil.copytree(FIXTURES / "format-1", "later")
    (path,) = Path("later/sample").glob("9-*.json")
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"finished": "2030-01-01T00:00:00+00:00"}))
    assert cli("report", FIXTURES / "format-1", "later", "--out", "both").returncode == 0
    assert "slower at n 9: reproduced in all 2 runs" in Path("both/sample.md").read_text()
    runs = wb.load(FIXTURES / "format-1", "later").query("claim == 'slower'")
    assert sorted(runs.n) == [0, 1, 9, 9, 13]
