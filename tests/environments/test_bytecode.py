import os
import subprocess

import workbook as wb
from workbook.environments import bytecode


def imported(subject):
    """What the package says of itself, and whether Python took it from bytecode."""
    code = "import demo; print(demo.f(), demo.f.__code__.co_filename == demo.__file__)"
    command = [subject.environment.python, "-E", "-v", "-c", code]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    lines = [line for line in ran.stderr.splitlines() if "code object" in line and "demo." in line]
    return ran.stdout.strip(), ".pyc" in lines[0]


def test_bytecode_is_passed_on_only_where_it_is_of_the_same_text(index):
    index("demo", {v: f"def f(): return {n}" for v, n in {"1": 5, "2": 5, "3": 6, "4": 5}.items()})
    subjects = [wb.Subject(f"demo=={version}") for version in "1234"]
    for subject in subjects:
        for compiled in subject.prefix.rglob("demo.*.pyc"):
            compiled.unlink()
    donor, same, other, late = subjects
    os.utime(next(same.prefix.rglob("demo.py")), (1000, 1000))
    assert imported(donor) == ("5 True", False)
    for heir in (same, other):
        bytecode.pass_on(donor.environment, heir.environment)
    assert imported(same) == ("5 True", True)
    assert imported(other) == ("6 True", False)

    edited = next(other.prefix.rglob("demo.py"))
    edited.write_text("def f(): return 5")
    os.utime(edited, (2000, 2000))
    bytecode.pass_on(other.environment, late.environment)
    assert imported(late) == ("5 True", False)
