"""The model of Paddle's kernel, the audit built on it, and the workloads that run real Paddle."""

import subprocess
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbook as wb
from tests.support import write_files

WORKLOADS = Path(__file__).parents[2] / "notebooks/workloads/class_center_sample"
model = wb.Workload(WORKLOADS / "class_center_model.py").module()
audit = wb.Workload(WORKLOADS / "class_center_audit.py").module()

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

ONE_DEVICE = audit.Batch([17, 10, 5, 18, 8, 8, 19, 14, 10, 14], [20], 6)
ONE_DEVICE_OUTPUT = [4, 2, 0, 5, 1, 1, 6, 3, 2, 3], [[5, 8, 10, 14, 17, 18, 19]]
TWO_GPUS = audit.DOCUMENTED
TWO_GPUS_OUTPUT = (
    [6, 11, 10, 7, 4, 8, 12, 12, 11, 12, 13, 1, 3, 9, 7, 9, 4, 6, 0, 2],
    [[0, 2, 4, 8, 9, 3], [0, 1, 2, 3, 5, 7, 8]],
)
NO_FAULTS = ([], [], 0)


@st.composite
def batches(draw, min_ranks=1, max_ranks=8):
    shards = draw(st.lists(st.integers(1, 12), min_size=min_ranks, max_size=max_ranks))
    labels = draw(st.lists(st.integers(0, sum(shards) - 1), min_size=1, max_size=60))
    return audit.Batch(labels, shards, draw(st.integers(1, min(shards))))


def faults_of(batch, step_11=None):
    return audit.faults(batch, *model.run(*batch, step_11=step_11)[:2])


def test_model_gives_both_documented_outputs():
    assert audit.agreeing([ONE_DEVICE, TWO_GPUS], [ONE_DEVICE_OUTPUT, TWO_GPUS_OUTPUT]) == 2


def test_a_correct_output_does_not_pass_for_the_shipped_one():
    assert audit.agreeing([TWO_GPUS], audit.modelled([TWO_GPUS], model.adjacent_counts)) == 0


def test_documented_output_loses_class_19():
    assert audit.faults(TWO_GPUS, *TWO_GPUS_OUTPUT) == ([19], [10], 0)


@pytest.mark.parametrize(
    ("remapped", "sampled", "expected"),
    [
        ([0, 1], [[1], [0]], NO_FAULTS),
        ([1, 0], [[1], [0]], ([], [0, 1], 0)),
        ([0, -1], [[1], [0]], ([], [1], 0)),
        ([0, 1], [[1], [1]], ([2], [1], 0)),
        ([0, 1], [[1], [0, 1]], ([], [], 1)),
        ([0, 1], [[1, 2], []], ([2], [1], 1)),
    ],
)
def test_contract_names_each_fault(remapped, sampled, expected):
    assert audit.faults(audit.Batch([1, 2], [2, 2], 1), remapped, sampled) == expected


def test_smallest_case_fails_first_in_step_11():
    batch = audit.smallest_drop()
    assert batch == ([2, 3], [2, 2], 1)
    shipped = model.run(*batch).steps
    fixed = model.run(*batch, step_11=model.adjacent_counts).steps
    assert list(shipped) == list(range(1, 15))
    assert min(step for step in shipped if str(shipped[step]) != str(fixed[step])) == 11


@seeded
@given(batches(max_ranks=1))
def test_one_rank_keeps_the_contract(batch):
    assert faults_of(batch) == NO_FAULTS


@seeded
@given(batches())
def test_fix_keeps_the_contract_with_distinct_classes(batch):
    remapped, sampled, _ = model.run(*batch, step_11=model.adjacent_counts)
    assert audit.faults(batch, remapped, sampled) == NO_FAULTS
    for classes, shard, own in zip(sampled, batch.shards, audit.positives(batch), strict=True):
        assert len(set(classes) & set(range(shard))) == max(batch.num_samples, len(own))


@seeded
@given(batches(min_ranks=2, max_ranks=2))
def test_two_ranks_lose_what_the_rule_says(batch):
    first, second = map(len, audit.positives(batch))
    lost = max(0, min(batch.num_samples - first, second - batch.num_samples))
    assert len(faults_of(batch).dropped) == lost


@seeded
@given(batches())
def test_nothing_is_lost_while_positives_fit_in_the_sample(batch):
    lost = faults_of(batch).dropped
    assert not lost or max(map(len, audit.positives(batch))) > batch.num_samples


@seeded
@given(batches())
def test_labels_are_wrong_exactly_where_their_class_is_lost(batch):
    found = faults_of(batch)
    assert found.mislabelled == [i for i, c in enumerate(batch.labels) if c in found.dropped]


@seeded
@given(batches(), st.integers(1, 2**32))
def test_seed_changes_only_the_negatives(batch, seed):
    first, second = (audit.certain(batch, *model.run(*batch, s)[:2]) for s in (0, seed))
    assert first == second


TINY_KERNEL = """namespace phi {
template <typename T>
__global__ void Double(int n, const T* in, T* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}
template <typename T, typename Context>
void ClassCenterSampleKernel(const Context& dev_ctx, const DenseTensor& label, int, int, int, int rank,
                             int, bool, int, DenseTensor* doubled, DenseTensor* sums) {
  int n = label.numel();
  Double<T>
      <<<2, 2, 0, dev_ctx.stream()>>>(n, label.data<T>(), dev_ctx.template Alloc<T>(doubled));
  size_t bytes;
  sums->Resize({rank + 2});
  cub::DeviceScan::InclusiveSum(&bytes, bytes, label.data<T>(), dev_ctx.template Alloc<T>(sums), rank + 2, 0);
}
}"""


def test_the_shim_runs_every_thread_of_a_launch_on_every_rank():
    workload = wb.Workload(WORKLOADS / "class_center_kernel.py")
    found = workload.on(wb.Subject(), source=TINY_KERNEL, batches=[([1, 2, 3], [5, 5], 1)]).run()
    assert found == [([2, 4, 6], [[1, 3], [1, 3, 6]])]


def test_oversampling_can_run_past_the_shard():
    sampled = model.run(range(6), [2, 2, 2], 1).sampled
    assert sampled[2].tolist() == [0, 1, model.PAST_THE_SHARD, model.PAST_THE_SHARD]


def test_search_agrees_with_bisection():
    for edges, label in audit.searches(4, 3):
        assert model.find_rank(edges, label) == max(0, np.searchsorted(edges, label, "right") - 1)


def test_exact_chances_agree_with_enumerating_every_key():
    orders = [np.argsort(keys, kind="stable")[:2] for keys in product(range(5), repeat=4)]
    chances = np.bincount(np.concatenate(orders)) / len(orders)
    assert audit.negative_chances(5, 3) == pytest.approx((chances[0], chances[-1]))


@pytest.mark.parametrize(("classes", "num_samples"), [(10, 2), (50, 20), (1000, 100)])
def test_ties_are_worth_one_in_n(classes, num_samples):
    lowest, highest = audit.negative_chances(classes, num_samples)
    assert lowest - highest == pytest.approx(1 / classes)


def test_model_draws_negatives_at_the_exact_chances():
    picks = audit.modelled_picks(10, 2, trials=3000, seed=0)
    assert picks[[1, -1]] / picks[0] == pytest.approx(audit.negative_chances(10, 2), abs=0.02)


def test_buffer_size_wraps_as_an_int32():
    for length in (10, 3 * 10**8, 4 * 10**8, 8 * 10**8):
        needed = np.array(model.buffer_needed(length, 2))
        assert model.buffer_size(length, 2) == needed.astype(np.int32)
    ranges = audit.undersized_ranges(2)
    assert ranges[0] == pytest.approx((7.13e8, 1.07e9), rel=0.005)
    assert all(earlier[1] < later[0] for earlier, later in pairwise(ranges))


def test_a_negative_label_shifts_all_the_others():
    assert faults_of(audit.Batch([-1, 3, 5], [10], 3)).mislabelled == [0, 1, 2]


@pytest.mark.parametrize(
    ("labels", "shards", "num_samples", "message"),
    [
        ([], [4], 1, "non-empty"),
        ([[1]], [4], 1, "vector"),
        ([1], [4], 0, "num_samples"),
        ([1], [4, 2], 3, "num_samples"),
        ([1], [4 * 10**8], 1, "overflows"),
    ],
)
def test_model_rejects_what_paddle_rejects(labels, shards, num_samples, message):
    with pytest.raises(ValueError, match=message):
        model.run(labels, shards, num_samples)


@pytest.fixture
def paddle():
    return wb.Subject("paddlepaddle==3.3.1", "numpy", "setuptools", python="3.11", device="cpu")


@pytest.mark.heavy
def test_workaround_keeps_the_contract_on_real_paddle(paddle):
    cases = [TWO_GPUS, audit.smallest_drop(), *audit.random_batches(5, 100, seed=0)]
    workload = wb.Workload(WORKLOADS / "class_center_paddle.py")
    outputs = workload.on(paddle, "with_workaround", batches=[tuple(c) for c in cases]).run()
    for batch, output in zip(cases, outputs, strict=True):
        assert audit.faults(batch, *output) == NO_FAULTS


@pytest.mark.heavy
def test_ranks_meet_and_report_in_order(paddle):
    """On the CPU the op ignores its rank, so each process fills its own shard's size."""
    workload = wb.Workload(WORKLOADS / "class_center_ranks.py")
    ((remapped, sampled),) = workload.on(paddle, "all_ranks", batches=[([1], [2, 1000], 2)]).run()
    assert remapped == [0]
    assert sampled[0] == [1, 0]
    assert sampled[1][0] == 1


@pytest.mark.heavy
def test_a_failing_rank_is_named_and_stops_the_others(paddle):
    workload = wb.Workload(WORKLOADS / "class_center_ranks.py")
    with pytest.raises(Exception, match="Rank 1 exited"):
        workload.on(paddle, "all_ranks", batches=[([0], [4, 1], 2)]).run()


STAND_IN = """template <typename T>
struct ActualNumSampledFunctor {};
void f() {
  // a comment
  ActualNumSampledFunctor<T> actual_num_sampled_op(s);
  CHECK(
      (cub::DeviceScan::InclusiveScan(a,
                                      b,
                                      c,
                                      d,
                                      e,
                                      f,
                                      g())));

}
"""


@pytest.mark.parametrize("copy", [STAND_IN, "\n".join(map(str.lstrip, STAND_IN.split("\n")))])
def test_the_patch_applies_to_the_indented_file_whichever_copy_it_was_made_from(copy):
    patching = wb.Workload(WORKLOADS / "class_center_patch.py").module()
    write_files({"copy.cu": copy, patching.PATH: STAND_IN})
    diff = patching.adjacent_differences("copy.cu").diff
    subprocess.run(["git", "apply"], input=diff, text=True, check=True)
    assert "  CountSampled<T><<<" in Path(patching.PATH).read_text()
