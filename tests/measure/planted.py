"""Planted faults, and twins in which both sides are equally flaky or noisy.

Each script calls a library beside it, whose behaviour turns on the variable SIDE.
"""

from pathlib import Path

import workbook as wb

PRELUDE = """
import os, random, sys, time, warnings
BAD = os.environ["SIDE"] == "bad"
def often(share): return random.SystemRandom().random() < share
def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until: pass
kept = []
"""
CALL = "import lib\nlib.f()\n"
SHOW = "import lib\nprint(lib.f())\n"
KEEP = "import lib\nx = lib.f()\n"
CASE = "import lib\ndef case():\n    return lib.f()\n"
MAIN = (
    "import lib\ndef main():\n    n = 3\n    x = lib.f()\nif __name__ == '__main__':\n    main()\n"
)
POOL = "import multiprocessing as mp, lib\ndef job(i): return lib.f()\nif __name__ == '__main__':\n    with mp.get_context({!r}).Pool(1) as pool:\n        print(pool.map(job, [1]))\n"
TIMED = "import time, lib\ndef bench():\n    t = time.time()\n    x = lib.f()\n    print(f'got {x} in {time.time() - t:.4f}s')\nbench()\n"
NUMPY = "import numpy as np\n"

# The measure that must find it, the library and the script.
FAULTS = {
    "exception": ("error", "def f(): return 1 / (not BAD)", CALL),
    "assertion": ("error", "def f(): return BAD", "import lib\nassert not lib.f()"),
    "exit status": ("error", "def f(): sys.exit(3 * BAD)", CALL),
    "signal": ("error", "def f(): BAD and os.abort()", CALL),
    "hang": ("error", "def f(): time.sleep(99 * BAD)", CALL),
    "hang at exit": (
        "error",
        "import threading\ndef f(): threading.Thread(target=time.sleep, args=[99 * BAD]).start()",
        CALL,
    ),
    "crash at exit": ("error", "import atexit\ndef f(): BAD and atexit.register(os.abort)", CALL),
    "exception in a thread": (
        "error",
        "def f(): return 1 / (not BAD)",
        "import lib, threading\nt = threading.Thread(target=lib.f)\nt.start()\nt.join()",
    ),
    "exception in a task": (
        "error",
        "async def f(): return 1 / (not BAD)",
        "import asyncio, lib\nasyncio.run(lib.f())",
    ),
    "await at the top level": (
        "error",
        "async def f(): return 1 / (not BAD)",
        "import lib\nawait lib.f()",
    ),
    "async case": (
        "error",
        "async def f(): return 1 / (not BAD)",
        "import lib\nasync def case():\n    await lib.f()",
    ),
    "generator case": ("error", "def f(): yield 1 / (not BAD)", CASE),
    "a library's own Unavailable": (
        "error",
        "def f():\n    if BAD: raise type('Unavailable', (Exception,), {})",
        CASE,
    ),
    "intermittent failure": ("error", "def f(): assert not (BAD and often(0.35))", CALL),
    "failure for some data": ("error", "def f(): assert not (BAD and random.random() < 0.4)", CALL),
    "one more failing test": (
        "error",
        "def f(): return BAD",
        "import lib\ndef test_old(): assert False\ndef test_new(): assert not lib.f()",
    ),
    "session past a traceback": (
        "error",
        "def f(): assert not BAD",
        ">>> import lib\n>>> 1 / 0\nTraceback (most recent call last):\nZeroDivisionError\n>>> lib.f()",
    ),
    "printed number": ("value", "def f(): return 1.0 + BAD", SHOW),
    "variable": ("value", "def f(): return [1, 2 + BAD]", KEEP),
    "variable of main": ("value", "def f(): return 2 + BAD", MAIN),
    "bare expression": ("value", "def f(): return 'ab'[BAD]", ">>> import lib\n>>> lib.f()\n'a'"),
    "printed by the library": ("value", "def f(): print('n =', 2 + BAD)", CALL),
    "cut from the print": (
        "value",
        NUMPY + "def f(): return np.arange(5000) + BAD * (np.arange(5000) == 2500)",
        SHOW,
    ),
    "beside an elapsed time": ("value", "def f(): return 1.25 + BAD / 7", TIMED),
    "from a forked pool": ("value", "def f(): return BAD", POOL.format("fork")),
    "from a spawned pool": ("value", "def f(): return BAD", POOL.format("spawn")),
    "written to a file": (
        "value",
        "def f(): return str(BAD)",
        "import lib\nopen('out.txt', 'x').write(lib.f())",
    ),
    "from a data file": (
        "value",
        "def f(text): return text[BAD]",
        "import lib\nprint(lib.f(open('data.txt').read()))",
    ),
    "attribute of an object": (
        "value",
        "class Fit: pass\ndef f():\n    x = Fit(); x.score = 1.0 + BAD; return x",
        KEEP,
    ),
    "unit of a subclass": (
        "value",
        NUMPY
        + "class Q(np.ndarray): pass\ndef f():\n    x = np.ones(2).view(Q); x.unit = 'km' if BAD else 'm'; return x",
        CASE,
    ),
    "columns of an array-like": (
        "value",
        NUMPY
        + "class T:\n    columns = ['b' if BAD else 'a']\n    def __array__(self): return np.ones(2)\nf = T",
        CASE,
    ),
    "a mask that became one flag": (
        "value",
        NUMPY + "def f(): return np.ma.array([1]) if BAD else np.ma.array([1], mask=[0])",
        KEEP,
    ),
    "wrong, and sometimes NaN": (
        "value",
        "def f(): return (float('nan') if often(0.2) else 1000.0) if BAD else 1.0",
        CASE,
    ),
    "a race": ("value", "def f(): return random.SystemRandom().random() if BAD else 1.0", CASE),
    "sometimes wrong": ("value", "def f(): return 7 if BAD and often(0.5) else 1", SHOW),
    "wrong for some data": ("value", "def f(): return BAD and random.random() < 0.4", SHOW),
    "exact change beside noise": (
        "value",
        "def f(): return [random.SystemRandom().random(), 0.9 if BAD else 0.1]",
        CASE,
    ),
    "a new repr": (
        "value",
        "class N(float):\n    def __repr__(self): return 'N(%s)' % float(self) if BAD else str(float(self))\ndef f(): return [N(1.5)]",
        SHOW,
    ),
    "beside a clock that is not used": (
        "value",
        "def f(): return 0.52 if BAD else 0.91",
        "import time, lib\ndef score():\n    start = time.time()\n    return lib.f()\nprint(score())",
    ),
    "seconds as a result": ("value", "def f(): return f'period {2.01 + BAD} s'", SHOW),
    "a time of day as a result": (
        "value",
        "def f(): return 10 + BAD",
        "import datetime, lib\nprint(datetime.time(lib.f(), 30).strftime('%H:%M'))",
    ),
    "an age": ("value", "def f(): return int(time.time() // 10**6) + BAD", SHOW),
    "a time tomorrow": (
        "value",
        "from datetime import *\ndef f(): return f'{date.today() + timedelta(1)} {9 + 12 * BAD}:00'",
        SHOW,
    ),
    "the day of the skewed clock": (
        "value",
        "from datetime import *\ndef f(): return str(date.fromtimestamp(os.stat('data.txt').st_mtime) - timedelta(462 - BAD))",
        SHOW,
    ),
    "a path in a folder that both sides have": (
        "value",
        "def f(): return os.path.join(sys.prefix, 'ab'[BAD])",
        SHOW,
    ),
    "a lost space": ("value", "def f(): return 'NewYork' if BAD else 'New York'", SHOW),
    "an attribute named version": (
        "value",
        "import ipaddress\ndef f(): return ipaddress.ip_address('::1' if BAD else '1.1.1.1')",
        "import lib\n_ = lib.f()\nprint(_.version)",
    ),
    "the repr of an object with attributes": (
        "value",
        "class E:\n    def __init__(self): self.args = []\n    def __repr__(self): return 'Integral(x)' if BAD else 'x**2/2'\nf = E",
        KEEP,
    ),
    "the order of keys": ("value", "def f(): return dict.fromkeys('ba' if BAD else 'ab')", KEEP),
    "a zone": (
        "value",
        "from datetime import *\ndef f(): return datetime.fromtimestamp(0, timezone(timedelta(hours=9 * BAD)))",
        KEEP,
    ),
    "the spelling of a cell": (
        "value",
        "def f(): open('x.csv', 'w').write('zip\\n' + ('501.0' if BAD else '00501'))",
        CALL,
    ),
    "a strict xfail that passes": (
        "error",
        "def f(): assert BAD",
        "import lib, pytest\n@pytest.mark.xfail(strict=True)\ndef test_it(): lib.f()",
    ),
    "a warning that a test makes an error": (
        "error",
        "def f(): BAD and warnings.warn('soon', FutureWarning)",
        "import lib, pytest\n@pytest.mark.filterwarnings('error')\ndef test_it(): lib.f()",
    ),
    "a group of exceptions in a thread": (
        "error",
        "def f():\n    if BAD: raise ExceptionGroup('many', [ValueError()])",
        "import lib, threading\nt = threading.Thread(target=lib.f)\nt.start()\nt.join()",
    ),
    "warning in a test": (
        "warning",
        "def f(): BAD and warnings.warn('soon', FutureWarning)",
        "import lib\ndef test_it(): lib.f()",
    ),
    "warning that logging captures": (
        "warning",
        "def f(): BAD and warnings.warn('soon', FutureWarning)",
        "import lib, logging\nlogging.captureWarnings(True)\nlib.f()",
    ),
    "warning in a worker": (
        "warning",
        "def f():\n    if BAD: warnings.warn('soon', FutureWarning)",
        POOL.format("spawn"),
    ),
    "a file left open": ("warning", "def f(): BAD and open('data.txt').read()", CALL),
    "less work in a set time": (
        "time",
        "def f(): time.sleep(0.001 if not BAD else 0.004)",
        "import time, lib\nsteps, start = 0, time.time()\nwhile time.time() - start < 0.3:\n    lib.f()\n    steps += 1",
    ),
    "a timer that picks its own number of repeats": (
        "time",
        "def f(): return sum(range(10_000 if BAD else 1_000))",
        "import lib, timeit\nsteps, total = timeit.Timer(lib.f).autorange()\nprint(total / steps)",
    ),
    "a third slower": ("time", "def f(): spin(0.39 if BAD else 0.3)", CALL),
    "a short script": ("time", "def f(): spin(0.015 if BAD else 0.005)", CALL),
    "slow first call of a function": (
        "time",
        "def f():\n    kept or spin(0.3 if BAD else 0.01)\n    kept.append(1)\n    spin(0.001)",
        CASE,
    ),
    "a pause in every twelfth call": (
        "time",
        "def f():\n    kept.append(1)\n    spin(0.06 if BAD and not len(kept) % 12 else 0.002)",
        CASE,
    ),
    "warning": ("warning", "def f(): BAD and warnings.warn('soon', FutureWarning)", CALL),
    "warning in a branch": (
        "warning",
        "def f(): warnings.warn('soon', FutureWarning)",
        "import lib\nif lib.BAD:\n    lib.f()",
    ),
    "hidden warning": (
        "warning",
        "def f(): BAD and warnings.warn('soon', DeprecationWarning)",
        CALL,
    ),
    "slow statement": ("time", "def f(): spin(0.2 if BAD else 0.01)", CALL),
    "slow statement of main": (
        "time",
        "def f(): spin(0.1 if BAD else 0.005)",
        MAIN.replace("n = 3", "lib.spin(0.3)"),
    ),
    "timed by name": (
        "time",
        "def f(): spin(0.02 if BAD else 0.001)",
        "import timeit, lib\ndef test(): lib.f()\nprint(timeit.timeit('test()', number=10, globals=globals()))",
    ),
    "slow import": ("time", "spin(0.2 * BAD)", "import lib"),
    "slow first call": (
        "time",
        "def f():\n    kept or spin(0.2 * BAD)\n    kept.append(1)",
        "import lib\n%time lib.f()",
    ),
    "slow thread": (
        "time",
        "import threading\ndef f(): threading.Thread(target=spin, args=[0.2 * BAD]).start()",
        CALL,
    ),
    "many small losses": (
        "time",
        "def f(): spin(0.008 * BAD)",
        "import lib\n" + "lib.f()\n" * 20,
    ),
    "slow in some runs": ("time", "def f(): spin(0.15 if BAD and often(0.4) else 0.002)", CALL),
    "slow async case": ("time", "async def f(): spin(0.004 if BAD else 0.001)", CASE),
    "occasional pause": (
        "time",
        "def f():\n    kept.append(1)\n    spin(0.04 if BAD and not len(kept) % 5 else 0.002)",
        CASE,
    ),
    "peak": ("memory", "def f(): len(b'x' * (60_000_000 * BAD))", CALL),
    "leak in a loop": (
        "memory",
        "def f(): kept.append(b'x' * (200_000 * BAD))",
        "import lib\nfor i in range(100):\n    lib.f()",
    ),
    "leak in an endless loop": (
        "memory",
        "def f(): time.sleep(0.01); kept.append(b'x' * (500_000 * BAD))",
        "import lib\nwhile True:\n    lib.f()",
    ),
    "memory of a child": (
        "memory",
        "def f(): return len(b'x' * (90_000_000 * BAD)) < 0",
        POOL.format("fork"),
    ),
    "footprint of the set-up": ("memory", "held = b'x' * (100_000_000 * BAD)\ndef f(): pass", CASE),
    "garbage that is not collected": (
        "memory",
        "import gc\ngc.disable()\ndef f():\n    x = [b'x' * 1_000_000]\n    BAD and x.append(x)",
        CASE,
    ),
}

# What cannot be seen must not be called absent.
BLIND = {
    "returns nothing": ("def f(): pass", CASE),
    "returns something opaque": ("import threading\nf = threading.Lock", CASE),
    "only the notes of a record differ": (
        "class Bunch(dict):\n    __getattr__ = dict.get\ndef f(): return Bunch(data=[1], notes=str(BAD))",
        KEEP,
    ),
    "only inner state differs": (
        "class Fit: pass\ndef f():\n    x = Fit(); x._mode = str(BAD); return x",
        KEEP,
    ),
    "an age in another unit": ("def f(): return int(time.time() / 10 ** (5 + BAD))", SHOW),
    "no input": ("def f(): return sum(map(float, sys.stdin)) * (1 + BAD)", SHOW),
    "no argument": (
        "def f(): return BAD",
        "import sys, lib\nif len(sys.argv) < 2:\n    print('usage')\n    sys.exit()\nprint(lib.f())",
    ),
    "a lazy result": (
        "class Lazy:\n    def __dask_graph__(self): pass\n    def __array__(self): os.abort()\nf = Lazy",
        CASE,
    ),
    "noise on both sides": ("def f(): return random.SystemRandom().random()", SHOW),
}

SET_UP = """
import datetime, os, sys, tempfile, time, lib
print(lib.__version__, lib.__file__, sys.executable)
version = lib.__version__
side = os.environ["SIDE"]
start = time.perf_counter()
x = lib.f()
elapsed = time.perf_counter() - start
print(f"{x} took {elapsed:.3f}s with lib {lib.__version__}")
print(round(elapsed, 2), f"{elapsed:.2f}s")
print(datetime.datetime.now(datetime.timezone.utc).isoformat(), time.ctime(), f"{elapsed:.4f}")
os.system("date '+%Y-%m-%d %H:%M:%S.%N'")
print("on", datetime.datetime.now(), os.getpid(), object(), hex(id(x)), tempfile.mkdtemp())
print(x, {"a", "b", "c"})
"""
# Whether nothing at all should be found, the library and the script.
TWINS = {
    "versions, times and addresses": (
        True,
        "__version__ = '1.%d.0' % BAD\ndef f():\n    time.sleep(0.01 if BAD else 0.03)\n    return 42",
        SET_UP,
    ),
    "numbers drawn without a seed": (
        True,
        NUMPY
        + "def f(): return random.random(), np.random.rand(3), np.random.default_rng().random()",
        SHOW,
    ),
    "a file named after the release": (
        True,
        "__version__ = '0.19.%d' % BAD",
        "import lib\nopen(f'out-{lib.__version__}.txt', 'w').write('same')",
    ),
    # What a twin times must not end by the clock, or a fast clock would give it the same reading.
    "timings of a faster side": (
        True,
        "def f(): time.sleep(0.002 if BAD else 0.004)",
        "import lib, timeit\nprint(min(timeit.repeat(lib.f, number=1, repeat=3)))",
    ),
    "one more generator at import": (
        True,
        "import numpy.random\nBAD and numpy.random.default_rng()",
        NUMPY + "import lib\nprint(np.random.default_rng().normal(size=3))",
    ),
    "one more draw from the shared generator": (
        False,
        "BAD and random.random()",
        "import lib, random\nprint(random.random())",
    ),
    "a small child of a large process": (
        True,
        "import subprocess\ndef f():\n    if BAD: subprocess.run(['true'])",
        "import lib\n_ = b'x' * 200_000_000\nlib.f()",
    ),
    "an error that is handled and logged": (
        False,
        "import logging\ndef f():\n    try: 1 / (not BAD)\n    except Exception: logging.exception('handled')",
        CALL,
    ),
    "a reworded warning": (
        True,
        "def f(): warnings.warn('going' if BAD else 'leaving', FutureWarning)",
        CALL,
    ),
    "a short statement": (True, "def f(): spin(0.004 if BAD else 0.001)", CALL),
    "files and folders that it makes": (
        True,
        "def f(): pass",
        "import os\nos.mkdir('made')\nopen('new.txt', 'x').write('a')",
    ),
    "flaky failure": (False, "def f(): assert not often(0.3)", CALL),
    "flaky crash": (False, "def f(): often(0.5) and os.abort()", CALL),
    "flaky value": (False, "def f(): return often(0.5)", SHOW),
    "noisy array": (
        False,
        "def f(): return [random.SystemRandom().random() for _ in range(100)]",
        KEEP,
    ),
    "flaky warning": (False, "def f(): often(0.4) and warnings.warn('odd')", CALL),
    "flaky pause": (False, "def f(): spin(0.1 if often(0.3) else 0.002)", CALL),
    "flaky peak": (False, "def f(): len(b'x' * (50_000_000 * often(0.4)))", CALL),
    "both always fail": (False, "def f(): return 1 / 0", CALL),
}


def sides(library, script):
    Path("lib.py").write_text(PRELUDE + library)
    Path("data.txt").write_text("ab")
    Path("repro.py").write_text(script)
    workload = wb.read_script("repro.py")
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}  # our own plugins would take seconds in each run
    return [workload.on(wb.Subject(env=env | {"SIDE": x}, label=x)) for x in ("good", "bad")]
