"""`tensorpad translate`."""

import ast
import re
import reprlib
from typing import Any

import click
import numpy as np

from tensorpad.cli.text import printable
from tensorpad.core.arguments import is_sequence
from tensorpad.core.errors import PadError
from tensorpad.dialects import NAMES, dialect, operators, translate
from tensorpad.dialects.common.operator import Operator
from tensorpad.dialects.common.widths import flattened, integers


# Ignore unknown options, so that WIDTHS may start with a minus sign.
@click.command("translate", context_settings={"ignore_unknown_options": True})
@click.argument("widths")
@click.option(
    "--from",
    "source",
    required=True,
    metavar="NAME",
    help=f"The source system: {', '.join(NAMES)}.",
)
@click.option(
    "--to", "target", required=True, metavar="NAME", help="The target system; names as for --from."
)
@click.option("--rank", type=click.IntRange(0, 64), help="The rank of the input.")
@click.option(
    "--shape", metavar="1,3,?,?", help="The input's shape, to check limits on the widths."
)
@click.option(
    "--dtype", help="The input's dtype, to check that the target supports it and the fill."
)
@click.option("--mode", help="The mode: the source system's name or code for it, or NumPy's name.")
@click.option("--fill", help="The value for constant mode.")
@click.option("--data-format", help="Paddle's data_format, such as NHWC.")
@click.option("--axes", help="ONNX's axes.")
def command(
    widths: str,
    source: str,
    target: str,
    rank: int | None,
    shape: str | None,
    dtype: str | None,
    mode: str | None,
    fill: str | None,
    data_format: str | None,
    axes: str | None,
) -> None:
    """Translate a pad call from one system to another.

    WIDTHS is in the source system's order, such as 1,2,3,4 or [[1,2],[3,4]]. The translated call
    goes to standard output. Limits that could not be checked go to standard error.
    """
    name = dialect(source).__name__.rpartition(".")[2]
    # For libnd4j, use only `pad`. Its `parse` does not read `mirror_pad`, whose mode codes differ.
    known = operators(source)[: 1 if name == "nd4j" else None]
    arguments = _widths(known[0], _literal(widths, "WIDTHS"))
    if fill is not None or name == "xla":  # XLA's fill is a required argument
        arguments[known[0].keywords.fill] = 0 if fill is None else _number(fill)
    if mode is not None:
        arguments |= _mode(known, mode, has_fill=fill is not None)
    if data_format is not None:
        _check_applies("--data-format", name, ("paddle", "paddle_lite"))
        arguments["data_format"] = data_format
    if axes is not None:
        _check_applies("--axes", name, ("onnx",))
        arguments["axes"] = flattened([_literal(axes, "--axes")], "--axes")

    sizes = None if shape is None else _shape(shape)
    call = translate(source, target, rank=rank, shape=sizes, dtype=dtype, **arguments)
    click.echo(printable(str(call)))
    for note in call.notes:
        click.echo(f"note: {note}", err=True)


def _literal(text: str, name: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise PadError(f"{name} must be numbers, such as 1,2, not {reprlib.repr(text)}") from None


def _widths(operator: Operator, value: Any) -> dict[str, Any]:
    """Return the widths as the source's keyword arguments, regrouped but never reordered."""
    names, columns = operator.keywords.widths, operator.keywords.columns
    if columns is None and isinstance(value, dict):
        return {names[0]: value}
    numbers = flattened([value], "WIDTHS")
    if columns is None and len(numbers) <= 2:
        return {names[0]: value}
    columns = columns or 2
    if len(names) > 1:
        return dict(zip(names, integers(numbers, "WIDTHS", len(names)), strict=True))
    nested = is_sequence(value) and any(map(is_sequence, value))
    if nested or columns == 1:
        return {names[0]: value if nested else numbers}
    return {names[0]: [numbers[at : at + columns] for at in range(0, len(numbers), columns)]}


def _number(text: str) -> Any:
    if text.strip().lstrip("+-").lower() in ("inf", "infinity", "nan"):
        return float(text)
    value = _literal(text, "--fill")
    if not all(isinstance(entry, (int, float, complex)) for entry in np.array(value, object).flat):
        raise PadError(f"--fill must be a number, not {reprlib.repr(text)}")
    return value


def _mode(known: list[Operator], text: str, has_fill: bool) -> dict[str, Any]:
    spelling, keyword = _spelling(known, text), known[0].keywords.mode
    for operator in known:
        for mode, spellings in operator.spellings.items():
            if has_fill and spelling in spellings and mode != "constant":
                raise PadError(f"--fill belongs to constant mode, not to {mode}")
    if keyword is None:
        known[0].mode_of(spelling)  # check the mode here, since this dialect's `parse` takes none
        return {}
    return {keyword: spelling}


def _spelling(known: list[Operator], text: str) -> str | int:
    """Return the source's name or code for `text`, which may be its own or NumPy's, in any case."""
    word = text.lower().removeprefix("cv2.")
    meanings: dict[str, str | int] = {}
    for operator in known:
        for mode, spellings in operator.spellings.items():
            words = {str(spelling).lower() for spelling in spellings}
            if {word, f"border_{word}"} & {mode, *words}:
                # Take the last spelling, which is the code if there is one. Paddle-Lite's operators
                # name a mode differently, but share its code.
                meanings[mode] = spellings[-1]
    if len(meanings) > 1:
        choices = " or ".join(f"{known[0].spellings[mode][0]} ({mode})" for mode in meanings)
        raise PadError(f"--mode {text} is ambiguous for {known[0].name}; write {choices}")
    return next(iter(meanings.values()), int(text) if text.isdecimal() else text)


def _check_applies(option: str, source: str, sources: tuple[str, ...]) -> None:
    if source not in sources:
        raise PadError(f"{option} belongs to --from {' or '.join(sources)}, not to {source}")


def _shape(text: str) -> list[int | None]:
    """Read 1,3,?,? or N,3,H,W. A name is an unknown length."""
    value = _literal(re.sub(r"\?|\b[^\W\d]\w*", "None", text), "--shape")
    return list(value) if is_sequence(value) else [value]
