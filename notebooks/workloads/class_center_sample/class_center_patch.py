"""The patch to step 11 of Paddle's kernel: our own lines, and their place."""

import re
from pathlib import Path

import workbook as wb

PATH = "paddle/phi/kernels/gpu/class_center_sample_kernel.cu"
KERNEL = """template <typename T>
__global__ void CountSampled(int nranks, T num_samples, const T* bound, T* count) {
  for (int r = threadIdx.x; r <= nranks; r += blockDim.x) {
    count[r] = r == 0 ? T(0) : max(num_samples, bound[r] - bound[r - 1]);
  }
}

"""
STEP_11 = """  CountSampled<T><<<1, kNumCUDAThreads, 0, dev_ctx.stream()>>>(
      nranks, num_samples, bound_value_ptr, num_classes_per_device_ptr);"""
INDENTS_OF_STEP_11 = [2, 2, 2, 6, *[38] * 6]  # from the line before it


def adjacent_differences(kernel_source: str) -> wb.Patch:
    patch = wb.Patch(PATH, _as_in_the_repository(Path(kernel_source).read_text()))
    patch = patch.replace(
        r"^ *ActualNumSampledFunctor<T> actual_num_sampled_op\(.*?\)\)\);", STEP_11
    )
    return patch.replace(r"^(?=template <typename T>\nstruct ActualNumSampledFunctor)", KERNEL)


def _as_in_the_repository(text: str) -> str:
    """A copy from a web page may have two lines with a bar after every line, and no indentation."""
    text = re.sub(r"(?m)(?<=[^|]\n)\|\n\|(\n|\Z)", "", text)
    text = re.sub(r"(?m)^\|\n\|$", "", text).rstrip("|")

    def indented(found: re.Match) -> str:
        lines = zip(INDENTS_OF_STEP_11, found[0].split("\n"), strict=True)
        return "\n".join(" " * indent + line for indent, line in lines)

    # The diff would not apply to Paddle's own file, unless the lines that it quotes are indented.
    step_11 = r"(?m)^.*\nActualNumSampledFunctor<T> actual_num_sampled_op\(.*(\n.*){8}"
    return re.sub(step_11, indented, text)
