notebook: ../notebooks/mkl_reproducibility.ipynb
parameters: {baseline: 2018.0.0}
matrix:
  version: ["2019.0", 2026.2.2]
  cbwr: [COMPATIBLE, unset]
  threads: [1, 2]
include:
  - {version: "2019.0", cbwr: COMPATIBL, threads: 1}
full:
  matrix:
    # The baseline against itself is the control: nothing may differ there.
    version: [2018.0.0, "2019.0", 2021.4.0, 2024.2.2, 2026.2.2]
    cbwr: [COMPATIBLE, unset, AUTO, AVX2, "AVX2,STRICT", AVX512, COMPATIBL]
  include: []
timeout: 600
# COMPATIBLE runs the same code on every x86-64 processor, so most known answers are there.
expect:
  - {where: {}, claim: library_loaded, verdict: reproduced}
  - {where: {}, claim: within_error_bound, verdict: reproduced}
  - {where: {cbwr: [COMPATIBLE, unset, AUTO]}, claim: cbwr_applied, verdict: reproduced}
  - {where: {cbwr: COMPATIBL}, claim: cbwr_applied, verdict: not_reproduced}
  - where: {version: 2018.0.0, cbwr: COMPATIBLE}
    claim: gemm_differs
    verdict: not_reproduced
  - where: {version: ["2019.0", 2021.4.0, 2024.2.2, 2026.2.2], cbwr: COMPATIBLE}
    claim: gemm_differs
    verdict: reproduced
  - where: {version: [2018.0.0, "2019.0", 2021.4.0, 2024.2.2], cbwr: COMPATIBLE, threads: 1}
    claim: fc_agrees
    verdict: reproduced
  - {where: {cbwr: COMPATIBLE}, claim: direct_calls_agree, verdict: reproduced}
  - {where: {cbwr: COMPATIBLE}, claim: order_explains, verdict: reproduced}
  - {where: {cbwr: COMPATIBLE}, claim: order_locates, verdict: reproduced}
  - {where: {cbwr: COMPATIBLE}, claim: alignment_matters, verdict: not_reproduced}
  - where: {version: ["2019.0", 2021.4.0, 2024.2.2, 2026.2.2], cbwr: COMPATIBLE, threads: 1}
    claim: padding_helps
    verdict: reproduced
