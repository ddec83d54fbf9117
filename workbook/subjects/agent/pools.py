"""How many threads the loaded numerical libraries really use, which may not be what was asked."""

import re

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Dict, List

# For each pool: its library, and the names of the function that gives its size.
POOLS = {
    "OpenBLAS threads": (
        r"/lib\w*openblas[^/]*$",
        [
            "openblas_get_num_threads",
            "openblas_get_num_threads64_",
            "scipy_openblas_get_num_threads",
            "scipy_openblas_get_num_threads64_",
        ],
    ),
    "MKL threads": (r"/libmkl_rt[^/]*$", ["MKL_Get_Max_Threads"]),
    "OpenMP threads": (r"/lib[gi]?omp5?[-.][^/]*$", ["omp_get_max_threads"]),
}


def mapped_libraries(process: object = "self") -> "List[str]":
    try:
        with open("/proc/{}/maps".format(process), errors="replace") as file:
            return sorted({line.split(None, 5)[-1].strip() for line in file if ".so" in line})
    except OSError:
        return []


def sizes() -> "Dict[str, str]":
    threads = {}
    for path in mapped_libraries():
        for pool, (pattern, functions) in POOLS.items():
            if not re.search(pattern, path):
                continue
            try:
                import ctypes

                library = ctypes.CDLL(path)
            except (ImportError, OSError):  # a Python without ctypes, or a deleted file
                continue
            for name in functions:
                if hasattr(library, name):
                    threads[pool] = str(getattr(library, name)())
    return threads
