"""For the notebook's own kernel: each MKL as a subject, and the proof that it is the one in use."""

from __future__ import annotations

from pathlib import Path

import workbook as wb

PADDLE = ["paddlepaddle==1.8.5", "protobuf==3.20.3"]
PADDLES_CALLS = ["N,N,128,16,384"]
PADDLES_CALLS += [call for n in (4, 11) for call in [f"N,N,384,{n},128", *[f"T,N,{n},{n},128"] * 3]]
# Releases that only conda-forge has, with the version that each calls itself.
FROM_CONDA = {"2019.5": "2019.0.5"}


def with_mkl(release: str, cbwr: str, threads: int = 1, paddle: bool = False) -> wb.Subject:
    env = {
        "MKL_NUM_THREADS": threads,
        "MKL_DYNAMIC": "FALSE",  # or MKL may take fewer threads than it is given
        "KMP_DETERMINISTIC_REDUCTION": "yes",
        "KMP_BLOCKTIME": 0,  # an idle thread sleeps, and leaves the processor to other points
        "OPENBLAS_NUM_THREADS": 1,  # numpy's own BLAS computes none of the products under test
    }
    env.update({} if cbwr == "unset" else {"MKL_CBWR": cbwr})
    env.update({"LD_LIBRARY_PATH": "."} if paddle else {})
    conda = [f"mkl={release}"] if release in FROM_CONDA else []
    pip = [] if conda else [f"mkl=={release}", f"intel-openmp=={release[:4]}.*"]
    pip += ["numpy==1.21.6", *(PADDLE if paddle else [])]
    return wb.Subject(*pip, conda=conda, python="3.7", env=env, label=f"MKL {release}")


def observe(workload: wb.Workload, subject: wb.Subject) -> dict:
    with workload.start(subject) as process:
        return {**process.call("case"), "libraries": process.libraries()}


def require_intended(subjects: list[wb.Subject], observed: list[dict]) -> None:
    for subject, seen in zip(subjects, observed):
        if not is_intended(subject, seen):
            raise RuntimeError(f"The side {subject.label} ran in another library: {seen['mkl']}.")


def is_intended(subject: wb.Subject, seen: dict) -> bool:
    """Three witnesses: the files mapped, the version that MKL states, and its log of products."""
    release, threads = subject.label.split()[1], int(subject.env["MKL_NUM_THREADS"])
    files = [Path(file) for file in seen["libraries"] if Path(file).name.startswith("libmkl")]
    files = [file for file in files if not file.name.startswith("libmkldnn")]
    own = {file.parent.resolve() for file in files} == {(subject.prefix / "lib").resolve()}
    stated = FROM_CONDA.get(release) or ".".join(release.split(".")[:2])
    if not own or not seen["mkl"].startswith(stated):
        return False
    log = seen.get("log")
    if not log:
        return True
    calls = [{"sgemm": call, "cbwr": seen["cbwr"], "threads": threads} for call in PADDLES_CALLS]
    return log["products"] == calls and seen["mkl"].endswith(log["build"])
