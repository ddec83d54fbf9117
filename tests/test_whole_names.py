"""Versions, names and values are never cut, or matched as parts of others."""

import tracemalloc
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json, write_files, write_notebook
from workbook.files import read_text
from workbook.records import ipynb
from workbook.subjects.labels import labels

GOOD, BAD, FIXED = "2.32.0.20240521", "2.32.0.20240602", "2.32.0.20240712"


@pytest.fixture
def tiny(index):
    index("tiny", {GOOD: "def f(): return 1", BAD: "def f(): return 2", FIXED: "def f(): return 1"})
    needs = {"1": [f"tiny=={GOOD}"], "2": [f"tiny=={BAD}"]}
    index("tinyvision", dict.fromkeys(needs, "from tiny import f"), requires=needs)


def test_a_long_version_is_given_whole(tiny):
    write_files({"use.py": "import tiny\nprint(tiny.f())"})
    ends = ("--good", GOOD, "--bad", BAD, "--find-fix", "--budget", 2)
    printed = cli("bisect", "use.py", "tiny", *ends).stdout
    assert f"tiny {BAD} gives different results from {GOOD}" in printed
    assert f"Upgrade to tiny {FIXED}," in printed
    comment = Path("outputs/bisect-use.md").read_text()
    assert comment.count("2.32.0.202") == comment.count("2.32.0.20240")


def test_a_dependency_is_named_though_its_name_is_part_of_anothers(tiny):
    write_files({"use.py": "import tinyvision\nprint(tinyvision.f())"})
    sides = ("--good", "tinyvision==1", "--bad", "tinyvision==2", "--budget", 2)
    remarks = cli_json("compare", "use.py", *sides)["remarks"]
    assert f"These differ too, and may play a part: tiny ({GOOD} and {BAD})." in remarks


@pytest.mark.heavy
def test_advice_has_the_whole_value_and_a_label_the_part_that_differs():
    good, bad = (
        f"--xla_cpu_enable_fast_math=false --xla_cpu_multi_thread_eigen={x} --xla_dump_hlo_as_text"
        for x in ("false", "true")
    )
    write_files({"flags.py": "import os\nprint(len(os.environ['XLA_FLAGS']))"})
    sides = ("--good-env", f"XLA_FLAGS={good}", "--bad-env", f"XLA_FLAGS={bad}", "--budget", 2)
    assert f"Use XLA_FLAGS={good} for now" in cli("compare", "flags.py", *sides).stdout
    work = wb.Workload(source="")
    assert labels([work.on(wb.Subject(env={"X": value})) for value in (good, bad)]) == [
        "X=…_multi_thread_eigen=false --xla_dump_hlo…",
        "X=…_multi_thread_eigen=true --xla_dump_hlo_…",
    ]


def test_long_texts_are_quoted_where_they_differ():
    sentence = wb.difference(["x" * 300 + "left"], ["x" * 300 + "right"]).sentence
    assert "xleft to …x" in sentence and "xright" in sentence


def test_reading_a_file_allocates_about_its_size():
    write_notebook("small.ipynb", "1")
    tracemalloc.start()
    ipynb.read(Path("small.ipynb"))
    with pytest.raises(wb.WorkbookError, match="over the limit"):
        read_text(Path("/dev/zero"), limit=100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
