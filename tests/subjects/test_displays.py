"""What a side would show under a cell."""

import base64
import json
import os
import subprocess
import sys

import nbformat

DRIVER = """
import json, sys, types
from workbook.subjects.agent import cells, displays
screen = displays.Screen(cells.start_shell(types.ModuleType("__main__"), "", is_bare=True))
print(json.dumps([screen.run(code) for code in sys.argv[1:]]))
"""


def shown_by(*cells):
    variables = os.environ | {"MPLBACKEND": "Agg", "TMPDIR": os.getcwd()}
    printed = subprocess.check_output([sys.executable, "-c", DRIVER, *cells], env=variables)
    each_cell = json.loads(printed)
    for outputs in each_cell:
        nbformat.v4.new_code_cell(outputs=outputs)  # which validates them
    return each_cell


def test_a_cell_shows_what_it_would_in_jupyter():
    mixed, hidden, updated, failed, stopped, drawn, after = shown_by(
        "import os, warnings\nfrom IPython.display import *\nprint('one')\n"
        "display(HTML('<b>two</b>'))\nos.system('echo three')\nwarnings.warn('four')\n5",
        "6;",
        "print('gone')\nclear_output(wait=True)\ndisplay(1, display_id=True).update(2)",
        "kept = 7\n1 / 0",
        "raise KeyboardInterrupt",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\nplt.plot([1, 2]);",
        "kept",
    )
    one, two, three, four, five = mixed
    assert (one["text"], three["text"]) == ("one\n", "three\n")
    assert two["data"]["text/html"] == "<b>two</b>"
    assert four["name"] == "stderr" and "UserWarning: four" in four["text"]
    assert (five["output_type"], five["data"]) == ("execute_result", {"text/plain": "5"})
    assert hidden == []
    assert [output["data"] for output in updated] == [{"text/plain": "2"}]
    assert [one["ename"] for one in failed + stopped] == ["ZeroDivisionError", "KeyboardInterrupt"]
    first, second = (base64.b64decode(output["data"]["image/png"]) for output in drawn)
    assert first.startswith(b"\x89PNG") and first == second
    assert after[0]["data"] == {"text/plain": "7"}
