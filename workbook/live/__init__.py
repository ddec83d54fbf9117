"""Live sides: `%sides` and `%%sides`. The rest loads on first use, as every point runs this."""

from importlib import import_module

from workbook.notebook import outputs


def install() -> None:
    if shell := outputs.shell():
        from IPython.core.magic import no_var_expand

        shell.register_magic_function(no_var_expand(sides), "line_cell")


def sides(line: str, cell: str | None = None) -> None:
    """Run cells on several versions at once, and show the results next to each other.

    %sides SIDE SIDE... [--with PACKAGE] [--python VERSION] [--env NAME=VALUE]
        Start one process for each side, such as pandas==1.5.3, a lock, a date or $variable.
    %%sides
        Run the rest of the cell on each side, which keeps its variables.
    %%sides --time [NAME] [--threshold RATIO] [--budget SECONDS]
        Also claim that the cell is slower than on the first side, and time it.
    %%sides --why [NAME] [--measure NAME] [--rtol X] [--atol X] [--repo FOLDER]
        Also find out why it behaves worse on the last side than on the first.
    """
    magic = import_module("workbook.live.magic")
    if cell is None:
        magic.start(line)
    else:
        magic.run(line, cell)
