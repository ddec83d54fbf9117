"""What the agent writes down of the files that a process opens."""

import os
import subprocess
import sys
from pathlib import Path

from workbook.subjects.agent import reads


def test_listing_the_standard_library_makes_it_no_input():
    Path("data").mkdir()
    listing = "os.listdir(os.path.dirname(os.__file__)); os.listdir('data')"
    code = f"import os; from workbook.subjects.agent import reads; reads.watch(); {listing}"
    Path("job.py").write_text(code)
    subprocess.run([sys.executable, "job.py"], env=os.environ | {reads.VARIABLE: "log"}, check=True)
    assert Path("log").read_text().split("\0") == [reads.LISTED + os.path.abspath("data"), ""]
