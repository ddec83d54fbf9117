"""Giving a params file's text the type of the notebook's default."""

import math
import re
from contextlib import suppress
from decimal import Decimal

from workbook.batch.yaml_tree import Node

BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
UNIT_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
MAX_DIGITS = 100  # or else 1e999999999 would be written out in full


def typed(node: Node, default: object, name: str) -> object:
    if default is None:
        return _untyped(node, name)
    if isinstance(default, list):
        is_of_one_type = len({type(item) for item in default}) == 1
        example = default[0] if is_of_one_type else None
        return [typed(item, example, name) for item in node.items()]
    if isinstance(default, dict):
        is_all_text = default and all(isinstance(item, str) for item in default.values())
        example = "" if is_all_text else None  # for keys that the default lacks
        return {
            key: typed(item, default.get(key, example), key)
            for key, item in node.mapping(name).items()
        }
    text = node.text(name)
    if isinstance(default, str):
        return text
    if node.is_null:
        return None
    value: float | None
    if isinstance(default, bool):
        value, wanted = (BOOLEANS | {"1": True, "0": False}).get(text.lower()), "true or false"
    elif isinstance(default, int):
        value, wanted = _integer(text), "a whole number (for fractions, make the default a float)"
    else:
        value, wanted = _float(text), "a number, with a point for decimals"
    if value is None:
        node.fail(f"{name} is '{text}', but the notebook's default is {default!r}. Give {wanted}.")
    return value


def _untyped(node: Node, name: str) -> object:
    if isinstance(node.value, list):
        return [_untyped(item, name) for item in node.value]
    if isinstance(node.value, dict):
        return {key: _untyped(item, key) for key, item in node.value.items()}
    text = node.value
    if node.quoted:
        return text
    if node.is_null:
        return None
    if re.fullmatch(r"\d+\.\d+0|0\d+", text):  # as a number, 1.10 or 007 would lose a zero
        node.fail(
            f"{name} is {text}, which could be text or a number, and the notebook's default does "
            f'not say. Write "{text}" or {float(text):g}.'
        )
    if re.fullmatch(r"[-+]?\d[\d_]*|0x[\da-fA-F]+", text) and _integer(text) is not None:
        return _integer(text)
    number = _float(text) if re.match(r"[-+]?[\d.]", text) else None
    if number is not None and math.isinf(number) and "inf" not in text.lower():
        node.fail(
            f'{name} is {text}, which is too large for a number. If it is text, write "{text}".'
        )
    return BOOLEANS.get(text.lower(), text) if number is None else number


def _float(text: str) -> float | None:
    with suppress(ValueError):
        return float(re.sub(r"(?i)\.(inf|nan)$", r"\1", text))
    return None


def _integer(text: str) -> int | None:
    with suppress(ArithmeticError, ValueError):
        number = Decimal(int(text, 16) if text.startswith("0x") else text)
        if number.adjusted() < MAX_DIGITS and number == int(number):
            return int(number)
    return None


def seconds(node: Node) -> float:
    match = re.fullmatch(r"(?P<number>.*?)\s*(?P<unit>s|m|min|h|)", node.text("timeout"))
    number = _float(match["number"]) if match else None
    if not match or number is None or not 0 < number < math.inf:
        node.fail(f"timeout is '{node.value}'. Give seconds above zero, such as 600.")
    return number * UNIT_SECONDS[match["unit"]]


def size(node: Node) -> int:
    pattern = r"(?i)(?P<number>\d+\.?\d*)\s*(?P<unit>[kmgt])(?P<binary>i?)b?"
    match = re.fullmatch(pattern, node.text("memory"))
    if not match or float(match["number"]) == 0:
        node.fail(f"memory is '{node.value}'. Give a size with its unit, such as 500 MB or 8 GiB.")
    base = 1024 if match["binary"] else 1000
    return int(float(match["number"]) * base ** UNIT_POWERS[match["unit"].lower()])
