"""Install conda-forge packages: `python conda_install.py PREFIX SPEC...`.

It is a process of its own so that it can be killed, and so that kernels never load py-rattler.
"""

import asyncio
import os
import re
import sys
from datetime import timedelta

from rattler import Gateway, MatchSpec, VirtualPackage, install, solve
from rattler.exceptions import SolverError

CHANNEL = os.environ.get("WORKBOOK_CONDA_CHANNEL") or "conda-forge"


async def create(prefix: str, specs: list[str]) -> None:
    gateway, machine = Gateway(), VirtualPackage.detect()
    records = await solve([CHANNEL], specs, gateway, virtual_packages=machine)
    pinned = [MatchSpec(spec) for spec in specs if re.match(r"(?!python[= ]).*(=| \d)", spec)]
    chosen = [record for record in records if any(pin.matches(record) for pin in pinned)]
    built = max((record.timestamp for record in chosen if record.timestamp), default=None)
    if built:  # solve again, for the dependencies of the newest pin's time
        try:
            records = await solve(
                [CHANNEL],
                specs,
                gateway,
                virtual_packages=machine,
                exclude_newer=built + timedelta(days=1),
            )
            print(built.date())
        except SolverError:
            pass  # nothing of that time fits, so the record gives no date
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(create(sys.argv[1], sys.argv[2:]))
    except Exception as error:
        print(error, file=sys.stderr)
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # py-rattler's threads can crash an orderly shutdown
