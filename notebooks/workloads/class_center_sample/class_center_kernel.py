"""Paddle's own kernel source, compiled against kernel_shim.h for the subject's device."""

import ctypes
import os
import re
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

LAUNCH = re.compile(r"(\w+<T>)\s*<<<(.+?), 0, dev_ctx\.stream\(\)>>>\(")
NVCC = ["nvcc", "-x", "cu", "-arch=native", "-Xcompiler", "-fPIC"]
ENTRY = """
extern "C" int64_t run(const int64_t* labels, int n, const int64_t* shards, int ranks, int rank,
                       int samples, int seed, int64_t* remapped, int64_t* sampled, int room) {
  phi::distributed::NCCLCommContext comm{{0}};
  comm.sum.insert(comm.sum.end(), shards, shards + ranks);
  phi::HostContext context{&comm, size_t(room)};
  phi::DenseTensor label{n, {labels, labels + n}}, new_labels{n}, classes;
  phi::ClassCenterSampleKernel<int64_t>(
      context, label, shards[rank], samples, 0, rank, ranks, true, seed, &new_labels, &classes);
  std::copy_n(new_labels.data<int64_t>(), n, remapped);
  std::copy_n(classes.data<int64_t>(), classes.numel(), sampled);
  return classes.numel();
}
"""


@lru_cache(maxsize=2)
def _compiled(source: str) -> ctypes.CDLL:
    """Only the includes are dropped. On a processor, the launches become loops over threads."""
    body, compiler = source[source.index("namespace phi") :], NVCC
    if not os.environ.get("WORKBOOK_DEVICE", "").startswith("cuda"):
        body, compiler = LAUNCH.sub(r"launch(\2, \1, ", body), ["g++", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        shim = Path(__file__).with_name("kernel_shim.h").read_text()
        Path(folder, "kernel.cc").write_text(shim + body + ENTRY)
        command = [*compiler, "-std=c++17", "-O1", "-shared", "kernel.cc", "-o", "kernel.so"]
        subprocess.run(command, cwd=folder, check=True)
        return ctypes.CDLL(f"{folder}/kernel.so")


def case(source: str, batches: list) -> list:
    """The (remapped, sampled) of each batch, with every rank run in turn."""
    return [_all_ranks(_compiled(source), *batch, seed) for seed, batch in enumerate(batches)]


def _all_ranks(kernel: ctypes.CDLL, labels: list, shards: list, samples: int, seed: int) -> tuple:
    room = len(labels) + max(shards)  # no count can pass the labels' or the shard's
    given, sizes = np.array(labels, np.int64), np.array(shards, np.int64)
    remapped, classes, sampled = np.empty_like(given), np.empty(room, np.int64), []
    for rank in range(len(shards)):
        inputs = given.ctypes, len(labels), sizes.ctypes, len(shards), rank, samples, seed
        count = kernel.run(*inputs, remapped.ctypes, classes.ctypes, room)
        sampled.append(classes[:count].tolist())
    return remapped.tolist(), sampled
