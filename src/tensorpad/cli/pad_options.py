"""The options of `tensorpad pad`: from text to values, and from values to one file's widths."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tensorpad.core.arguments import Arguments, is_sequence, parse_arguments, parse_axes, per_axis
from tensorpad.core.errors import PadError
from tensorpad.core.placement import (
    parse_align,
    parse_multiple,
    parse_shape,
    round_up,
    widths_to,
)

_WORDS = {"nan": math.nan, "inf": math.inf, "true": True, "false": False, "none": None}


class _KnownWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        word = node.id.lower()
        return ast.Constant(_WORDS[word]) if word in _WORDS else node


def literal(text: str) -> Any:
    """Read numbers as Python writes them, as in `2`, `1,2`, `[[1,2],[0,0]]` or `-inf`."""
    try:
        return ast.literal_eval(_KnownWords().visit(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, TypeError, ValueError, RecursionError):
        raise PadError(f"{text!r} is not a number, or numbers with commas between them") from None


@dataclass(frozen=True)
class PadOptions:
    """What to do to each file. One of `width`, `to` and `multiple` is set."""

    width: Any
    to: Any
    multiple: Any
    mode: str | list[str]
    axes: Any
    fill: str | None
    align: str | list[str]
    crop: bool

    def arguments(self, shape: Sequence[int], usual_axes: Sequence[int] | None = None) -> Arguments:
        """Return the pad for `shape`. `usual_axes` serve where the options name none."""
        rank, axes = len(shape), self.axes
        if isinstance(self.width, dict):
            return parse_arguments(rank, self.width, self.mode, axes)
        if axes is None and self._entries() != rank:
            axes = usual_axes
        named = parse_axes(axes, rank, "--axes")
        if self.width is not None:
            return parse_arguments(rank, self.width, self.mode, named)
        target: Sequence[int | None]
        if self.to is not None:
            lengths = per_axis(self.to, len(named), "--to")
            target = parse_shape(dict(zip(named, lengths, strict=True)), rank)
        else:
            target = list(map(round_up, shape, parse_multiple(self.multiple, named, rank)))
        widths = widths_to(shape, target, parse_align(self.align, named, rank), self.crop)
        return parse_arguments(rank, [widths[axis] for axis in named], self.mode, named)

    def _entries(self) -> int | None:
        """The number of axes that the sizes are spelled out for, if they are."""
        if self.width is not None:
            nested = is_sequence(self.width) and all(map(is_sequence, self.width))
            return len(self.width) if nested else None
        sizes = self.multiple if self.to is None else self.to
        return len(sizes) if is_sequence(sizes) else None
