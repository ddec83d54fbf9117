"""How often each tool's verdict is right, and how long it takes."""

import json
from collections import Counter
from statistics import mean, median

import workbook as wb
from benchmarks import workloads
from benchmarks.common import Rows, noise, timed, trials
from benchmarks.peers import Asv, pyperf

CONDITIONS = {"noise": 2, "quiet": 0}
# The condition, the planted ratio, the budget in seconds, and the trials of each workload.
# Identical code needs 300 trials, so it gets a short budget, and more of them go to the workloads
# that start quickly. The error bound holds for any budget.
PLAN = [
    ("noise", 2.0, 10, (5, 5, 5)),
    ("noise", 1.05, 10, (20, 20, 20)),
    ("noise", 1.0, 1.5, (190, 80, 30)),
    ("quiet", 2.0, 10, (2, 2, 2)),
    ("quiet", 1.05, 10, (4, 4, 4)),
    ("quiet", 1.0, 1.5, (4, 4, 4)),
]


def ours(scale: float) -> Rows:
    for condition, ratio, budget, counts in PLAN:
        for name, count in zip(workloads.SET_UP, counts, strict=True):
            work = wb.Workload(source=workloads.source(name))
            sides = [work.on(wb.Subject(env={"UNITS": workloads.units_for(r)})) for r in (1, ratio)]
            with noise(CONDITIONS[condition]):
                found = [
                    wb.compare_time(*sides, budget=budget) for _ in range(trials(count, scale))
                ]
            yield {
                "machine": condition,
                "planted": ratio,
                "workload": name,
                "trials": len(found),
                "slower": sum(one.verdict == "reproduced" for one in found),
                "inconclusive": sum(one.verdict == "inconclusive" for one in found),
                "interval holds": sum(one.interval[0] <= ratio <= one.interval[1] for one in found),
                "median ratio": round(median(one.ratio for one in found), 3),
                "mean seconds": round(mean(one.seconds for one in found), 2),
            }


def calibration(scale: float) -> Rows:
    """Through the command, beside the noise. Identical code gets the default budget."""
    for ratio, options, count in ((1.05, ["--budget=10"], 20), (1.0, [], 34)):
        for name in workloads.SET_UP:
            command = workloads.compare_command(name, ratio, *options, "--no-profile", "--json")
            with noise():
                runs = [timed(*command) for _ in range(trials(count, scale))]
            answers = [json.loads(output) for _, output in runs]
            verdicts = Counter(one["verdict"] for one in answers)
            intervals = [one["interval"] for one in answers]
            yield {
                "planted": ratio,
                "workload": name,
                **{x: verdicts[x] for x in ("reproduced", "inconclusive", "not_reproduced")},
                "interval holds": sum(low <= ratio <= high for low, high in intervals),
                "mean seconds": round(mean(seconds for seconds, _ in runs), 1),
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
                    "inconclusive": verdicts.count("inconclusive"),
                    "mean seconds": round(mean(seconds), 1),
                }


def _command(name: str, ratio: float) -> tuple[str, float]:
    options = ["--budget=10", "--no-profile", "--json"]
    seconds, output = timed(*workloads.compare_command(name, ratio, *options))
    answer = json.loads(output)
    if answer["interval"][1] < 1 and answer["ratio"] < 1 / 1.02:
        return "faster", seconds
    words = {"reproduced": "slower", "not_reproduced": "same", "inconclusive": "inconclusive"}
    return words[answer["verdict"]], seconds
