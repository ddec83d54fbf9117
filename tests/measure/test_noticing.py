"""What nobody would notice is a remark, which names the flag that follows it."""

import pytest

import workbook as wb
from tests.measure.built import PRINT, judged, run, runs
from tests.measure.planted import NUMPY, sides
from workbook.subjects.run import Output

SHOWN = {Output("text", PRINT): "1\n"}
KEPT = "import lib\nx = lib.f()\nprint('fine')"
STAMP = (
    "class Stamp:\n    __slots__ = ()\n    def __str__(self): return {}\n"
    "    def __repr__(self): return 'Stamp(1' + ', zone=None' * BAD + ')'\ndef f(): return Stamp()"
)
MODEL = (
    "class Model:\n    def __init__(self): self.depth = {}\n"
    "    def __repr__(self): return 'Model()' if BAD else 'Model(depth=3)'\ndef f(): return Model()"
)


def compared(library, script):
    return wb.compare(*sides(library, script), budget=0)


@pytest.mark.parametrize(
    ("library", "script"),
    [
        (STAMP.format("'noon'"), KEPT),
        (STAMP.format("'noon'"), "import lib\nx = lib.f()"),
        (MODEL.format("'three'"), KEPT),
        (NUMPY + "def f(): return np.ones(2, 'int32' if BAD else 'int64')", KEPT),
        ("def f(): return random.Random(1) if BAD else None", "import lib\nlib.f()\nprint('fine')"),
    ],
)
def test_what_is_never_shown_and_changes_no_value_is_a_remark(library, script):
    found = compared(library, script)
    assert found.verdict == "not_reproduced", found.sentence
    assert any("--measure value" in remark for remark in found.remarks)


@pytest.mark.parametrize(
    ("library", "script"),
    [
        (STAMP.format("'noon' if BAD else 'one'"), KEPT),
        (MODEL.format("'two' if BAD else 'three'"), KEPT),
        (MODEL.format("'three'"), "import lib\nprint(lib.f())"),
        (
            NUMPY + "def f(): return np.ones(2, 'int32' if BAD else 'int64')",
            "import lib\nx = lib.f()",
        ),
    ],
)
def test_a_changed_value_counts_even_where_it_is_not_shown(library, script):
    assert compared(library, script).measures["value"] == "reproduced"


@pytest.mark.parametrize(
    ("first_line", "verdict"),
    [("", "not_reproduced"), ("import warnings; warnings.simplefilter('always')", "reproduced")],
)
def test_a_warning_counts_if_python_would_show_it(first_line, verdict):
    library = "def f(): BAD and warnings.warn('old', DeprecationWarning)"
    found = compared(library, f"{first_line}\nimport lib\nlib.f()")
    assert found.verdict == verdict
    assert any("--measure warning" in one for one in found.remarks) == (not first_line)


@pytest.mark.parametrize(
    ("slower", "whole", "texts", "is_faint"),
    [
        ({"seconds": 0.11}, 0.3, SHOWN, True),
        ({"seconds": 0.21}, 0.3, SHOWN, False),
        ({"seconds": 0.21}, 2, SHOWN, True),
        ({"seconds": 1.5}, 20, SHOWN, False),
        ({"seconds": 0.11}, 0.3, {}, False),  # it can be about nothing else
        ({"import_seconds": 0.6}, 1, {}, True),
        ({"import_seconds": 0.6}, 0.5, SHOWN, False),
    ],
)
def test_a_wait_is_noticed_by_its_length_and_its_share(slower, whole, texts, is_faint):
    good = {"seconds": 0.01, "import_seconds": whole, "texts": texts}
    bad = good | {name: good[name] + added for name, added in slower.items()}
    good, bad = run(**good), run(**bad)
    found = judged("time", runs(good, bad))
    assert (found.verdict, found.is_faint) == ("reproduced", is_faint)
    assert not judged("time", runs(good, bad), threshold=1.2).is_faint


@pytest.mark.parametrize(("mib", "is_faint"), [(30, True), (100, False)])
def test_a_little_more_memory_is_not_noticed(mib, is_faint):
    found = judged("memory", runs(run(texts=SHOWN), run(mib=mib, texts=SHOWN)))
    assert (found.verdict, found.is_faint) == ("reproduced", is_faint)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("import lib\nprint(lib.f())", "not_reproduced"),
        ("import lib, time\nt = time.time()\nlib.f()\nprint(time.time() - t)", "reproduced"),
    ],
)
def test_a_tenth_of_a_second_counts_only_in_a_script_that_times_it(script, verdict):
    found = wb.compare(*sides("def f(): time.sleep(0.1 * BAD)", script), budget=8)
    assert found.verdict == verdict, found.sentence
    assert any("--measure time" in one for one in found.remarks) == (verdict != "reproduced")


def test_a_loop_that_keeps_a_little_once_is_a_remark():
    library = "def f(): kept or kept.append(bytes([1]) * (1 + BAD * 4_000_000))"
    found = compared(library, "import lib\nfor i in range(3):\n    print(lib.f() and 0)")
    assert found.verdict == "not_reproduced", found.sentence
    assert any("--measure memory" in remark for remark in found.remarks)


def test_a_closed_file_that_is_left_in_a_variable_hides_no_result():
    library = "class File:\n    def __repr__(self): raise OSError('closed')\nf = File"
    assert compared(library, KEPT).verdict == "not_reproduced"
    assert compared(library, "import lib\nx = lib.f()").verdict == "inconclusive"


def test_a_binary_file_that_names_its_release_is_no_finding():
    library = "__version__ = ['1.4.2', '1.5.0'][BAD]\ndef f(): open('x.png', 'w').write(f'\\0by {__version__}')"
    found = compared(library, "import lib\nlib.f()")
    assert found.verdict == "inconclusive" and "names the release" in found.sentence
