"""Building a subject in another process, while this one builds something else."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from workbook.environments import store
from workbook.environments.spec import Spec
from workbook.host import lock, reaper

GRACE_SECONDS = 2


@contextmanager
def building(spec: Spec) -> Iterator[None]:
    """Whoever needs the subject meanwhile waits for this build, and repeats it if it fails."""
    with lock.shared(), reaper.scratch() as folder:
        (folder / "spec").write_bytes(pickle.dumps(spec))
        # Our share of the machine covers the helper, which must not queue behind a timer for one.
        variables, mark = reaper.marked({**os.environ, lock.SHARE: "", reaper.SCRATCH: str(folder)})
        command = [sys.executable, "-P", "-m", __name__, str(folder / "spec")]
        helper = subprocess.Popen(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield
        finally:
            helper.send_signal(signal.SIGINT)  # it then removes what is half built
            with suppress(subprocess.TimeoutExpired):
                helper.wait(GRACE_SECONDS)
            helper.kill()
            helper.wait()
            reaper.kill(mark)


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        store.ensure(pickle.load(file))
