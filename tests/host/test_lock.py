import subprocess
import sys
import time
from pathlib import Path

from tests.support import wait_for

HOLD = """
import sys, pathlib
from workbook import progress
from workbook.host import lock
name = sys.argv[2]
progress.listen(lambda update: update.text and pathlib.Path(name + ".waits").touch())
with getattr(lock, sys.argv[1])():
    pathlib.Path(name).touch()
    if sys.stdin.readline():
        with lock.exclusive():
            pathlib.Path(name + ".alone").touch()
"""


def hold(mode, name):
    return subprocess.Popen([sys.executable, "-c", HOLD, mode, name], stdin=subprocess.PIPE)


def test_a_waiting_timer_blocks_new_sharers_and_death_releases():
    first = hold("shared", "first")
    wait_for(Path("first").exists)
    timer = hold("exclusive", "timer")
    wait_for(Path("timer.waits").exists)
    late = hold("shared", "late")
    wait_for(Path("late.waits").exists)
    first.kill()
    wait_for(Path("timer").exists)
    time.sleep(0.2)
    assert not Path("late").exists()
    timer.communicate()
    wait_for(Path("late").exists)
    late.communicate()
    first.communicate()


def test_two_sharers_that_both_want_the_whole_do_not_deadlock():
    sharers = [hold("shared", name) for name in "ab"]
    wait_for(lambda: Path("a").exists() and Path("b").exists())
    for sharer in sharers:
        sharer.stdin.write(b"go\n")
        sharer.stdin.flush()
    for sharer in sharers:
        sharer.communicate(timeout=60)
    assert Path("a.alone").exists() and Path("b.alone").exists()
