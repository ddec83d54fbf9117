"""The smallest case on two GPUs: python -m paddle.distributed.launch --gpus=0,1 two_gpus.py

Rank 1 holds two positives, and must return both.
"""

import paddle

paddle.distributed.init_parallel_env()
label = paddle.to_tensor([2, 3], dtype="int64")
remapped, sampled = paddle.nn.functional.class_center_sample(label, num_classes=2, num_samples=1)
print(paddle.distributed.get_rank(), remapped.tolist(), sampled.tolist())
