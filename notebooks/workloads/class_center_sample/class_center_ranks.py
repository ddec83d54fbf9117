"""Paddle's real class_center_sample on several ranks, with one process and one GPU for each.

`all_ranks` starts this same file once a rank, with the variables that Paddle's launcher sets.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

Batch = tuple[list[int], list[int], int]
Output = tuple[list[int], list[list[int]]]

ON_GPUS = os.environ.get("WORKBOOK_DEVICE", "").startswith("cuda")


def all_ranks(batches: list[Batch], timeout: float = 300) -> list[Output]:
    """The op's (remapped, sampled) for batches that all have the same number of shards."""
    by_rank = run_ranks(batches, timeout)
    outputs = []
    for batch, results in zip(batches, zip(*by_rank, strict=True), strict=True):
        remapped, sampled = zip(*results, strict=True)
        if any(labels != remapped[0] for labels in remapped):
            raise RuntimeError(f"The ranks disagree on the new labels for {batch}: {remapped}")
        outputs.append((remapped[0], list(sampled)))
    return outputs


def run_ranks(batches: list[Batch], timeout: float) -> list[list]:
    """Start the ranks, and return what each of them wrote."""
    ranks = len(batches[0][1])
    endpoints = free_endpoints(ranks)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "batches.json").write_text(json.dumps(batches))
        processes = []
        for rank in range(ranks):
            process = subprocess.Popen(
                [sys.executable, __file__, str(folder)],
                env=os.environ | variables(rank, endpoints),
                stdout=stack.enter_context((folder / f"{rank}.log").open("w")),
                stderr=subprocess.STDOUT,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        wait(processes, folder, timeout)
        return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]


def free_endpoints(ranks: int) -> list[str]:
    """A different unused loopback port for each rank."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(ranks)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


def variables(rank: int, endpoints: list[str]) -> dict[str, str]:
    """Tell one process which rank it is, and keep its traffic on this machine."""
    return {
        "PADDLE_TRAINER_ID": str(rank),
        "PADDLE_TRAINERS_NUM": str(len(endpoints)),
        "PADDLE_MASTER": endpoints[0],
        "PADDLE_CURRENT_ENDPOINT": endpoints[rank],
        "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
        "PADDLE_DISTRI_BACKEND": "nccl" if ON_GPUS else "gloo",
        "FLAGS_selected_gpus": str(rank),
        "NCCL_SOCKET_IFNAME": "lo",
        "GLOO_SOCKET_IFNAME": "lo",
    }


def wait(processes: list[subprocess.Popen], folder: Path, timeout: float) -> None:
    """Watch all ranks at once: when one fails, the others wait for it for ever."""
    deadline = time.monotonic() + timeout
    while True:
        statuses = [process.poll() for process in processes]
        if all(status == 0 for status in statuses):
            return
        for rank, status in enumerate(statuses):
            if status:
                log = (folder / f"{rank}.log").read_text(errors="replace")
                raise RuntimeError(f"Rank {rank} exited with status {status}:\n{log[-3000:]}")
        if time.monotonic() > deadline:
            raise TimeoutError(f"The ranks did not finish in {timeout:g} s")
        time.sleep(0.1)


def be_a_rank(folder: Path) -> None:
    """Join the other ranks, and call the op on every batch."""
    import paddle  # Only here, so that the parent takes no GPU memory.
    import paddle.distributed as dist

    rank = int(os.environ["PADDLE_TRAINER_ID"])
    paddle.set_device(f"gpu:{rank}" if ON_GPUS else "cpu")
    dist.init_parallel_env()
    results = []
    for labels, shards, num_samples in json.loads((folder / "batches.json").read_text()):
        label = paddle.to_tensor(labels, dtype="int64")
        # Paddle creates its communicator at the first collective, and the op needs it to exist.
        dist.broadcast(label, src=0)
        outputs = paddle.nn.functional.class_center_sample(label, shards[rank], num_samples)
        results.append([tensor.tolist() for tensor in outputs])
    (folder / f"{rank}.json").write_text(json.dumps(results))
    dist.barrier()


if __name__ == "__main__":
    be_a_rank(Path(sys.argv[1]))
