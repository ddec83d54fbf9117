"""Whether a search's time and memory grow faster than its work, at ten times the size."""

import os
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import Rows, module
from benchmarks.waiting import watched
from tests.repositories import Repo, python_project
from tests.support import publish_wheels, write_files

SIDES = ["--good-env=K=1", "--bad-env=K=2"]
# Each makes its inputs in the working folder. It gives the command, and text that the answer has.
Search = tuple[list[str], str]


def tests(count: int) -> Search:
    source = "import os\n" + "".join(f"def test_{n}(): pass\n" for n in range(count))
    write_files({"test_all.py": f"{source}def test_k(): assert os.environ['K'] == '1'\n"})
    return ["why", *SIDES, "--", "pytest"], "K (1 to 2)"


def files(count: int) -> Search:
    write_files({f"data/{n}.txt": str(n) for n in range(count)})
    write_files({"repro.py": "import os\nprint(open('data/' + os.environ['K'] + '.txt').read())"})
    return ["why", "repro.py", *SIDES], "K (1 to 2)"


def packages(count: int) -> Search:
    names = [f"part{n}" for n in range(count)]
    for name in names:
        publish_wheels("../index", name, {"1": "v = 1", "2": "v = 2"})
    for side, version in (("good", 1), ("bad", 2)):
        write_files({f"{side}.txt": "".join(f"{name}=={version}\n" for name in names)})
    write_files({"repro.py": f"import {', '.join(names)}\nassert part3.v == 1"})
    return ["why", "repro.py", "--good=good.txt", "--bad=bad.txt"], "part3 (1 to 2)"


def commits(count: int) -> Search:
    repo, guilty = Repo("repo"), count // 3
    hashes = [
        repo.commit(python_project(f"broken = {n >= guilty}\nnumber = {n}")) for n in range(count)
    ]
    write_files({"work/repro.py": "import tiny\nassert not tiny.broken"})
    command = ["bisect", "work/repro.py", "./repo", f"--good={hashes[0]}", f"--bad={hashes[-1]}"]
    return command, hashes[guilty]


SIZES: dict[Callable[[int], Search], int] = {tests: 500, files: 1000, packages: 20, commits: 50}


def run(scale: float) -> Rows:
    top = Path.cwd()
    for make, size in SIZES.items():
        for count in (size, 10 * size):
            folder = top / f"{make.__name__}-{count}"
            folder.mkdir()
            os.chdir(folder)
            words, expected = make(count)
            env = ["env", f"WORKBOOK_CACHE={top}/cache-{count}"]
            if make is packages:
                env.append(f"UV_DEFAULT_INDEX={(top / 'index').as_uri()}")
            found = watched(
                [*env, *module("workbook"), words[0], "--json", *words[1:]], top / "log"
            )
            printed = (top / "log").read_text()
            assert expected in printed, printed
            yield {
                "work": f"{count:,} {make.__name__}",
                "seconds": round(found.seconds, 1),
                "MB": round(found.megabytes),
            }
