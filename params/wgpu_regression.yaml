notebook: ../notebooks/wgpu_regression.ipynb
issue: https://github.com/tracel-ai/burn/pull/1221
reported: {version: 0.14.1, device: gpu}
labels:  # `version` is that of the Python binding, and the reader wants the native library's.
  version:
    0.14.1: wgpu 0.19.1
    0.15.3: wgpu 0.19.3
    0.16.0: wgpu 0.19.4
    0.18.1: wgpu 22.1
    0.33.0: wgpu 29.0
  device: {lavapipe: software Vulkan, gpu: a GPU}
parameters: {baseline: 0.13.2}
matrix:
  version: [0.14.1, 0.16.0]  # the reported release, and its fix
  device: [lavapipe, gpu]
full:
  parameters: {long_steps: 5500, late: 1200, very_late: 3000, thorough: true}
  matrix:
    version: [0.14.1, 0.15.3, 0.16.0, 0.18.1, 0.33.0]
timeout: 3000
expect:
  - {where: {version: 0.14.1, device: lavapipe}, claim: step_slows, verdict: reproduced}
  # Not 0.15.3: its leaked buffers slow a step a little, by an amount too near the threshold.
  - where: {version: [0.16.0, 0.18.1, 0.33.0], device: lavapipe}
    claim: step_slows
    verdict: not_reproduced
  - {where: {version: 0.14.1, device: lavapipe}, claim: layout_slower, verdict: reproduced}
  - where: {version: [0.15.3, 0.16.0, 0.18.1, 0.33.0], device: lavapipe}
    claim: layout_slower
    verdict: not_reproduced
  - {where: {version: [0.14.1, 0.15.3, 0.16.0], device: lavapipe}, claim: layout_ids_leak, verdict: reproduced}
  - where: {version: [0.18.1, 0.33.0], device: lavapipe}
    claim: layout_ids_leak
    verdict: not_reproduced
  - {where: {version: [0.14.1, 0.15.3], device: lavapipe}, claim: buffer_ids_leak, verdict: reproduced}
  - where: {version: [0.16.0, 0.18.1, 0.33.0], device: lavapipe}
    claim: buffer_ids_leak
    verdict: not_reproduced
  - {where: {version: 0.14.1, device: lavapipe}, claim: workaround_helps, verdict: reproduced}
  - {where: {version: 0.14.1, device: lavapipe}, claim: upgrade_helps, verdict: reproduced}
