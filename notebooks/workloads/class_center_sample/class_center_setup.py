"""For the notebook's own kernel: the most real form of Paddle's kernel that a point can run."""

from __future__ import annotations

import shutil
from pathlib import Path

import class_center_audit as audit
from class_center_patch import PATH as PATH
from class_center_patch import adjacent_differences

import workbook as wb

HERE = Path(__file__).parent
FOLDS_FROM_THE_LEFT = 8  # ranks. With more, CUB's scan was seen to group its terms otherwise.


class Kernel:
    def __init__(self, version: str, interpreter: str, device: str, ranks: int, source: str):
        self._on_gpu, self._ranks = device.startswith("cuda"), ranks
        if ranks > FOLDS_FROM_THE_LEFT and not self._on_gpu:
            wb.skip(f"only a GPU shows what happens with over {FOLDS_FROM_THE_LEFT} ranks")
        self._compiler = wb.Subject(device=device, label="the kernel's source")
        self.patch = adjacent_differences(source) if source else None
        self.no_paddle = "This point has no Paddle." if version == "none" else None
        if self.patch:
            wb.require(self._compiler)
            if self._on_gpu and not shutil.which("nvcc"):
                wb.skip("compiling the kernel for a GPU needs nvcc on the PATH")
        elif self.no_paddle:
            wb.skip("with no Paddle, it needs the parameter kernel_source")
        if not self.no_paddle:
            numpy = (
                "numpy==1.26.4" if version.startswith("2.") else "numpy"
            )  # 2.x crashes on numpy 2
            pip = [] if interpreter else [f"paddlepaddle=={version}", numpy, "setuptools"]
            self._paddle = wb.Subject(*pip, python=interpreter or None, device=device)
            gpus = ranks if self._on_gpu and not self.patch else 1
            wb.require(self._paddle, gpus=gpus, machine="x86_64")

    @property
    def basis(self) -> dict:
        """What a claim about `run` rests on."""
        if self.patch:
            where = "one GPU, a rank at a time" if self._on_gpu else "a CPU"
            return {"stand_in": f"Paddle's kernel source on {where}"}
        return {} if self._on_gpu else {"basis": "model"}

    @property
    def for_any_ranks(self) -> dict:
        has_its_own_ranks = self._on_gpu and not self.patch
        reason = "Paddle runs on this point's ranks alone" if has_its_own_ranks else None
        return {**self.basis, "skipped": reason, "depends_on": ["device"]}

    @property
    def for_the_patch(self) -> dict:
        return {**self.basis, "skipped": None if self.patch else "it needs kernel_source"}

    @property
    def limits(self) -> list:
        if not self._on_gpu:
            return [
                "On a CPU the scan folds from the left, as CUB's did on a GPU up to eight ranks."
            ]
        return ["The ranks' one exchange through NCCL was stood in for."] if self.patch else []

    def run(self, batches: list, patched: bool = False) -> list:
        """The (remapped, sampled) of each batch."""
        plain = list(map(tuple, batches))
        if self.patch:
            source = self.patch.text if patched else self.patch.original
            compiled = wb.Workload(HERE / "class_center_kernel.py")
            return compiled.on(self._compiler, source=source, batches=plain).run()
        if not self._on_gpu:
            return audit.modelled(batches)
        if self._ranks == 1:
            return self.one_device("one_rank", batches=plain)
        several = wb.Workload(HERE / "class_center_ranks.py")
        return several.on(self._paddle, "all_ranks", batches=plain).run()

    def faults(self, batches: list) -> list:
        outputs = self.run(batches)
        return [audit.faults(batch, *outputs[index]) for index, batch in enumerate(batches)]

    def one_device(self, function: str, **arguments: object) -> object:
        paddle = wb.Workload(HERE / "class_center_paddle.py")
        return paddle.on(self._paddle, function, **arguments).run()

    def shard_by_shard(self, batches: list) -> list:
        return self.one_device("with_workaround", batches=list(map(tuple, batches)))

    @property
    def example_source(self) -> str:
        return "the kernel's source, on the example's labels" if self.no_paddle else "its docstring"

    def documented_example(self) -> tuple:
        """The batch and its output: as the installed docstring prints it, or as it runs here."""
        if self.no_paddle:
            return audit.DOCUMENTED, self.run([audit.DOCUMENTED])[0]
        example = self.one_device("examples")[1]
        batch = audit.Batch(example["labels"], [10, 10], 6)
        return batch, (example["remapped"], example["sampled"])
