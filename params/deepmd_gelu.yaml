notebook: ../notebooks/deepmd_gelu.ipynb
issue: https://github.com/deepmodeling/deepmd-kit/issues/2373
reported: {version: 2.1.5, dtype: float64, atoms: 192}
labels:
  version:
    2.1.5: DeePMD-kit 2.1.5
    2.2.0b0: DeePMD-kit 2.2.0b0
    2.2.0: DeePMD-kit 2.2.0
    3.2.0: DeePMD-kit 3.2.0
  dtype: {float32: float32, float64: float64}
  atoms: {24: 24 atoms, 192: 192 atoms}
matrix:
  version: [2.2.0b0, 2.2.0] # the last release before the fix, and the first with it
  dtype: [float32]
  atoms: [24]
  device: [cpu]
include:
  - {version: 2.1.5, dtype: float64, atoms: 192, device: cpu}
  - {version: 2.1.5, dtype: float64, atoms: 192, device: cuda}
  - {version: 2.2.0b0, dtype: float32, atoms: 192, device: cuda}
  - {version: 2.2.0, dtype: float32, atoms: 192, device: cuda}
full:
  matrix:
    version: [2.2.0b0, 2.2.0, 3.2.0]
timeout: 1800
expect:
  - {where: {device: cpu}, claim: training_slower, verdict: reproduced}
  - {where: {device: cpu}, claim: op_slower, verdict: reproduced}
  - {where: {device: cpu, version: [2.1.5, 2.2.0b0]}, claim: loops_threaded, verdict: not_reproduced}
  - {where: {device: cpu, version: [2.2.0, 3.2.0]}, claim: loops_threaded, verdict: reproduced}
  - {where: {device: cpu}, claim: remedy_accurate, verdict: reproduced}
  - {where: {device: cpu}, claim: remedy_speeds_training, verdict: reproduced}
