"""`Backend`: the default implementation of each public function, in array API operators.

A library's module overrides the methods that it can do better, or has to do differently.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.backends.batching import Batching
from tensorpad.backends.gathering import checked_starts, gather_windows, starts_beside
from tensorpad.backends.line import Line
from tensorpad.backends.slicing import pad_with_operators
from tensorpad.backends.steps import added_and_cut, cut_first, drawn_in, steps
from tensorpad.core.arguments import Widths
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import overlaps_itself
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.placement import data_slices
from tensorpad.core.request import Request, Settings, VectorFunction
from tensorpad.core.sizes import is_at_least, is_zero
from tensorpad.core.windows import Windows


class OutOfMemoryError(MemoryError, RuntimeError):
    """A result that does not fit in memory, from a library that raises a `RuntimeError` for it."""


class Backend(Batching):
    """Pads one library's arrays. `Backend(xp, types)` serves any library of the array API."""

    line_type = Line
    is_mutable = True
    # What the library raises when it has no operator for a dtype.
    dtype_errors: tuple[type[Exception], ...] = (TypeError, NotImplementedError, OverflowError)

    def as_array(self, array: Any) -> Any:
        """Return `array` as the other methods take it, without a copy. It may warn or raise."""
        return array

    def in_memory(self, array: Any) -> Any:
        """Like `as_array`, but an array on disk is read into memory."""
        return self.as_array(array)

    def plain_argument(self, value: Any, array: Any) -> Any:
        """Return an argument, such as a fill, without its unit or labels, to use with `array`."""
        return value

    def try_pad(
        self,
        array: Any,
        pad_width: Any,
        mode: Any,
        axes: Any,
        fill: Any,
        interior: Any,
        crop_first: Any,
        out: Any,
        keywords: dict[str, Any],
    ) -> Any:
        """Return the result of `tp.pad` if the C++ parser takes its arguments, or else `None`."""
        return None

    # Padding

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        """Carry out `request`. Nothing is written to `out` unless all of it is valid."""
        geometry = request.geometry
        if out is not None:
            self.check_out(out, array, self.output_shape(array, geometry), request)
        fill = self.checked_fill(request.fill, array, geometry)
        try:
            return self.apply(array, request, fill, out)
        except Exception as error:
            self.check_memory(error)
            raise

    def apply(self, array: Any, request: Request, fill: Fill, out: Any) -> Any:
        """Like `pad`, but `fill` and `out` are already checked."""
        if request.settings is not None:
            return self._compute(array, request.geometry, fill, request.settings, out)
        if request.function is None:
            return self.move(array, request.geometry, fill, out)
        return self._pad_with_function(array, request.geometry, request.function, out)

    def move(self, array: Any, geometry: Geometry, fill: Fill, out: Any = None) -> Any:
        """Pad in the modes that only move data."""
        result = pad_with_operators(self, array, geometry, fill)
        return result if out is None else self.write(out, result, geometry, self.shape(array))

    def write(self, out: Any, result: Any, geometry: Geometry, input_shape: Sequence[int]) -> Any:
        """Copy a pad's result to `out`, apart from the border that empty mode leaves alone."""
        if geometry.empty_axes:
            shape = [n if axis in geometry.padded_axes else 1 for axis, n in enumerate(input_shape)]
            inside = self.xp.broadcast_to(self.constant(True, out, self.xp.bool), tuple(shape))
            modes = [mode if mode in COPY_MODES else "edge" for mode in geometry.modes]
            written = pad_with_operators(self, inside, geometry.with_modes(modes), Fill((True,)))
            result = self.xp.where(written, result, out)
        out[...] = result
        return out

    def check_memory(self, error: Exception) -> None:
        """Raise a `MemoryError` if that is what the library's `error` means."""
        if self.is_out_of_memory(error):
            raise OutOfMemoryError(str(error)) from None

    def with_lengths(self, array: Any, lengths: Sequence[Any]) -> Any:
        """Record the static lengths of a padded `array`, for graphs that cannot infer them."""
        return array

    def is_out_of_memory(self, error: Exception) -> bool:
        return False

    # The modes that compute their values

    def _compute(
        self, array: Any, geometry: Geometry, fill: Fill, settings: Settings, out: Any
    ) -> Any:
        """Carry out a pad in which at least one axis has a computed mode."""
        result, parts = array, [geometry]
        if geometry.crops or geometry.computed_axes != geometry.padded_axes or self.is_empty(array):
            if any(is_zero(length) for length in self.output_shape(array, geometry)):
                return self.move(array, geometry.as_room(), ZERO, out)
            near, settings = drawn_in(geometry, settings, self.shape(array))
            parts = steps(near)
        for step in parts:
            if not step.computed_axes:
                result = self.move(result, step.only(step.padded_axes), fill)
            elif self.is_empty(result):
                result = self.move(result, step.as_room(), ZERO)
            else:
                result = self._grow(result, step, settings, out if step is geometry else None)
        if out is None or result is out:
            return result
        return self.write(out, result, geometry, self.shape(array))

    def _grow(self, array: Any, geometry: Geometry, settings: Settings, room: Any) -> Any:
        try:
            return self.grow(array, geometry, settings, room)
        except PadError:
            raise
        except self.dtype_errors as error:
            modes = {geometry.modes[axis] for axis in geometry.padded_axes}
            names = " or ".join(sorted({repr(mode.removeprefix("odd ")) for mode in modes}))
            if any(mode.startswith("odd ") for mode in modes):
                names += ' with reflect_type="odd"'
            raise PadTypeError(
                f"{self.name} cannot compute mode {names} on {array.dtype}: {error}"
            ) from error

    def grow(self, array: Any, geometry: Geometry, settings: Settings, room: Any) -> Any:
        """Add computed borders. `room` is `None`, or an array that the result may be written to."""
        result = array
        for axis in geometry.padded_axes:
            line = self.line_type(self, self.for_arithmetic(result), axis)
            line.grow(geometry.modes[axis], *geometry.widths[axis], settings[axis])
            result = self.xp.astype(line.data, array.dtype, copy=False)
        return self.arranged(result, array)

    def for_arithmetic(self, array: Any) -> Any:
        """Return `array` in a wider dtype if the library cannot compute well in its own."""
        return array

    def output_shape(self, array: Any, geometry: Geometry) -> tuple[int, ...]:
        fixed = geometry.modes, geometry.interior, geometry.crop_first
        return _output_shape(fixed, geometry.widths, self.shape(array))

    def _pad_with_function(
        self, array: Any, geometry: Geometry, call: VectorFunction, out: Any
    ) -> Any:
        if geometry.crop_first:
            left = zip(self.shape(array), added_and_cut(geometry)[1].widths, strict=True)
            axes = [axis for axis, (size, cuts) in enumerate(left) if is_at_least(size, -sum(cuts))]
            cut, geometry = cut_first(geometry, axes)
            array = self.move(array, cut, ZERO)
        added, cut = added_and_cut(geometry)
        padded = self.call_on_vectors(self.move(array, added, ZERO), call, added.widths)
        return self.move(padded, cut, ZERO, out) if cut.padded_axes or out is not None else padded

    def call_on_vectors(self, padded: Any, call: VectorFunction, widths: Sequence[Any]) -> Any:
        """Return `padded` after the function has rewritten each vector along each of its axes."""
        if not self.is_mutable:
            raise PadError(f"a function as mode writes in place, which {self.name} does not allow")
        sizes = list(self.shape(padded))
        for axis in range(len(sizes)) if self.has_symbols else ():
            padded, sizes[axis] = self.fix_length(padded, axis)
        for axis in call.axes:
            places: list[Any] = [range(size) for size in sizes]
            places[axis] = [slice(None)]
            for index in itertools.product(*places):
                self.rewrite(padded, index, call.function, widths[axis], axis, call.keywords)
        return padded

    def rewrite(self, array: Any, index: Any, function: Callable[..., object], *rest: Any) -> None:
        """Call `function` on `array[index]` and write that back, since it may not be a view."""
        vector = array[index]
        function(vector, *rest)
        array[index] = vector

    # Windows

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        """Carry out `tp.windows`. Nothing is written to `out` unless all of it is valid."""
        starts = self.checked_starts(starts, array, len(plan.axes))
        counts = starts.shape if isinstance(starts, np.ndarray) else self.shape(starts)
        shape = plan.output_shape(self.shape(array), counts)
        if out is not None:
            self.check_out(out, array, shape, Request(plan.geometry, fill))
            # Copy the starts, since they may be a view of `out`.
            starts = starts.copy() if isinstance(starts, np.ndarray) else starts
        fill = self.checked_fill(fill, array, plan.geometry)
        try:
            return self.cut(array, starts, plan, fill, out)
        except Exception as error:
            self.check_memory(error)
            raise

    checked_starts = checked_starts

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        """Like `windows`, but the arguments are already checked."""
        starts = starts_beside(self, starts, array, plan)
        result = gather_windows(self, array, starts, plan, fill.values[0])
        return result if out is None else self.write(out, result, plan.geometry, ())

    # Arrays that are written to

    def check_out(self, out: Any, array: Any, shape: tuple[int, ...], request: Request) -> None:
        """Raise unless `out` can take a result of `shape` that is otherwise like `array`."""
        if not self.is_mutable:
            raise PadError(f"out= writes in place, which {self.name} does not allow")
        self.check_out_type(out, array)
        if self.shape(out) != shape:
            raise PadError(f"out has shape {self.shape(out)}, but the result has shape {shape}")
        if out.dtype != array.dtype:
            raise PadTypeError(f"out has dtype {out.dtype}, but the array has dtype {array.dtype}")
        if self.device(out) != self.device(array):
            raise PadError(
                f"out is on {self.device(out)}, but the array is on {self.device(array)}"
            )
        self.check_writable(out, "out")
        if self.overlap(out, array):
            raise PadError("out overlaps the array; fill_border pads in place")

    def overlap(self, one: Any, other: Any) -> bool:
        first, second = self.addresses(one), self.addresses(other)
        if one is other or first is None or second is None:
            return one is other
        return bool(np.shares_memory(first, second))

    def check_out_type(self, out: Any, array: Any) -> None:
        if not self.owns(out):
            raise PadTypeError(
                f"out must be a {self.types[0].__name__}, not a {type(out).__name__}"
            )

    def check_writable(self, array: Any, name: str) -> None:
        """Raise unless `array` can be written, and none of its elements share memory."""
        memory = self.addresses(array)
        if memory is not None and overlaps_itself(memory):
            raise PadError(
                f"{name} has elements that share memory and overlap each other, as in an expanded "
                "or windowed view; copy it first"
            )

    def addresses(self, array: Any) -> NDArray[Any] | None:
        """Return a NumPy array at the addresses of `array`, or `None` if those are unknown."""
        return None

    def data_slices(self, array: Any, geometry: Geometry) -> tuple[slice, ...]:
        return data_slices(geometry.interior, self.shape(array), geometry.widths)

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        return array[(*slices, ...)]

    def check_mutable(self, array: Any) -> None:
        if not self.is_mutable or not self.owns(array):
            raise PadTypeError(
                f"fill_border writes in place, which this {type(array).__name__} does not allow; "
                "use tp.pad(tp.unpad(...), ...)"
            )

    def fill_border(self, array: Any, request: Request) -> None:
        """Rewrite the border of `array` from the data inside it."""
        self.check_mutable(array)
        self.check_writable(array, "the array")
        geometry = request.geometry
        slices = self.data_slices(array, geometry)
        data = self.unpad(array, slices)
        fill = self.checked_fill(request.fill, data, geometry)
        if request.settings is None and request.function is None:
            self.write_border(array, slices, geometry, fill)
        else:
            array[...] = self.apply(data, request, fill, None)

    def write_border(
        self, array: Any, slices: tuple[slice, ...], geometry: Geometry, fill: Fill
    ) -> None:
        """Write the borders axis by axis. Each axis also pads the borders of the earlier ones."""
        if geometry.empty_axes:  # `write` knows which corners empty mode must leave unchanged
            data = self.unpad(array, slices)
            self.write(array, self.move(data, geometry, fill), geometry, self.shape(data))
            return
        self.output_shape(self.unpad(array, slices), geometry)  # raise any error before writing
        # A fill may be a view of `array`, so copy it.
        fill = fill.map(lambda one: self.copy(one) if self.owns(one) else one)
        region = list(slices)
        for axis in geometry.padded_axes:
            source, (before, after) = array[tuple(region)], geometry.widths[axis]
            size, length = self.shape(source)[axis], self.shape(array)[axis]
            for width, side, window in (
                (before, slice(0, before), (before, -size)),
                (after, slice(length - after, length), (-size, after)),
            ):
                if not is_zero(width):
                    widths = tuple([window if a == axis else (0, 0) for a in range(len(region))])
                    region[axis] = side
                    array[tuple(region)] = self.move(source, geometry.with_widths(widths), fill)
            region[axis] = slice(None)


@cached
def _output_shape(
    fixed: tuple[Any, ...], widths: Widths, shape: tuple[int, ...]
) -> tuple[int, ...]:
    return Geometry(widths, *fixed).output_shape(shape)
