"""`tensorpad translate`."""

import ast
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


# Unknown options pass, so that WIDTHS may start with a minus sign.
@click.command("translate", context_settings={"ignore_unknown_options": True})
@click.argument("widths")
@click.option("--from", "source", required=True, metavar="NAME", help=f"{', '.join(NAMES)}.")
@click.option("--to", "target", required=True, metavar="NAME", help="One of the same.")
@click.option("--rank", type=click.IntRange(0, 64), help="The rank of the input.")
@click.option("--shape", metavar="1,3,?,?", help="Its shape, to check limits on the widths.")
@click.option("--dtype", help="Its dtype, to check that the system takes it and the fill.")
@click.option("--mode", help="The source's name or code for the mode, or NumPy's name.")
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
    """Print one system's pad as the call of another.

    WIDTHS is in the source's order, as 1,2,3,4 or [[1,2],[3,4]]. The call goes to standard output,
    and conditions that could not be checked to standard error.
    """
    known = operators(source)
    name = dialect(source).__name__.rpartition(".")[2]
    keywords = known[0].keywords
    arguments = _widths(known[0], _literal(widths, "WIDTHS"))
    if name == "xla":
        arguments[keywords.fill] = 0
    if fill is not None:
        arguments[keywords.fill] = _number(fill)
    if mode is not None:
        spelling = _spelling(known[:1] if name == "nd4j" else known, mode)
        meaning = next((m for o in known for m, s in o.spellings.items() if spelling in s), None)
        if fill is not None and meaning not in ("constant", None):
            raise PadError(f"--fill belongs to constant mode, not to {meaning}")
        if keywords.mode is None:
            known[0].mode_of(spelling)
        arguments |= {keywords.mode: spelling} if keywords.mode else {}
    if data_format is not None:
        _check_applies("--data-format", name, ("paddle", "paddle_lite"))
        arguments["data_format"] = data_format
    if axes is not None:
        _check_applies("--axes", name, ("onnx",))
        arguments["axes"] = flattened([_literal(axes, "--axes")], "--axes")

    sizes = None if shape is None else _shape(shape)
    call = translate(source, target, rank=rank, shape=sizes, dtype=_dtype(dtype), **arguments)
    click.echo(printable(str(call)))
    for note in call.notes:
        click.echo(f"note: {note}", err=True)


def _literal(text: str, name: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise PadError(f"{name} must be numbers, such as 1,2, not {reprlib.repr(text)}") from None


def _widths(operator: Operator, value: Any) -> dict[str, Any]:
    """Give the numbers the nesting that the source wants. Their order is never touched."""
    names, columns = operator.keywords.widths, operator.keywords.columns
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


def _spelling(known: list[Operator], text: str) -> str | int:
    """Return a mode as the source spells it, given that spelling in any case, or NumPy's."""
    word = text.lower().removeprefix("cv2.")
    meanings: dict[str, str | int] = {}
    for operator in known:
        for mode, spellings in operator.spellings.items():
            words = {str(spelling).lower() for spelling in spellings}
            if {word, f"border_{word}"} & {mode, *words}:
                # Where the operators' names differ, their codes agree.
                meanings[mode] = spellings[-1]
    if len(meanings) > 1:
        choices = " or ".join(f"{known[0].spellings[mode][0]} ({mode})" for mode in meanings)
        raise PadError(f"--mode {text} is ambiguous for {known[0].name}; write {choices}")
    return next(iter(meanings.values()), text)


def _check_applies(option: str, source: str, sources: tuple[str, ...]) -> None:
    if source not in sources:
        raise PadError(f"{option} belongs to --from {' or '.join(sources)}, not to {source}")


def _shape(text: str) -> list[int | None]:
    value = _literal(text.replace("?", "None"), "--shape")
    return list(value) if is_sequence(value) else [value]


def _dtype(name: str | None) -> Any:
    if name is None or name.startswith(("bfloat16", "float8_")):
        return name
    try:
        return np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        raise PadError(f"unknown dtype {name!r}") from None
