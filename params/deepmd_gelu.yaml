notebook: ../notebooks/deepmd_gelu.ipynb
matrix:
  version: [2.2.0b0, 2.2.0] # the last release before the fix, and the first with it
  dtype: [float32]
  device: [cpu, cuda]
full:
  matrix:
    version: [2.1.5, 2.2.0b0, 2.2.0, 3.2.0]
  include:
    - {version: 2.2.0b0, dtype: float64, device: cpu}
    - {version: 2.2.0b0, dtype: float64, device: cuda}
timeout: 1200
expect:
  - {where: {device: cpu, dtype: float32}, claim: training_slower, verdict: reproduced}
  - {where: {device: cpu}, claim: op_slower, verdict: reproduced}
  - {where: {device: cpu}, claim: values_agree, verdict: reproduced}
  - {where: {device: cpu}, claim: op_is_its_loops, verdict: reproduced}
  - {where: {device: cpu, version: [2.1.5, 2.2.0b0]}, claim: loops_threaded, verdict: not_reproduced}
  - {where: {device: cpu, version: [2.2.0, 3.2.0]}, claim: loops_threaded, verdict: reproduced}
  - {where: {device: cpu}, claim: remedy_accurate, verdict: reproduced}
  - {where: {device: cpu, dtype: float32}, claim: vector_remedy, verdict: reproduced}
