notebook: ../notebooks/mkl_reproducibility.ipynb
issue: https://github.com/PaddlePaddle/Paddle/issues/21232
reported: {version: "2019.0", cbwr: COMPATIBLE, threads: 1}
controls: {version: 2018.0.0}  # the baseline against itself
labels:
  version:
    2018.0.0: MKL 2018.0.0
    "2019.0": MKL 2019.0
    "2019.5": MKL 2019 Update 5
    2026.2.2: MKL 2026.2.2
  cbwr: {COMPATIBLE: COMPATIBLE, AVX2: AVX2, unset: MKL_CBWR unset, COMPATIBL: the misspelt COMPATIBL}
  threads: {1: 1 thread, 2: 2 threads}
parameters: {baseline: 2018.0.0}
matrix:
  version: ["2019.0", 2026.2.2]
  cbwr: [COMPATIBLE]
  threads: [1]
include:
  - {version: "2019.0", cbwr: COMPATIBLE, threads: 2}
  - {version: "2019.0", cbwr: unset, threads: 1}
  - {version: "2019.0", cbwr: AVX2, threads: 1}
  - {version: "2019.0", cbwr: COMPATIBL, threads: 1}
full:
  parameters: {seeds: 120}
  matrix:
    version: [2018.0.0, "2019.0", "2019.5", 2026.2.2]
timeout: 1800
# COMPATIBLE runs the same code on every x86-64 processor, so the known answers are there.
expect:
  - {where: {cbwr: [COMPATIBLE, unset]}, claim: within_error_bound, verdict: reproduced}
  - {where: {cbwr: [COMPATIBLE, unset]}, claim: cbwr_applied, verdict: reproduced}
  - {where: {cbwr: COMPATIBL}, claim: cbwr_applied, verdict: not_reproduced}
  - {where: {cbwr: COMPATIBLE}, claim: gemm_differs, verdict: reproduced}
  - {where: {version: 2018.0.0}, claim: gemm_differs, verdict: not_reproduced}
  - {where: {cbwr: COMPATIBLE}, claim: order_explains, verdict: reproduced}
  - {where: {version: "2019.0", cbwr: COMPATIBLE, threads: 1}, claim: padding_helps, verdict: reproduced}
