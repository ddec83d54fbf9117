"""A replacement for the multi-rank call that uses only the one-rank kernel."""

import numpy as np
import paddle


def sharded_class_center_sample(
    label: paddle.Tensor, shards: list[int], rank: int, num_samples: int
) -> tuple[paddle.Tensor, paddle.Tensor]:
    """`label` holds the labels of all ranks, and `shards` each rank's number of classes."""
    edges = np.cumsum([0, *shards])
    positives, dense = np.unique(label.numpy(), return_inverse=True)
    bounds = np.searchsorted(positives, edges)
    counts = np.maximum(num_samples, np.diff(bounds))
    shifts = np.repeat(np.cumsum(counts) - counts - bounds[:-1], np.diff(bounds))
    own = positives[bounds[rank] : bounds[rank + 1]] - edges[rank]
    if own.size == 0:  # The op refuses an empty tensor, so draw the first negative here.
        own = np.random.default_rng().integers(shards[rank], size=1)
    _, sampled = paddle.nn.functional.class_center_sample(
        paddle.to_tensor(own, dtype=label.dtype), shards[rank], num_samples, group=False
    )
    return paddle.to_tensor(dense + shifts[dense], dtype=label.dtype), sampled
