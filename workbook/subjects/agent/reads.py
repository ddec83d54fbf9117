"""Writes down the files that a process opens, for reuse and for the standalone script."""

import os
import sys

VARIABLE = "WORKBOOK_READS"  # the file to write them in
MAX_PATHS = 20000


def watch() -> None:
    log = os.environ.pop(VARIABLE, "")
    if not log or not hasattr(sys, "addaudithook"):  # before Python 3.8
        return
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep)
    descriptor, seen = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), set()  # type: ignore[var-annotated]

    def hear(event: str, arguments: tuple) -> None:  # type: ignore[type-arg]
        if event != "open" or isinstance(arguments[0], int) or len(seen) > MAX_PATHS:
            return
        try:
            path = os.path.abspath(os.fsdecode(arguments[0]))
            line = ("w" if arguments[2] & (os.O_WRONLY | os.O_RDWR) else "r") + path
            if line not in seen and not path.startswith(installed):
                seen.add(line)
                os.write(descriptor, os.fsencode(line) + b"\0")
        except (OSError, TypeError, ValueError):  # the open itself will say what is wrong
            pass

    sys.addaudithook(hear)
