import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import workbook as wb
from tests.support import descendants_of_test
from workbook.errors import SubjectError


def run(source, subject=None, **arguments):
    return wb.Workload(source=source, name="cell").on(subject or wb.Subject(), **arguments).run()


def test_prints_cannot_corrupt_the_protocol():
    source = (
        "import os\ndef case(n):\n    os.write(1, b'\\0' * 10**6)\n    print('x')\n    return n + 1"
    )
    assert run(source, n=2) == 3


def test_a_traceback_points_at_the_workloads_own_line():
    with pytest.raises(SubjectError) as caught:
        run("x = 0\ndef case():\n    return 1 / x")
    assert 'File "<cell>", line 3, in case\n    return 1 / x' in str(caught.value)
    assert "serve.py" not in str(caught.value)
    assert (caught.value.failure.kind, caught.value.failure.exception) == (
        "raised",
        "ZeroDivisionError",
    )


@pytest.mark.parametrize(
    ("fault", "summary"),
    [
        ("ctypes.string_at(0)", "was killed by SIGSEGV"),
        ("os._exit(3)", "exited with status 3"),
        ("raise SystemExit(0)", "raised SystemExit: 0"),
        ("time.sleep(99) if not os.fork() else os.abort()", "was killed by SIGABRT"),
    ],
)
def test_a_crash_is_reported_with_its_signal_and_last_output(fault, summary):
    with pytest.raises(SubjectError) as caught:
        run(f"import ctypes, os, time\ndef case():\n    print('last words')\n    {fault}")
    assert caught.value.failure.summary == summary
    assert "last words" in caught.value.failure.details
    assert not descendants_of_test()


def test_a_flood_is_cut_to_its_head_and_tail():
    with pytest.raises(SubjectError) as caught:
        run("print('head')\nfor _ in range(50): print('x' * 10**6)\nprint('tail')\n1 / 0")
    details = caught.value.failure.details
    assert "head" in details and "tail" in details and len(details) < 10_000


def test_children_go_with_the_process_even_when_they_detach():
    source = """
import subprocess
def case():
    detached = subprocess.Popen(["sleep", "99"], start_new_session=True)
    return detached.pid, subprocess.Popen(["/bin/sleep", "99"], env={}).pid
"""
    pids = run(source)
    _, alive = psutil.wait_procs([psutil.Process(p) for p in pids if psutil.pid_exists(p)], 0.5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_subject_inherits_blas_settings_but_not_our_python(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", "/elsewhere")
    monkeypatch.setenv("OPENBLAS_MAIN_FREE", "1")
    seen = run(
        "import os\ndef case(): return dict(os.environ)", wb.Subject(env={"HERE": "{prefix}/x"})
    )
    assert "PYTHONPATH" not in seen
    assert seen["OPENBLAS_MAIN_FREE"] == "1"
    assert seen["HERE"] == f"{sys.prefix}/x"
    assert seen["PATH"].split(os.pathsep)[0] == str(Path(sys.executable).parent)


def test_an_existing_interpreter_is_used_as_it_is():
    base = Path(sys.base_prefix, "bin", "python3")
    assert (
        run("import sys\ndef case(): return sys.prefix", wb.Subject(python=base)) == sys.base_prefix
    )


def test_the_agent_runs_on_python_3_6():
    subject = wb.Subject("numpy==1.17.0", python="3.6")
    source = "import sys, numpy\ndef case(x): return sys.version_info[:2], numpy.float32(x / 3)"
    version, third = run(source, subject, x=1)
    assert version == (3, 6) and third.dtype == "float32" and third == pytest.approx(1 / 3)


def test_loaded_blas_libraries_are_listed():
    with wb.Workload(source="import numpy").start(wb.Subject()) as process:
        assert any("blas" in Path(path).name for path in process.libraries())


def test_a_value_that_cannot_cross_says_what_can():
    with pytest.raises(SubjectError, match="cannot leave its process"):
        run("def case(): return object()")


@pytest.mark.parametrize(
    ("source", "facts"),
    [
        ("def describe(): return {'library': 1}", {"library": "1"}),
        ("from sibling import describe", {"library": "2"}),
        ("def describe(table): return {'library': 3}", {}),
        ("from sysconfig import get_config_vars as describe", {}),
    ],
)
def test_facts_come_from_the_workload_or_a_file_beside_it(source, facts):
    Path("sibling.py").write_text("def describe(): return {'library': 2}")
    Path("work.py").write_text(source)
    with wb.Workload("work.py").start(wb.Subject()) as process:
        assert process.request("describe")["facts"] == facts


def test_a_long_temporary_folder_leaves_a_workload_room_for_a_socket():
    source = "import multiprocessing\ndef case(): return multiprocessing.Manager().list([1])[0]"
    code = f"import workbook as wb; print(wb.Workload(source={source!r}).on(wb.Subject()).run())"
    with tempfile.TemporaryDirectory(prefix="x" * 43, dir="/tmp") as folder:
        ran = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {"TMPDIR": folder},
            capture_output=True,
            text=True,
        )
    assert ran.stdout == "1\n", ran.stderr
