"""Loads the MKL of the subject's environment, and asks it what it is and what it did."""

import ctypes
import os
import re
import sys
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Dict, List, Tuple

BRANCHES = {
    0: "OFF",  # up to 2019 Update 2
    1: "OFF",
    2: "AUTO",
    3: "COMPATIBLE",
    4: "SSE2",
    6: "SSSE3",
    7: "SSE4_1",
    8: "SSE4_2",
    9: "AVX",
    10: "AVX2",
    11: "AVX512_MIC",
    12: "AVX512",
    13: "AVX512_MIC_E1",
    14: "AVX512_E1",
}
STRICT = 0x10000
ALL_SETTINGS = -1

VERSION = re.compile(r"Version (.+?Build \d+)")
BANNER = re.compile(r"MKL_VERBOSE (?:Intel\(R\) )?(?:one)?MKL (\d{4}.*?) Product build (\d+)")
PRODUCT = re.compile(r"MKL_VERBOSE SGEMM\((\w,\w,\d+,\d+,\d+),.* CNR:(\S+) .*NThr:(\d+)")


def path() -> Path:
    """The dispatcher library. Its suffix depends on the release."""
    folder = Path(sys.prefix, "lib")
    found = sorted(folder.glob("libmkl_rt.so*"))
    if not found:
        raise FileNotFoundError(f"{folder} has no libmkl_rt.so: add the mkl package to the subject")
    return found[0]


@lru_cache(maxsize=None)
def load() -> ctypes.CDLL:
    """MKL, with the OpenMP runtime that was installed beside it."""
    ctypes.CDLL(str(path().with_name("libiomp5.so")), mode=ctypes.RTLD_GLOBAL)
    mkl = ctypes.CDLL(str(path()))
    # MKL settles its mode and threading layer at its first computation. Until then 2018 reports
    # the mode as OFF, and a libgomp that is loaded meanwhile can become the threading layer.
    one = ctypes.byref(ctypes.c_float(1))
    mkl.cblas_sdot(1, one, 1, one, 1)
    return mkl


def mode_name(code: int) -> str:
    """Spell a result of MKL_CBWR_Get as MKL_CBWR would."""
    branch = code & ~STRICT
    return BRANCHES.get(branch, f"branch {branch}") + (",STRICT" if code & STRICT else "")


def describe() -> Dict[str, str]:
    """MKL's own account of its version and of the CBWR mode in force."""
    text = ctypes.create_string_buffer(256)
    load().MKL_Get_Version_String(text, len(text))
    # The lower-case mkl_cbwr_get is the Fortran entry: it takes a pointer.
    mode = mode_name(load().MKL_CBWR_Get(ALL_SETTINGS))
    return {"mkl": VERSION.search(text.value.decode()).group(1), "cbwr": mode}


def parse_log(text: str) -> Dict[str, Any]:
    """The release, build date and SGEMM calls in the output of MKL_VERBOSE."""
    banner = BANNER.search(text)
    products: List[Dict[str, Any]] = [
        {"sgemm": call, "cbwr": mode, "threads": int(threads)}
        for call, mode, threads in PRODUCT.findall(text)
    ]
    release, build = banner.groups() if banner else (None, None)
    return {"release": release, "build": build, "products": products}


def logged(action: Callable[[], Any]) -> Tuple[Any, Dict[str, Any]]:
    """Run `action`, and return its result with what this MKL logged meanwhile."""
    with tempfile.TemporaryFile() as log:
        stdout = os.dup(1)
        os.dup2(log.fileno(), 1)
        load().MKL_Verbose(1)
        try:
            result = action()
        finally:
            load().MKL_Verbose(0)
            ctypes.CDLL(None).fflush(None)
            os.dup2(stdout, 1)
            os.close(stdout)
        log.seek(0)
        return result, parse_log(log.read().decode())
