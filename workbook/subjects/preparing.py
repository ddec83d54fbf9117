"""A point under `run --prepare`, which builds its subjects and ends where it would measure."""

import os

VARIABLE = "WORKBOOK_PREPARE"
READY = "its subjects are built"  # the reason with which such a point stops


def is_on() -> bool:
    return VARIABLE in os.environ
