"""How often each tool's verdict is right, and how long it takes."""

import json
from pathlib import Path
from statistics import mean, median

import workbook as wb
from benchmarks import workloads
from benchmarks.common import Rows, module, noise, timed, trials
from benchmarks.peers import Asv, pyperf

CONDITIONS = {"noise": 2, "quiet": 0}
# For each planted ratio: the budget in seconds, and the trials of a workload under each condition.
# Identical code needs 300 trials, so it gets a short budget. The error bound holds for any budget.
PLAN = {
    1.0: (3, {"noise": 100, "quiet": 5}),
    1.05: (10, {"noise": 20, "quiet": 5}),
    2.0: (10, {"noise": 5, "quiet": 2}),
}


def ours(scale: float) -> Rows:
    for condition, processes in CONDITIONS.items():
        with noise(processes):
            for ratio, (budget, counts) in reversed(PLAN.items()):
                for name in workloads.SET_UP:
                    work = wb.Workload(source=workloads.source(name))
                    sides = [
                        work.on(wb.Subject(env={"UNITS": workloads.units_for(r)}))
                        for r in (1, ratio)
                    ]
                    found = [
                        wb.compare_time(*sides, budget=budget)
                        for _ in range(trials(counts[condition], scale))
                    ]
                    yield {
                        "machine": condition,
                        "planted": ratio,
                        "workload": name,
                        "trials": len(found),
                        "slower": sum(one.verdict == "reproduced" for one in found),
                        "inconclusive": sum(one.verdict == "inconclusive" for one in found),
                        "interval holds": sum(
                            one.interval[0] <= ratio <= one.interval[1] for one in found
                        ),
                        "median ratio": round(median(one.ratio for one in found), 3),
                        "mean seconds": round(mean(one.seconds for one in found), 2),
                    }


def peers(scale: float) -> Rows:
    asv = Asv((1.0, 1.05))
    for ratio in (1.0, 1.05):  # builds its environment and wheels, which are not counted
        asv.run("run", "--quick", "good^!", "--bench=planted0")
        asv.run("run", "--quick", f"x{ratio}^!", "--bench=planted0")
    tools = {"asv": asv.compare, "pyperf": pyperf, "workbook compare": _command}
    plan = [
        ("noise", 1.0, list(tools), 2),
        ("noise", 1.05, list(tools), 2),
        ("noise", 2.0, list(tools)[1:], 1),
    ]
    plan += [("quiet", ratio, list(tools), 1) for ratio in (1.0, 1.05)]
    for condition, ratio, chosen, count in plan:
        with noise(CONDITIONS[condition]):
            for tool in chosen:
                names = list(workloads.SET_UP) * trials(count, scale)
                verdicts, seconds = zip(*(tools[tool](name, ratio) for name in names), strict=True)
                yield {
                    "machine": condition,
                    "planted": ratio,
                    "tool": tool,
                    "trials": len(names),
                    "slower": verdicts.count("slower"),
                    "faster": verdicts.count("faster"),
                    "mean seconds": round(mean(seconds), 1),
                }


def _command(name: str, ratio: float) -> tuple[str, float]:
    Path("planted.py").write_text(workloads.source(name))
    sides = [f"--good-env=UNITS={workloads.UNITS}", f"--bad-env=UNITS={workloads.units_for(ratio)}"]
    options = ["--budget=10", "--no-profile", "--json"]
    seconds, output = timed(*module("workbook"), "compare", "planted.py", *sides, *options)
    answer = json.loads(output)
    faster = answer["interval"][1] < 1 and answer["ratio"] < 1 / 1.02
    return (
        "slower" if answer["verdict"] == "reproduced" else "faster" if faster else "same"
    ), seconds
