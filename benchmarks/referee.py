"""Generated scripts, judged by workbook and by running both sides with bare Python."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import workbook as wb
from benchmarks.common import Rows, trials

SCRIPTS, BUDGET = 500, 4
BARE_RUNS = 8  # in fewer, an item of a shuffled set can keep its place by chance
PLAIN_SECONDS, PLAIN_MIB = 0.1, 50  # more than this, in every run, a person would notice
VERSIONS = {"good": "1.4.2", "bad": "1.5.0"}
LIBRARY = f"""
import os
BAD = os.environ["SIDE"] == "bad"
__version__ = {VERSIONS}[os.environ["SIDE"]]
def pick(good, bad):
    return bad if BAD else good
"""
# A small process starts the script, since a child of ours would be charged with our own memory.
MEASURED = """
import resource, subprocess, sys
status = subprocess.call([sys.executable, "-B", sys.argv[1]])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""
HEAD = """
import concurrent.futures, datetime, json, logging, os, pathlib, random, subprocess, sys
import tempfile, threading, time, timeit, uuid, warnings
import lib
"""
HARMLESS = [
    "start = time.perf_counter()\nsum(range(20_000))\nprint('took', time.perf_counter() - start)",
    "began = time.time()\nprint(f'{sum(range(9))} in {time.time() - began:.6f}s')",
    "tick = time.monotonic()\nprint('seconds:', round(time.monotonic() - tick, 1))",
    "then = datetime.datetime.now()\nprint(then, datetime.datetime.now() - then)",
    "print(min(timeit.repeat('sum(range(99))', number=20, repeat=2)))",
    "print(random.random(), random.sample(range(100), 3))",
    "print(uuid.uuid4(), os.getpid(), object())",
    "print(set('abcdef'))",
    "print('lib', lib.__version__, sys.version)",
    "print(f'running {lib.__version__} from {lib.__file__}')",
    "print(os.getcwd())\nwith tempfile.TemporaryDirectory() as folder:\n    print(folder)",
    "pathlib.Path(f'out-{lib.__version__}.txt').write_text('42')",
    "os.makedirs('a/b')\npathlib.Path('a/b/m.json').write_text(json.dumps({'at': time.time()}))",
    "pathlib.Path('table.csv').write_text(f'n,clock\\n3,{time.perf_counter()}\\n')",
    "worker = threading.Thread(target=print, args=['hello'])\nworker.start()\nworker.join()",
    "with concurrent.futures.ThreadPoolExecutor() as pool:\n    print(*pool.map(abs, [-1, 2]))",
    "subprocess.run(['echo', 'child'], check=True)",
    "if lib.BAD:\n    subprocess.call(['true'])",
    "logging.basicConfig(format='%(asctime)s %(message)s')\nlogging.warning('step')",
    "try:\n    1 / 0\nexcept ZeroDivisionError:\n    logging.exception('handled')",
    "warnings.warn('old', FutureWarning)",
]
PLANTED = [
    "print('score', lib.pick(0.91, 0.52))",
    "clock = time.time()\nprint(f'{lib.pick(0.91, 0.52)} after {time.time() - clock:.5f} s')",
    "print(f'period {lib.pick(2.01, 2.84)} s')",
    "print(lib.pick('10:30', '11:30'))",
    "print(lib.pick('New York', 'NewYork'))",
    "print(lib.pick('a:\\n  b: 1', 'a:\\n    b: 1'))",
    "print(lib.pick({'a': 1, 'b': 2}, {'b': 2, 'a': 1}))",
    "print(lib.__version__, os.getpid(), lib.pick(3, 4))",
    "os.makedirs('r/s')\npathlib.Path('r/s/w.bin').write_bytes(bytes([0, lib.pick(1, 2)]))",
    "pathlib.Path('x.json').write_text(json.dumps({'acc': lib.pick(0.7, 0.6)}))",
    "pathlib.Path('x.csv').write_text(lib.pick('zip\\n00501\\n', 'zip\\n501.0\\n'))",
    "if lib.BAD:\n    os.remove('data.txt')",
    "subprocess.run(['echo', lib.pick('yes', 'no')])",
    "assert not lib.BAD",
    "if lib.BAD:\n    sys.exit(3)",
    "time.sleep(lib.pick(0.01, 0.2))",
    "len(b'x' * lib.pick(1, 100_000_000)) < 0",
]


class Seen(NamedTuple):
    """What a person sees of one run."""

    facts: frozenset[object]  # its status, each word that it printed with its place, and each file
    seconds: float
    mib: float


def script(seed: int) -> tuple[str, bool]:
    """Its source, and whether a difference was planted."""
    chance = random.Random(seed)
    pieces = chance.sample(HARMLESS, chance.randint(1, 4))
    is_planted = bool(seed % 2)
    if is_planted:
        pieces.insert(chance.randint(0, len(pieces)), chance.choice(PLANTED))
    return HEAD + "\n".join(pieces) + "\n", is_planted


def verdicts(source: str) -> tuple[bool, str, str]:
    """Whether the bare runs plainly differ, and workbook's verdict and sentence."""
    with tempfile.TemporaryDirectory() as folder:
        workload = wb.read_script(_write(source, Path(folder)))
        sides = [workload.on(wb.Subject(env={"SIDE": side}, label=side)) for side in VERSIONS]
        found = wb.compare(*sides, budget=BUDGET)
    good, bad = ([_bare_run(source, side) for _ in range(BARE_RUNS)] for side in VERSIONS)
    return _plainly_differ(good, bad), found.verdict, found.sentence


def contradicts(differ: bool, verdict: str) -> bool:
    return verdict == ("not_reproduced" if differ else "reproduced")


def _write(source: str, folder: Path) -> Path:
    (folder / "lib.py").write_text(LIBRARY)
    (folder / "data.txt").write_text("mine")
    (folder / "repro.py").write_text(source)
    return folder / "repro.py"


def _bare_run(source: str, side: str) -> Seen:
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as out:
        folder, began = Path(name), time.monotonic()
        command = [sys.executable, "-c", MEASURED, _write(source, folder)]
        result = subprocess.run(
            command, cwd=folder, env=os.environ | {"SIDE": side}, stdout=out, stderr=subprocess.PIPE
        )
        seconds = time.monotonic() - began
        status, kib = map(int, result.stderr.split()[-2:])
        out.seek(0)
        lines = out.read().replace(VERSIONS[side], "").split("\n")
        facts: set[object] = {status}
        for number, line in enumerate(lines):
            facts.update((number, *word) for word in enumerate(line.split(" ")))
        for path in filter(Path.is_file, folder.rglob("*")):
            name = str(path.relative_to(folder)).replace(VERSIONS[side], "")
            facts.add((name, path.read_bytes()))
        return Seen(frozenset(facts), seconds, kib / 1024)


def _plainly_differ(good: list[Seen], bad: list[Seen]) -> bool:
    def steady(side: list[Seen]) -> frozenset[object]:
        return frozenset.intersection(*(run.facts for run in side))

    def ever(side: list[Seen]) -> frozenset[object]:
        return frozenset.union(*(run.facts for run in side))

    if steady(good) - ever(bad) or steady(bad) - ever(good):
        return True
    is_slower = min(run.seconds for run in bad) > max(run.seconds for run in good) + PLAIN_SECONDS
    return is_slower or min(run.mib for run in bad) > max(run.mib for run in good) + PLAIN_MIB


def run(scale: float) -> Rows:
    counts = {True: Counter[str](), False: Counter[str]()}
    for seed in range(trials(SCRIPTS, scale)):
        source, is_planted = script(seed)
        differ, verdict, sentence = verdicts(source)
        counts[is_planted][verdict] += 1
        counts[is_planted]["contradictions"] += contradicts(differ, verdict)
        if contradicts(differ, verdict) or verdict == "inconclusive":
            print(f"Seed {seed} is {verdict}: {sentence}", flush=True)
    for is_planted, count in counts.items():
        names = ("reproduced", "inconclusive", "not_reproduced", "contradictions")
        yield {"planted": is_planted, **{name: count[name] for name in names}}
