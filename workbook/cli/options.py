"""What the commands share: options, KEY=VALUE pairs, and the way that they end."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer import Option
from typer.core import TyperCommand

from workbook.errors import InputError


class TwoWordOptions(TyperCommand):
    """Reads `-p KEY VALUE` as papermill does, which typer cannot for a repeated option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined, words = [], iter(args)
        for word in words:
            if word != "-p":
                joined.append(word)
                continue
            setting = next(words, "")
            if "=" not in setting:
                value = next(words, None)
                if value is None:
                    raise InputError("-p needs a name and a value, as in -p size 100.")
                setting = f"{setting}={value}"
            joined += ["-p", setting]
        return super().parse_args(ctx, joined)


class WithCommand(TyperCommand):
    """Keeps what follows `--` apart, as `context.meta["command"]`. That is None without a `--`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[end + 1 :] if "--" in args else None
        return super().parse_args(ctx, args[:end])


def many(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=f"{help} May be repeated.")


OUTPUTS = Path("outputs")
Out = Annotated[Path, Option(metavar="DIR", help="Where to write records and reports.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]
AllowWrite = Annotated[
    list[str] | None, many("--allow-write", "PATH", "A file or folder that runs may write to.")
]


def pairs(texts: Sequence[str] | None, option: str) -> list[tuple[str, str]]:
    settings = []
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"{option} got '{text}'. Write it as KEY=VALUE.")
        settings.append((key, value))
    return settings


def finish(summary: dict[str, object], went_well: bool, as_json: bool) -> NoReturn:
    if as_json:
        print(json.dumps(summary))
    raise typer.Exit(0 if went_well else 1)
