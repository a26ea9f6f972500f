"""A format-independent description of a Pad in a model file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensorpad.core.dtypes import FLOATS, kind_of, rounded
from tensorpad.core.modes import reach
from tensorpad.core.spec import PadSpec

Shape: TypeAlias = tuple[int | None, ...]  # None: known only at run time

# The traits that a Pad of any format may have. Formats add their own.
TRAITS = (
    "dynamic_shape",
    "empty_input",
    "empty_output",
    "feeds_max_pool",
    "fill_beyond_float32",
    "fill_beyond_six_digits",
    "fill_never_wins",
    "fill_out_of_range",
    "infinite_fill",
    "misfolds_into_conv",
    "mixed_signs",
    "negative",
    "nonzero_fill",
    "one_element_axis",
    "overwide",
    "quantized",
    "runtime_fill",
    "runtime_widths",
)


class Quantization(NamedTuple):
    """The real value of a stored integer is `(stored - zero_point) * scale`."""

    scale: float
    zero_point: int
    dtype: str

    @property
    def range(self) -> tuple[float, float]:
        limits = np.iinfo(self.dtype)
        low, high = limits.min - self.zero_point, limits.max - self.zero_point
        return low * self.scale, high * self.scale


class Window(NamedTuple):
    """A convolution or pooling that reads a Pad, and into which a compiler may fold it."""

    takes_maximum: bool
    channels_last: bool = False
    has_border: bool = True  # whether it adds padding itself; assumed so if unknown
    # For a max pooling after a Relu: the widest Pad with which every window still covers some data.
    # It is 0 otherwise.
    room: int = 0


@dataclass(frozen=True)
class Pad:
    """One Pad of a model. Pads that differ only in their place in the model compare equal.

    `spec` is `None` if the widths are known only at run time. Its fill is the value that the tensor
    stores, or `None` for zero. In a tensor of quantized integers, zero means the zero point.

    `traits` are labels for how the Pad is stored, such as "computed_widths". The rules of targets
    match on them.
    """

    name: str = field(compare=False)
    mode: str
    spec: PadSpec | None
    shape: Shape | None
    dtype: str | None
    operator: str = "Pad"
    traits: frozenset[str] = frozenset()
    quantization: Quantization | None = None
    scope: str = field(default="", compare=False)  # the subgraph or function that holds it
    readers: tuple[str, ...] = field(default=(), compare=False)
    handle: Any = field(default=None, compare=False, repr=False)  # a `Site`, for the format's use
    obstacle: str = ""  # why `spec` is `None`, if there is a more specific reason than "run time"
    why_dynamic: str = ""  # where unknown sizes come from, and whether `--shape` can fix them
    windows: tuple[Window, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.scope}/{self.name}" if self.scope else self.name

    @property
    def sizes(self) -> Shape | None:
        """The input's shape. If even its rank is unknown, one `None` for each pair of widths."""
        if self.shape is None and self.spec is not None:
            return (None,) * self.spec.rank
        return self.shape

    @property
    def output_shape(self) -> Shape | None:
        if self.spec is None or self.sizes is None:
            return None if self.shape is None else (None,) * len(self.shape)
        return padded_shape(self.sizes, self.spec)

    @property
    def zero(self) -> int:
        """The stored value that stands for zero."""
        quantization = self.quantization
        return quantization.zero_point if quantization and quantization.dtype == self.dtype else 0

    @property
    def fill(self) -> Any:
        """The stored value that constant mode writes."""
        return self.zero if self.spec is None or self.spec.fill is None else self.spec.fill

    @property
    def fills_with_zero(self) -> bool:
        if self.spec is None or not self.spec.uses_fill:
            return True
        return bool(self.fill == self.zero) if self.zero else self.spec.fills_with_zero

    def all_traits(self) -> frozenset[str]:
        """Return `traits` together with those that follow from the widths, fill and shape."""
        return self.traits.union(self._derived_traits())

    def _derived_traits(self) -> Iterator[str]:
        if self.shape is None or None in self.shape:
            yield "dynamic_shape"
        elif 0 in self.shape:
            yield "empty_input"
        if self.quantization:
            yield "quantized"
        if self.spec is None:
            yield "runtime_widths"
            return
        if 0 in (self.output_shape or ()) and 0 not in (self.shape or ()):
            yield "empty_output"
        yield from self._window_traits(self.spec)
        if not self.fills_with_zero:
            yield "nonzero_fill"
            if kind_of(self.dtype or "") in ("integer", "float"):
                yield from _digit_traits(np.asarray(self.fill).item(), self.dtype or "")
            if self.quantization and self.quantization.dtype != self.dtype:
                low, high = self.quantization.range
                slack = self.quantization.scale / 2
                if not low - slack <= float(self.fill) <= high + slack:
                    yield "fill_out_of_range"
        for axis in self.spec.padded_axes:
            narrowest, widest = sorted(self.spec.widths[axis])
            if narrowest < 0:
                yield "negative"
            if narrowest < 0 < widest:
                yield "mixed_signs"
            size, mode = self.shape[axis] if self.shape else None, self.spec.modes[axis]
            if size == 1:
                yield "one_element_axis"
            if size is not None and widest > 0 and mode in ("reflect", "symmetric", "wrap"):
                cut = min(narrowest, 0) if self.spec.crop_first else 0
                if widest > reach(mode, size + cut):
                    yield "overwide"

    def _window_traits(self, spec: PadSpec) -> Iterator[str]:
        """Yield the traits that say if it is safe to fold the Pad into the nodes that read it.

        This is for compilers that fold naively: they copy the spatial widths into a convolution or
        pooling, and drop the fill and everything else.
        """
        harmless = []
        for window in self.windows:
            channels = spec.rank - 1 if window.channels_last else 1
            is_spatial = {0, channels}.isdisjoint(spec.padded_axes)
            if window.takes_maximum:
                widest = max(map(max, spec.widths), default=0)
                harmless.append(is_spatial and widest <= window.room and self.fill <= 0)
            elif window.has_border or not is_spatial or not self.fills_with_zero:
                yield "misfolds_into_conv"
        if harmless:
            yield from ["feeds_max_pool", *["fill_never_wins"] * all(harmless)]


def _digit_traits(fill: float, dtype: str) -> Iterator[str]:
    if math.isinf(fill):
        yield "infinite_fill"
    elif not math.isnan(fill):
        if dtype != "float32" and rounded(fill, "float32") != fill:
            yield "fill_beyond_float32"
        short = float(f"{fill:.6g}")
        # MIGraphX treats the largest and lowest float32 specially, and does not round them.
        is_extreme = dtype == "float32" and abs(fill) == FLOATS[dtype].largest
        if not is_extreme and fill != (rounded(short, dtype) if dtype in FLOATS else short):
            yield "fill_beyond_six_digits"


class Input(NamedTuple):
    """An input of a model. A size is a number, a name that inputs may share, or `None`."""

    name: str
    shape: tuple[int | str | None, ...] | None
    dtype: str
    quantized: bool = False  # its integers are then data and not indices, so any value is valid


def padded_shape(shape: Shape, spec: PadSpec) -> Shape:
    return tuple(
        None if size is None else before + size + after
        for size, (before, after) in zip(shape, spec.widths, strict=True)
    )
