"""Starts the agent in a subject: `python start.py MODULE ARGUMENT...`."""

import faulthandler
import os
import signal
import sys
import types

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    # As a package with a private name, the agent's files shadow nothing that a workload imports.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    package = sys.modules["_workbook"] = types.ModuleType("_workbook")
    package.__path__ = [here]
    sys.modules["_workbook.start"] = sys.modules["__main__"]  # a script will take that name
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    __import__("_workbook.reads", fromlist=["watch"]).watch()
    __import__("_workbook." + sys.argv[1], fromlist=["main"]).main(*sys.argv[2:])
