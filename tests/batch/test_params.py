from pathlib import Path

import pytest

from tests.support import investigation
from workbook.batch import params
from workbook.errors import InputError

DEFAULTS = (
    'version, rate = "1.0", 0.1\nfast: bool = False\nn = 1\nsizes = [1]\nname = ""\nextra = None'
)
CLEAN = """\
parameters: {rate: 0.00001, fast: true, sizes: [3], name: "café à deux"}
matrix:
  version: ["1.10", "off"]
  n: [1000]
"""
AS_TYPED = """\
parameters:
    rate: 1e-5   # a comment
    fast: yes
    sizes: 3
    name: café à deux
matrix:
  version:
  - 1.10
  - off
  n: 1e3
"""


def points(text, full=False):
    path = investigation(params=text, parameters=DEFAULTS)
    return [point.parameters for point in params.load(path, full).points]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_people_write_them(encoding, newline):
    fixed = {"rate": 1e-5, "fast": True, "sizes": [3], "name": "café à deux", "n": 1000}
    assert points(CLEAN) == [fixed | {"version": "1.10"}, fixed | {"version": "off"}]
    path = Path("dossier à part/as typed.yaml")
    path.parent.mkdir()
    path.write_text(f"notebook: ../demo.ipynb\n{AS_TYPED}", encoding, newline=newline)
    assert [point.parameters for point in params.load(path).points] == points(CLEAN)


def test_include_exclude_and_full():
    text = """
        matrix: {version: [a, b], n: [1, 2]}
        exclude: [{version: b, n: [1, 2]}]
        include: [{version: z}, {version: a, n: 1}]
        full: {matrix: {n: [5]}, include: []}
    """
    assert [(p["version"], p["n"]) for p in points(text)] == [("a", 1), ("a", 2), ("z", 1)]
    assert [(p["version"], p["n"]) for p in points(text, full=True)] == [("a", 5), ("b", 5)]


def test_a_rule_tells_false_from_zero():
    assert points("matrix: {extra: [0, false]}\nexclude: [{extra: false}]") == [{"extra": 0}]


def test_null_is_an_empty_list_and_hexadecimal_is_a_number():
    text = "include: null\nexclude: ~\nparameters: {sizes: null, n: 0x10}\nmatrix: {extra: null}"
    assert points(text) == [{"sizes": [], "n": 16, "extra": None}]


def test_anchors_and_merge_keys():
    text = "parameters: &base {n: 2}\ninclude: [{<<: *base, version: x}, {<<: *base, n: 3}]"
    assert points(text) == [{"n": 2, "version": "x"}, {"n": 3, "version": "1.0"}]


def test_what_yaml_allows_still_loads():
    text = "include:\n- {n: &n 2, name:\t!!str 1.10}\n- {n: &n 3}\n- {n: *n, version: x}\n---\n"
    assert [(p["n"], p["name"]) for p in points(text)] == [(2, "1.10"), (3, ""), (3, "")]


BOMB = "parameters:\n  extra:\n  - &a0 [x, x]\n" + "".join(
    f"  - &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(9)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "matrix: {verison: [1]}",
            "line 2: the notebook's parameters cell has no 'verison'. Did you mean 'version'",
        ),
        ("full: {matrix: {verison: [1]}}", "no 'verison'"),
        ("matirx: {}", "line 2: .*Did you mean 'matrix'"),
        ("matrix:\n  n: [1]\n  n: [2]", "line 4: duplicate key 'n', first given on line 3"),
        ("matrix:\n\tn: [1]", "line 3: .*no tabs"),
        ("matrix:\n  n: [1\ntimeout: 3", "line 3: .*brackets"),
        ("parameters:\u00a0{n: 1, fast: no}", "line 2: .*ordinary spaces"),
        ("```", "line 2: .*Markdown fence"),
        ("matrix: {n: []}", "n has no values"),
        ("matrix: {n: [1.5]}", "Give a whole number"),
        ("parameters: {rate: '1,5'}", "with a point for decimals"),
        ("parameters: {fast: maybe}", "true or false"),
        ("parameters: {extra: 1.10}", 'Write "1.10" or 1.1'),
        ("parameters: {name: !!python/name:os.system x}", "tags are not supported"),
        ("parameters: {extra: 12e45678}", "too large for a number"),
        ("reported: {n: 5}\nmatrix: {n: [1]}", "line 2: this matches no point"),
        ("issue: javascript:alert(1)", "line 2: .*web address"),
        ("matrix:\n  n: 1, 2", r"line 3: .*write \[1, 2\]"),
        ("matrix:\n\u00a0\u00a0n: [1]", "line 3: .*non-breaking spaces"),
        ("timeout: -1", "seconds above zero"),
        ("memory: 500", "with its unit"),
        ("expect: [{claim: a, verdict: reproduce}]", "Did you mean 'reproduced'"),
        ("kernel: {pip: ['a=={verison}']}", "no axis or parameter"),
        ("kernel: {pip: [--pre]}", "not a requirement"),
        (f"matrix: {{n: {list(range(101))}, version: {list(range(100))}}}", "limit of 10,000"),
        ("parameters: {extra: " + "[" * 50_000, "deeper than the limit"),
        (BOMB, "with aliases expanded"),
        ("#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_name_the_line_the_cause_and_the_fix(text, message):
    with pytest.raises(InputError, match=message):
        points(text)


def test_only_reads_values_as_the_file_does():
    plan = params.load(
        investigation(params="matrix: {version: [1.1, 1.10], rate: [1e-5, 2]}", parameters=DEFAULTS)
    )
    (narrowed,) = params.select([plan], [("version", "1.10"), ("rate", "0.00001")])
    kept = [point.parameters for point in plan.points if point.id not in narrowed.passed_over]
    assert kept == [{"version": "1.10", "rate": 1e-5}]
    with pytest.raises(InputError, match=r"Choose from 1\.1, 1\.10"):
        params.select([plan], [("version", "9")])
