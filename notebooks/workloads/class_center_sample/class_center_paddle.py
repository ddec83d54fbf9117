"""Paddle's real class_center_sample on one device."""

import os

import numpy as np
import paddle
from class_center_documented import examples  # noqa: F401  (saves starting Paddle twice)
from class_center_workaround import sharded_class_center_sample

Batch = tuple[list[int], list[int], int]
Output = tuple[list[int], list[list[int]]]

paddle.set_device(os.environ.get("WORKBOOK_DEVICE", "cpu").replace("cuda", "gpu"))


def version() -> str:
    """The release of Paddle that is running."""
    return paddle.__version__


def one_rank(batches: list[Batch]) -> list[Output]:
    """The op's (remapped, sampled) for batches that have one shard."""
    outputs = []
    for labels, (classes,), num_samples in batches:
        remapped, sampled = paddle.nn.functional.class_center_sample(
            paddle.to_tensor(labels, dtype="int64"), classes, num_samples, group=False
        )
        outputs.append((remapped.tolist(), [sampled.tolist()]))
    return outputs


def with_workaround(batches: list[Batch]) -> list[Output]:
    """The workaround's (remapped, sampled). It needs no communication, so ranks take turns."""
    outputs = []
    for labels, shards, num_samples in batches:
        label = paddle.to_tensor(labels, dtype="int64")
        by_rank = [
            sharded_class_center_sample(label, shards, rank, num_samples)
            for rank in range(len(shards))
        ]
        outputs.append((by_rank[0][0].tolist(), [sampled.tolist() for _, sampled in by_rank]))
    return outputs


def picks(classes: int, num_samples: int, trials: int) -> np.ndarray:
    """How often the op returns each class, when class 0 is the only positive."""
    label = paddle.to_tensor([0], dtype="int64")
    # The public function takes no seed, and its CPU kernel ignores paddle.seed.
    # After S come ring_id, rank, nranks, fix_seed and seed, where 0 would mean "no seed".
    drawn = [
        paddle._C_ops.class_center_sample(label, classes, num_samples, 0, 0, 1, True, seed)[1]
        for seed in range(1, trials + 1)
    ]
    return np.bincount(np.concatenate([sampled.numpy() for sampled in drawn]), minlength=classes)


def on_the_cpu(labels: list[int], classes: int, num_samples: int) -> dict[str, object]:
    """What the CPU kernel makes of arguments that may be invalid: its outputs, or its error."""
    device = paddle.get_device()
    paddle.set_device("cpu")
    try:
        ((remapped, (sampled,)),) = one_rank([(labels, [classes], num_samples)])
    except (ValueError, IndexError) as error:
        return {"error": type(error).__name__}
    finally:
        paddle.set_device(device)
    return {"remapped": remapped, "sampled": sampled}
