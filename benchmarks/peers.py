"""asv and pyperf with their default settings, and a threshold of 2%."""

import json
import sys
from pathlib import Path

import numpy

from benchmarks import workloads
from benchmarks.common import module, timed


def pyperf(name: str, ratio: float) -> tuple[str, float]:
    """Whether it finds the second side slower, faster or the same; and the seconds it took."""
    seconds = 0.0
    for side, factor in (("good", 1), ("bad", ratio)):
        script = workloads.source(name, workloads.units_for(factor))
        Path("bench.py").write_text(
            f"{script}import pyperf\npyperf.Runner().bench_func('case', case)"
        )
        Path(f"{side}.json").unlink(missing_ok=True)
        options = ["--quiet", "--copy-env", "--output", f"{side}.json"]
        seconds += timed(sys.executable, "bench.py", *options)[0]
    spent, output = timed(*module("pyperf"), "compare_to", "--min-speed=2", "good.json", "bad.json")
    return next((word for word in ("slower", "faster") if word in output), "same"), seconds + spent


class Asv:
    """A project with a commit for each planted ratio, and its environment built beforehand."""

    def __init__(self, ratios: tuple[float, ...]) -> None:
        self.folder = Path("asv-project").absolute()
        (self.folder / "benchmarks").mkdir(parents=True)
        settings = {"version": 1, "project": "planted", "repo": ".", "branches": ["main"]}
        settings |= {"environment_type": "virtualenv", "build_cache_size": 8}
        settings |= {"matrix": {"req": {"numpy": [numpy.__version__]}}}
        modules = [f"planted{i}" for i in range(len(workloads.SET_UP))]
        files = {
            "asv.conf.json": json.dumps(settings),
            "setup.py": (
                "import setuptools\nsetuptools.setup(name='planted', version='1',"
                f" py_modules={modules})"
            ),
            "benchmarks/__init__.py": "",
        }
        for name in modules:
            files[f"benchmarks/{name}_bench.py"] = (
                f"from {name} import case\ndef time_case(): case()"
            )
        self._git("init", "--initial-branch=main")
        for tag, ratio in [("good", 1.0), *((f"x{ratio}", ratio) for ratio in ratios)]:
            for name, workload in zip(modules, workloads.SET_UP, strict=True):
                files[f"{name}.py"] = (
                    f"# {tag}\n{workloads.source(workload, workloads.units_for(ratio))}"
                )
            for path, text in files.items():
                (self.folder / path).write_text(text)
            self._git("add", ".")
            self._git(
                "-c", "user.name=bench", "-c", "user.email=bench@example.org", "commit", "-m", tag
            )
            self._git("tag", tag)
        self.run("machine", "--yes")

    def compare(self, name: str, ratio: float) -> tuple[str, float]:
        pattern = f"planted{list(workloads.SET_UP).index(name)}"
        seconds, output = self.run(
            "continuous", "--factor=1.02", f"--bench={pattern}", "good", f"x{ratio}"
        )
        for words, verdict in (
            ("DECREASED", "slower"),
            ("INCREASED", "faster"),
            ("NOT SIGNIF", "same"),
        ):
            if words in output and "failed" not in output:
                return verdict, seconds
        raise RuntimeError(f"asv gave no verdict:\n{output}")

    def run(self, *arguments: str) -> tuple[float, str]:
        # `continuous` exits with 1 when it finds a slowdown, and `setup` always does.
        check = arguments[0] not in ("continuous", "setup")
        return timed(*module("asv"), *arguments, cwd=self.folder, check=check)

    def _git(self, *arguments: str) -> None:
        timed("git", *arguments, cwd=self.folder)
