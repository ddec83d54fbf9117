notebook: ../notebooks/class_center_sample.ipynb
issue: https://github.com/PaddlePaddle/Paddle/pull/34106
reported: {ranks: 2, device: cuda}  # as in Paddle's documented example
labels:
  version: {2.6.2: Paddle 2.6.2, 3.3.1: Paddle 3.3.1, none: the kernel's source alone}
  ranks: {1: 1 rank, 2: 2 ranks, 4: 4 ranks, 8: 8 ranks, 16: 16 ranks, 64: 64 ranks}
matrix:
  version: [3.3.1]
  ranks: [1, 2]
  device: [cpu]
# 2.6.2 is the last release whose CUDA build is on PyPI. It has no kernels for an H100 or later:
# there, install a CUDA 12 build from Paddle's own index, and set the parameter `interpreter`.
include:
  - {version: 2.6.2, ranks: 2, device: cuda}  # one GPU a rank
  - {version: none, ranks: 2, device: cuda}   # one GPU, with nvcc and kernel_source
full:
  include:
    - {version: 2.6.2, ranks: 2, device: cpu}
    - {version: 2.6.2, ranks: 2, device: cuda}
    - {version: none, ranks: 1, device: cuda}
    - {version: none, ranks: 2, device: cuda}
    - {version: none, ranks: 8, device: cuda}
    - {version: none, ranks: 16, device: cuda}
    - {version: none, ranks: 64, device: cuda}
  matrix:
    ranks: [1, 2, 4, 8]
timeout: 900
expect:
  - {where: {device: cpu, ranks: 1}, claim: drops_positives, verdict: not_reproduced}
  - {where: {device: cpu, ranks: [2, 4, 8]}, claim: drops_positives, verdict: reproduced}
  - {where: {device: cpu}, claim: documented_drop, verdict: reproduced}
  - {where: {device: cpu}, claim: drop_rule, verdict: reproduced}
  - {where: {device: cpu}, claim: oversamples, verdict: reproduced}
  - {where: {device: cpu}, claim: workaround_holds, verdict: reproduced}
