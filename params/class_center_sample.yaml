notebook: ../notebooks/class_center_sample.ipynb
issue: https://github.com/PaddlePaddle/Paddle/pull/34106
reported: {ranks: 2}  # the fewest on which it goes wrong, as in Paddle's documented example
labels:
  version: {2.6.2: Paddle 2.6.2, 3.3.1: Paddle 3.3.1}
  ranks: {1: 1 rank, 2: 2 ranks, 4: 4 ranks, 8: 8 ranks}
matrix:
  version: [3.3.1]
  ranks: [1, 2]
  device: [cpu]
# 2.6.2 is the last release whose CUDA build is on PyPI. It has no kernels for an H100 or later:
# there, install a CUDA 12 build from Paddle's own index, and set the parameter `interpreter`.
include:  # One GPU a rank.
  - {version: 2.6.2, ranks: 1, device: cuda}
  - {version: 2.6.2, ranks: 2, device: cuda}
full:
  include:
    - {version: 2.6.2, ranks: 1, device: cuda}
    - {version: 2.6.2, ranks: 2, device: cuda}
    - {version: 2.6.2, ranks: 4, device: cuda}
    - {version: 2.6.2, ranks: 8, device: cuda}
  matrix:
    version: [2.6.2, 3.3.1]
    ranks: [1, 2, 4, 8]
  exclude:  # On the CPU, more ranks only exercise the model, which no release changes.
    - {version: 2.6.2, ranks: 4, device: cpu}
    - {version: 2.6.2, ranks: 8, device: cpu}
timeout: 900
# Only cpu points have known answers: no cuda point has been run.
expect:
  - {where: {device: cpu, ranks: 1}, claim: drops_positives, verdict: not_reproduced}
  - {where: {device: cpu, ranks: [2, 4, 8]}, claim: drops_positives, verdict: reproduced}
  - {where: {device: cpu}, claim: documented_drop, verdict: reproduced}
  - {where: {device: cpu}, claim: model_matches, verdict: reproduced}
  - {where: {device: cpu}, claim: gpu_matches, verdict: skipped}
  - {where: {device: cpu}, claim: oversamples, verdict: reproduced}
  - {where: {device: cpu}, claim: fix_holds, verdict: reproduced}
  - {where: {device: cpu}, claim: workaround_holds, verdict: reproduced}
  - {where: {device: cpu}, claim: tie_bias, verdict: reproduced}
  - {where: {device: cpu}, claim: cpu_tie_bias, verdict: not_reproduced}
  - {where: {device: cpu}, claim: size_overflows, verdict: reproduced}
  - {where: {device: cpu}, claim: bad_labels_accepted, verdict: reproduced}
  - {where: {device: cpu}, claim: search_strays, verdict: not_reproduced}
