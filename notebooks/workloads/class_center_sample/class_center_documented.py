"""The outputs that the installed Paddle prints in its documentation of class_center_sample."""

import json
import re

import paddle


def printed() -> list[list[int]]:
    """The values of the tensors that the docstring's two examples print, in order."""
    text = paddle.nn.functional.class_center_sample.__doc__
    return [json.loads(values) for values in re.findall(r"Tensor\(shape=.*\s+(\[.*\])\)", text)]


def examples() -> list[dict[str, list]]:
    """The example for one device, then the one for two GPUs."""
    labels, remapped, sampled, both_labels, both_remapped, rank_0, _, _, rank_1 = printed()
    return [
        {"labels": labels, "remapped": remapped, "sampled": [sampled]},
        {"labels": both_labels, "remapped": both_remapped, "sampled": [rank_0, rank_1]},
    ]
