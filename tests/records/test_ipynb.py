"""Reading a notebook without running it."""

import time
from concurrent.futures import ThreadPoolExecutor

from workbook.records import ipynb


class YieldsWhenCollected:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        time.sleep(0.001)


def test_threads_can_parse_cells_while_garbage_is_collected():
    def parse(depth):
        if depth:
            return parse(depth - 1)
        YieldsWhenCollected()
        return len(ipynb.syntax("n = [1, 2]\n" * 300).body)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(parse, range(40))) == {300}
