"""Scores: how their numbers are read and judged, and whole comparisons and searches of real jobs."""

import json
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest

import workbook as wb
from tests.measure.built import PRINT, RAISED, VALUES, judged, run, runs
from tests.support import cli, cli_json
from workbook.errors import InputError
from workbook.measure.collector import Collector
from workbook.measure.question import Question
from workbook.measure.score import numbers
from workbook.measure.sides import Sides
from workbook.measure.values.judge import of_other_streams
from workbook.subjects.run import NOWHERE, Output

RELEASE = "import random\ndef fit(draw=random):\n{}    return {} + draw.gauss(0, 0.01)\n"
OLD, ANOTHER_STREAM = RELEASE.format("", 0.8), RELEASE.format("    draw.random()\n" * 2, 0.8)
WORSE = ANOTHER_STREAM.replace("0.8", "0.7")
JOB = "import tinynet\nprint('epochs', 3)\nprint(f'accuracy {tinynet.fit():.4f}')\n"
SEEDED_JOB = (
    "import random, sys, tinynet\nprint('accuracy', tinynet.fit(random.Random(int(sys.argv[1]))))"
)


def printing(text, **fields):
    return run(texts={Output("text", PRINT): text}, has_drawn=True, **fields)


def scoring(scores):
    return [printing(f"accuracy {score}\n") for score in scores]


def noise(seed, count=30, mean=0.8):
    draw = random.Random(seed)
    return [draw.gauss(mean, 0.01) for _ in range(count)]


def read(name, one):
    collected = runs(one, one)
    return numbers.value_of(numbers.named(name, one, collected), one, collected)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("accuracy", "epoch 1 accuracy 0.5\nepoch 2 accuracy 0.7\n", 0.7),
        ("accuracy", "Test accuracy: 81.5%\n", 81.5),
        ("val_loss", "- loss: 0.3 - val_loss: 1e-2 - val_accuracy: 0.9", 0.01),
        ("loss", "- loss: 0.3 - val_loss: 1e-2", 0.3),
        ("f1", "{'top-5': 0.9, 'f1': np.float64(0.25)}", 0.25),
        ("recall@10", "12:30:01 recall@10=tensor(0.5000).", 0.5),
        ("r2", "[test] R2 = -0.25.", -0.25),
        ("line 3", "0.75\n", 0.75),
        ("loss", "loss inf", math.inf),
        ("x", "nothing here", 1),
    ],
)
def test_a_number_is_found_by_its_name(name, text, expected):
    assert read(name, printing(text)) == expected


def test_a_key_of_a_json_file_is_found_and_its_last_record_counts():
    VALUES["metrics"] = {"history": [{"auc": 0.1}, {"auc": 0.6}], "test": {"f1": 0.4}}
    one = replace(run(), values={Output("file", NOWHERE, "out.json"): ("metrics",)})
    assert [read(name, one) for name in ("auc", "test.f1", "out.json:test.f1")] == [0.6, 0.4, 0.4]


@pytest.mark.parametrize("name", ["accuracy", "acuracy", "x", ""])
def test_a_name_that_means_no_one_number_gets_a_list(name):
    one = printing("train accuracy 0.9\ntest accuracy 0.8\nepochs 3", x=[1, 2])
    with pytest.raises(InputError, match="`train accuracy`, `test accuracy` and `epochs`"):
        read(name, one)


@pytest.mark.parametrize(
    "options", [{"score": "a", "loss": "b"}, {"margin": 1}, {"score": "a", "margin": -1}]
)
def test_options_that_do_not_go_together_are_refused(options):
    with pytest.raises(InputError):
        Question.from_options(None, None, 30, 0, 0, **options)


def test_the_direction_and_the_margin_decide():
    collected = runs(scoring(noise(1)), scoring(noise(2, mean=0.77)))
    found = judged("score", collected, score="accuracy")
    figures = found.record()["score"]
    assert (found.verdict, figures["name"], figures["seeds"]) == ("reproduced", "accuracy", 30)
    assert figures["difference"] == pytest.approx(figures["bad"] - figures["good"])
    assert figures["interval"][0] < -0.03 < figures["interval"][1] < 0
    assert judged("score", collected, loss="accuracy").verdict == "not_reproduced"
    small = judged("score", collected, score="accuracy", margin=0.1)
    assert (small.verdict, small.is_under_the_bar) == ("not_reproduced", True)


def test_too_few_seeds_say_how_many_more_are_needed():
    found = judged("score", runs(scoring(noise(1, 6)), scoring(noise(2, 6))), score="accuracy")
    assert found.verdict == "inconclusive"
    assert 4 <= found.shift.seeds_needed <= 100
    assert f"about {found.shift.seeds_needed} more seeds" in found.sentence


def test_a_side_that_gives_no_score_is_never_cleared():
    good = scoring(noise(1, 6))
    assert judged("score", runs(good, printing("done")), score="accuracy").lacking == "bad"
    for bad, verdict in [
        (printing("done"), "inconclusive"),
        (run(fails=RAISED), "inconclusive"),
        (printing("accuracy nan"), "reproduced"),
    ]:
        found = judged("score", runs(good, bad), score="accuracy")
        assert (found.verdict, found.more_runs) == (verdict, None)
        assert found.record()["score"]["difference"] is None and found.sentence


def test_on_other_streams_an_array_counts_only_if_it_differs_by_more_than_seeds_do():
    def verdict(mean):
        sides = (
            [run(x=noise(100 * side + seed, 5, mean if side else 0.8)) for seed in range(20)]
            for side in (0, 1)
        )
        return of_other_streams(runs(*sides), Question()).verdict

    assert (verdict(0.8), verdict(0.9)) == ("not_reproduced", "reproduced")


def test_a_command_gets_the_seed_and_keeps_a_shells_own_variable():
    kind = wb.read_command(["sh", "-c", "job --seed={seed} ${seed}"]).kind
    assert kind.with_seed(7).command[2] == "job --seed=7 ${seed}"


def two_sides(good, bad, job=JOB):
    source = f"import os\nexec({bad!r} if os.environ['SIDE'] == 'bad' else {good!r})\n"
    Path("tinynet.py").write_text(source)
    Path("train.py").write_text(job)
    return [wb.Subject(env={"SIDE": side}) for side in ("good", "bad")]


@pytest.mark.heavy
def test_with_no_flag_another_stream_is_no_finding_but_a_steady_change_beside_it_is():
    subjects = two_sides(OLD, ANOTHER_STREAM)
    cases = [wb.read_script("train.py").on(subject) for subject in subjects]
    found = wb.compare(*cases)
    assert found.measures["score"] == found.measures["value"] == "not_reproduced"

    Path("train.py").write_text(f"{JOB}import os\nprint('layers', len(os.environ['SIDE']))\n")
    found = wb.compare(*(wb.read_script("train.py").on(subject) for subject in subjects))
    assert (found.lead, found.verdict) == ("value", "reproduced")
    assert [output.place.line for output in found.results["value"].differing] == [5]


def sampling(before="", factor=1):
    """A library that makes its own generator from the shared one."""
    return (
        "import random\ndef fit():\n    own = random.Random(random.getrandbits(32))\n"
        f"    {before}\n    return [{factor} * own.random() for _ in range(6)]\n"
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("bad", "line", "verdict"),
    [
        (sampling("own.random()"), "print(tinynet.fit())", "not_reproduced"),
        (sampling("own.random()"), "weights = tinynet.fit()", "not_reproduced"),
        (sampling(factor=1.3), "print(tinynet.fit())", "reproduced"),
    ],
)
def test_an_array_on_another_stream_is_no_finding_but_one_from_the_same_draws_is(
    bad, line, verdict
):
    subjects = two_sides(sampling(), bad, f"import tinynet\n{line}\n")
    found = wb.compare(*map(wb.read_script("train.py").on, subjects))
    assert found.measures["value"] == verdict
    assert found.results["value"].has_other_streams == (verdict == "not_reproduced")


@pytest.mark.heavy
def test_a_wrong_number_from_data_that_the_script_draws_is_no_other_stream():
    job = "import random, tinynet\ndef data(): return random.sample(range(999), 9)\n"
    job += "print(tinynet.fit(data()))"
    subjects = two_sides("def fit(x): return x[0]", "def fit(x): return x[1]", job)
    found = wb.compare(*map(wb.read_script("train.py").on, subjects))
    assert (found.lead, found.verdict) == ("value", "reproduced")
    assert "score" not in found.measures


@pytest.mark.heavy
def test_a_search_for_a_change_in_an_array_passes_over_a_new_stream(index):
    shifted = sampling("own.random()", "5 + 1")
    index("tinynet", {"1.0": sampling(), "1.2": sampling("own.random()"), "1.4": shifted})
    Path("train.py").write_text("import tinynet\nprint(tinynet.fit())\n")
    answer = cli_json("why", "train.py", "--good", "tinynet==1.0", "--bad", "tinynet==1.4")
    assert [one["first_bad"] for one in answer["culprits"]] == ["1.4"]


def test_a_wrong_name_is_refused_and_leaves_no_record():
    two_sides(OLD, OLD)
    Path("outputs").mkdir()
    sides = ("--good-env", "SIDE=good", "--bad-env", "SIDE=bad")
    ran = cli("compare", "train.py", *sides, "--score", "acuracy")
    assert ran.returncode == 2 and "`epochs` and `accuracy`" in ran.stderr
    assert not list(Path("outputs").glob("compare-*"))


@pytest.mark.heavy
def test_a_fixed_seed_that_gives_another_result_is_a_finding_that_says_what_to_ask():
    subjects = two_sides(OLD, ANOTHER_STREAM, SEEDED_JOB)
    found = wb.compare(*map(wb.read_command("python train.py 0").on, subjects), budget=2)
    assert (found.lead, found.verdict) == ("value", "reproduced")
    assert any("--score accuracy" in remark and "{seed}" in remark for remark in found.remarks)


@pytest.mark.heavy
@pytest.mark.parametrize("options", [["--score", "accuracy"], []])
def test_a_search_passes_over_a_new_stream_and_a_recheck_follows_the_score(options, index):
    index("tinynet", {"1.0": OLD, "1.2": ANOTHER_STREAM, "1.4": WORSE, "1.5": WORSE})
    Path("train.py").write_text(SEEDED_JOB)
    sides = ("--good", "tinynet==1.0", "--bad", "tinynet==1.5")
    ran = cli("why", *sides, *options, "--json", "--", "python", "train.py", "{seed}")
    answer = json.loads(ran.stdout)
    assert [one["first_bad"] for one in answer["culprits"]] == ["1.4"], ran.stderr
    assert answer["score"]["difference"] == pytest.approx(-0.1, abs=0.02)
    assert answer["advice"]["pins"] == ["tinynet==1.2"]
    comment = Path(answer["files"]["comment"]).read_text()
    assert "seq 0 9 | xargs -I {seed} env uv run" in comment
    assert "--with tinynet==1.4 python train.py '{seed}'" in comment

    assert cli_json("recheck")["verdict"] == "reproduced"
    Path("train.py").write_text(SEEDED_JOB.replace("tinynet.fit", "0.1 + tinynet.fit"))
    assert cli_json("recheck")["verdict"] == "not_reproduced"


@pytest.mark.parametrize(
    ("library", "line", "only_script_draws"),
    [
        (
            "np.random.rand()",
            "print(tinynet.fit(np.random.choice(9, 3), random.gauss(0, 1)))",
            True,
        ),
        ("", "x = np.random.default_rng().normal(size=3)\ntinynet.fit(np.sort(x))", True),
        ("def fit(main): main()", "tinynet.fit(lambda: np.random.shuffle([1, 2, 3]))", True),
        ("def fit(x): np.random.rand()", "tinynet.fit(np.random.rand())", False),
        ("def fit(): np.random.default_rng()", "tinynet.fit()", False),
        ("def fit(rng): rng.normal()", "tinynet.fit(np.random.default_rng())", False),
        ("", "import sys\nsys.setprofile(None)", False),
    ],
)
def test_a_run_sees_who_draws(library, line, only_script_draws):
    Path("tinynet.py").write_text(f"import numpy as np\ndef fit(*_): pass\n{library}")
    script = wb.read_script("train.py", f"import random, numpy as np, tinynet\n{line}")
    collector = Collector(Sides(*[script.on(wb.Subject())] * 2), Question())
    run = collector.run(collector.sides.bad, watches_draws=True)
    assert not run.failures and run.only_script_draws == only_script_draws
