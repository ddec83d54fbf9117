from pathlib import Path

import pytest

from workbook.subjects.script_source import ScriptSource


@pytest.mark.parametrize(
    ("shown", "is_set_up"),
    [
        *[(name, False) for name in ("lib.prefix", "lib.platform", "lib.version")],
        *[(name, True) for name in ("sys.prefix", "sys.version", "platform.platform()")],
        *[(name, True) for name in ("lib.__version__", "lib.version.version", "lib.__file__")],
    ],
)
def test_only_what_is_known_to_be_a_version_or_a_path_describes_the_set_up(shown, is_set_up):
    script = ScriptSource(f"import lib, platform, sys\nprint({shown})", Path())
    assert script.describes_set_up(2) == is_set_up


@pytest.mark.parametrize(
    ("source", "is_marked"),
    [
        ("from lib import case", True),
        ("from lib import case\nprint(case(1, 2))", False),
        ("case = load()\nprint(case.name)", False),
        ("def case(): pass\nif __name__ == '__main__': case()", True),
    ],
)
def test_a_name_that_the_script_uses_itself_marks_nothing(source, is_marked):
    assert ScriptSource(source, Path()).defines_case == is_marked


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("while True: f()", {1}),
        ("while True:\n try: f()\n except OSError: pass", {1}),
        ("try:\n while True: f()\nexcept KeyboardInterrupt: pass", {2}),
        ("try:\n while True: f()\nexcept StopIteration: pass", set()),
        ("with suppress(EOFError):\n while True: f()", set()),
        ("def main():\n while True: f()\ntry: main()\nexcept: pass", set()),
        ("while True: f() or sys.exit()", set()),
    ],
)
def test_a_loop_that_an_exception_may_end_is_not_endless(source, lines):
    assert ScriptSource(source, Path()).endless == lines
