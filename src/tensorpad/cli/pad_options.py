"""The options of `tensorpad pad`: from text to values, and from values to one file's widths."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
_SIZE = re.compile(r"\s*(\d+)\s*[x\N{MULTIPLICATION SIGN}]\s*(\d+)\s*", re.IGNORECASE)
SQUARE = "square"


class ImageSize(NamedTuple):
    """A size that was written as `640x480`, with the width first."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height} means width {self.width} and height {self.height}"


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


def lengths(text: str) -> Any:
    """Read numbers or an image's size. Python alone would read `0x40` as hexadecimal 64."""
    size = _SIZE.fullmatch(text)
    return ImageSize(*map(int, size.groups())) if size else literal(text)


def target(text: str) -> Any:
    return SQUARE if text.strip().lower() == SQUARE else lengths(text)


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

    def arguments(self, shape: Sequence[int], image_axes: Sequence[int] | None = None) -> Arguments:
        """Return the pad for `shape`. `image_axes` are an image's height and width axes."""
        rank, axes, sizes = len(shape), self.axes, self.sizes
        if isinstance(self.width, dict):
            return parse_arguments(rank, self.width, self.mode, axes)
        if axes is None and self._entries() != rank:
            axes = image_axes
        named = parse_axes(axes, rank, "--axes")
        if self.width is not None:
            return parse_arguments(rank, self.width, self.mode, named)
        if isinstance(sizes, ImageSize):
            if image_axes is None or self.axes is not None:
                raise PadError(
                    f"{sizes}, so it serves only images, without --axes; "
                    f"give lengths in the order of the axes, such as {sizes.height},{sizes.width}"
                )
            sizes = sizes.height, sizes.width
        elif sizes == SQUARE:
            if len(named) != 2:
                raise PadError(f"a square has 2 axes, not {len(named)}; name them with --axes")
            sizes = max(shape[axis] for axis in named)
        goal: Sequence[int | None]
        if self.to is not None:
            each = per_axis(sizes, len(named), "--to")
            goal = parse_shape(dict(zip(named, each, strict=True)), rank)
        else:
            goal = list(map(round_up, shape, parse_multiple(sizes, named, rank)))
        widths = widths_to(shape, goal, parse_align(self.align, named, rank), self.crop)
        return parse_arguments(rank, [widths[axis] for axis in named], self.mode, named)

    @property
    def sizes(self) -> Any:
        """The value of `--to` or `--multiple`."""
        return self.multiple if self.to is None else self.to

    def _entries(self) -> int | None:
        """The number of axes that the sizes are spelled out for, if they are."""
        if self.width is not None:
            nested = is_sequence(self.width) and all(map(is_sequence, self.width))
            return len(self.width) if nested else None
        return len(self.sizes) if is_sequence(self.sizes) else None
