notebook: ../notebooks/mvn_construction.ipynb
issue: https://github.com/pytorch/pytorch/issues/23780
reported: {version: 1.1.0, device: cuda}
labels:
  version:
    current: the installed torch
    1.1.0: torch 1.1.0
    1.8.1: torch 1.8.1
    1.9.1: torch 1.9.1
    1.13.1: torch 1.13.1
    2.13.0: torch 2.13.0
matrix:
  version: [current]  # the torch of this environment: nothing is downloaded
  device: [cpu, cuda, mps]
full:
  matrix:
    version: [1.1.0, 1.8.1, 1.9.1, 1.13.1, 2.13.0]
  include:
    - {version: current, device: cuda}
  exclude:  # torch.mps arrived in 2.0
    - {version: 1.1.0, device: mps}
    - {version: 1.8.1, device: mps}
    - {version: 1.9.1, device: mps}
    - {version: 1.13.1, device: mps}
timeout: 900
# Only cpu points have known answers: a GPU's turn on its model.
expect:
  - {where: {device: cpu}, claim: device_slower, verdict: skipped}
  - {where: {device: cpu}, claim: host_reads, verdict: reproduced}
  - {where: {device: cpu}, claim: batch_validation_slower, verdict: not_reproduced}
  - {where: {device: cpu, version: 1.8.1}, claim: batch_validation_slower, verdict: reproduced}
  - {where: {device: cpu, version: 1.8.1}, claim: checks_in_a_loop, verdict: reproduced}
  - {where: {device: cpu, version: 1.8.1}, claim: upgrade_ends_it, verdict: reproduced}
