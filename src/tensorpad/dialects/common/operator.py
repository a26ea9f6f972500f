"""`Operator`: a description of one system's Pad, and the checks that are based on it."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypedDict

import numpy as np

from tensorpad.backends import backend_for
from tensorpad.core.arguments import as_int, is_sequence, known_lengths
from tensorpad.core.conversion import exact_number
from tensorpad.core.dtypes import dtype_name
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import fill_key, leaves, map_leaves
from tensorpad.core.limits import Limits, Problem
from tensorpad.core.modes import MIRRORS, reach
from tensorpad.core.sizes import is_fixed, is_nonnegative, larger, require_nonnegative
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.casts import FillRule, exact

Sizes: TypeAlias = Sequence[int | None]

# `emit` refuses a pad with one of these kinds of problem, but the dialect's function accepts it.
GAPS = ("rank", "dtype", "defect")


class Context(TypedDict, total=False):
    """What the caller tells `parse` about the input. The more it knows, the more it checks."""

    rank: int | None
    shape: Sizes | None
    dtype: Any
    strict: bool
    traced: bool  # `shape` comes from an actual array, and may contain a tracer's symbols


def sizes_in(context: Context) -> Sizes | None:
    """Return the input's shape if it is known, with `None` for a name or a symbol."""
    return known_lengths(context.get("shape"))


def rank_in(context: Context) -> int | None:
    """Validate `context`, and return the input's rank if it is known."""
    for key in context:
        if key not in ("rank", "shape", "dtype", "strict", "traced"):
            raise PadTypeError(f"this dialect has no argument {key!r}")
    shape, rank = sizes_in(context), context.get("rank")
    if shape is not None and rank is not None and len(shape) != rank:
        raise PadError(f"shape has {len(shape)} axes, but rank is {rank}")
    if rank is not None and not 0 <= as_int(rank, "rank") <= 64:
        raise PadError(f"rank must be from 0 to 64, not {rank}")
    return rank if shape is None else len(shape)


def needed_rank(context: Context) -> int:
    rank = rank_in(context)
    if rank is None:
        raise PadError("the axes of these widths depend on the input's rank; give rank or shape")
    return rank


class Keywords(NamedTuple):
    """The parameters of `parse` that take the widths, the mode and the fill."""

    widths: tuple[str, ...]
    mode: str | None
    fill: str
    columns: int | None = 1  # widths per row: 1 for a flat list, `None` for any nesting


def _none(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterable[Problem]:
    return ()


@dataclass(frozen=True)
class Operator:
    """One system's modes, limits and fill rules. Its `parse` and `emit` order the widths."""

    name: str
    order: str  # the order of the widths in words, for the documentation
    keywords: Keywords
    # Each mode's names and codes. `emit` writes the first.
    spellings: Mapping[str, tuple[str | int, ...]]
    limits: Limits
    more_problems: Callable[[PadSpec, Sizes, str | None], Iterable[Problem]] = _none
    ignores_case: bool = False
    crops_first: tuple[str, ...] = ()  # modes in which negative widths crop before padding
    convert_fill: FillRule = exact
    fill_carrier: str | None = None  # the type in which the real system passes the fill
    # If the fill may be a tensor of the data's dtype: its highest rank.
    fill_rank: int | None = None
    reads_first_of_fill: bool = False  # that tensor may have many elements; the first is used
    # The rule for a NumPy fill of another dtype, if the system accepts one.
    convert_numpy_fill: FillRule | None = None
    fill_per_channel: bool = False

    def mode_of(self, spelling: Any) -> str:
        """Return NumPy's name for a mode, given this system's name or code for it."""
        if isinstance(spelling, bytes):
            spelling = spelling.decode(errors="replace")
        elif type(spelling) is not int and hasattr(spelling, "__index__"):
            spelling = as_int(spelling, self.keywords.mode or "mode")
        elif type(spelling) not in (int, str):  # a member of an enumeration, such as MNN's
            spelling = _member_name(spelling) or spelling
        for mode, known in self.spellings.items():
            if any(self._spells(entry, spelling) for entry in known):
                return mode
        choices = ", ".join("/".join(map(str, known)) for known in self.spellings.values())
        raise PadError(f"{self.name} has no mode {reprlib.repr(spelling)}; it has {choices}")

    def _spells(self, entry: str | int, given: Any) -> bool:
        if isinstance(entry, int):
            return isinstance(given, int) and given == entry
        if not isinstance(given, str):
            return False
        return given.lower() == entry.lower() if self.ignores_case else given == entry

    def spec(
        self, widths: Any, spelling: Any, fill: Any, context: Context, interior: Any = 0
    ) -> PadSpec:
        """Return the pad that these arguments mean, or raise where the system would."""
        mode, rank = self.mode_of(spelling), rank_in(context)
        if rank is not None and len(widths) != rank:
            raise PadError(
                f"{self.keywords.widths[0]} has widths for {len(widths)} axes, "
                f"but the array has rank {rank}"
            )
        strict = context.get("strict", True)
        is_zero = type(fill) in (int, float) and fill_key(fill) == 0  # the default for every dtype
        if is_zero or mode != "constant":
            fill = None
        if strict and fill is not None:
            used = any(interior or ()) or not all(is_nonnegative(-n) for n in leaves(widths))
            fill = self._converted(fill, context.get("dtype"), used)
        crop_first = mode in self.crops_first
        spec = PadSpec(widths, mode, fill=fill, interior=interior, crop_first=crop_first)
        if not strict:
            return spec
        known = map_leaves(lambda width: width if is_fixed(width) else 0, spec.widths)
        fixed = spec if all(map(is_fixed, leaves(spec.widths))) else spec.replace(widths=known)
        for problem in self._problems(fixed, sizes_in(context), None):
            if problem.certain and problem.kind not in GAPS:
                raise self.refusal(problem.message)
        if context.get("traced") and mode in self.limits.modes:
            self._require_limits(spec, mode, list(context.get("shape") or ()))
        return spec

    def _require_limits(self, spec: PadSpec, mode: str, sizes: Sequence[Any]) -> None:
        """Check the limits that depend on sizes. For symbolic sizes, the graph gets assertions."""
        limits, refusal = self.limits.modes[mode], f"{self.name} refuses this pad"
        for axis in spec.padded_axes:
            for width, other in (spec.widths[axis], spec.widths[axis][::-1]):
                if not limits.negative:
                    require_nonnegative(width, f"{refusal}: a width must not be negative")
                if limits.overhang is not None and not is_nonnegative(-width):
                    left = sizes[axis] - (larger(-other, 0) if spec.crop_first else 0)
                    rule = (
                        f"{refusal}: axis {axis} must be long enough for its widths in {mode} mode"
                    )
                    require_nonnegative(left + limits.overhang - width, rule)

    def refusal(self, reason: str) -> PadError:
        return PadError(f"{self.name} refuses this pad: {reason}")

    def _problems(self, spec: PadSpec, shape: Sizes | None, dtype: str | None) -> list[Problem]:
        problems = self.limits.problems(spec, shape, dtype)
        if spec.mode in self.limits.modes:
            problems += self.more_problems(
                spec, [None] * spec.rank if shape is None else shape, dtype
            )
        return problems

    def element_of(self, fill: Any, dtype: Any) -> Any:
        """Return the element that the system reads from a fill tensor, or raise where it would."""
        if self.fill_rank is not None and dtype is not None:
            own, wanted = dtype_name(backend_for(fill).dtype(fill)), dtype_name(dtype)
            if own != wanted and not own.startswith(("str", "bytes")):
                raise PadTypeError(f"{self.name} needs a fill of dtype {wanted}, not {own}")
        shape = tuple(fill.shape)
        if len(shape) > (self.fill_rank or 0) or not all(map(self._is_fill_length, shape)):
            raise PadError(f"{self.name} needs a scalar fill, not one of shape {shape}")
        return fill[(0,) * len(shape)] if shape else fill

    def _is_fill_length(self, length: int) -> bool:
        return length != 0 if self.reads_first_of_fill else length == 1

    def _converted(self, fill: Any, dtype: Any, used: bool) -> Any:
        if self.fill_per_channel and isinstance(fill, tuple):
            return tuple(self._converted(entry, dtype, used) for entry in fill)
        for _ in range(self.fill_rank or 0):
            if is_sequence(fill) and self._is_fill_length(len(fill)):
                fill = fill[0]
        if is_sequence(fill):
            raise PadError(f"{self.name} needs a scalar fill, not {reprlib.repr(fill)}")
        if not isinstance(fill, int) and hasattr(fill, "dtype"):
            fill = self.element_of(fill, None if self.convert_numpy_fill else dtype)
            if self.convert_numpy_fill and dtype is not None and _needs_cast(fill, dtype):
                return self.convert_numpy_fill(fill.item(), dtype_name(dtype))
            if self.fill_rank is not None:
                return fill
            fill = fill.item() if hasattr(fill, "item") else backend_for(fill).to_numpy(fill).item()
        if not used or not isinstance(fill, (int, float)):
            return fill
        if dtype is not None:
            return self.convert_fill(fill, dtype_name(dtype))
        widest = self._widest_dtype(fill)
        if not _same(self.convert_fill(fill, widest), fill, widest):
            raise PadError(
                f"how {self.name} converts the fill {fill!r} depends on the dtype; give the dtype"
            )
        return fill

    def _widest_dtype(self, fill: float) -> str:
        """Return a dtype to assume if none is given: the widest that the system has for `fill`.

        A wide dtype keeps the most digits, so it reveals any that the system's conversion loses.
        """
        whole = isinstance(fill, int) and -(2**63) <= fill < 2**64
        widest = ("int64" if fill < 2**63 else "uint64", "int32") if whole else ("float64",)
        for dtype in widest:
            available = self.limits.dtypes is None or dtype in self.limits.dtypes
            if available and (dtype != "int32" or -(2**31) <= fill < 2**31):
                return dtype
        return "float32"

    def express(self, spec: PadSpec, shape: Sizes | None, dtype: Any) -> "Expressed":
        """Return `spec` in this system's terms, or raise if the system cannot compute it."""
        if not isinstance(spec, PadSpec):
            raise PadTypeError(f"the pad must be a PadSpec, not {reprlib.repr(spec)}")
        shape = known_lengths(shape)
        rank_in({"rank": spec.rank, "shape": shape})
        for axis, size in enumerate(shape or ()):
            if size is not None:
                spec.axis_map(axis, size)
        dtype = None if dtype is None else dtype_name(dtype)
        wanted = _simplified(spec)
        own = wanted.replace(crop_first=wanted.mode in self.crops_first)
        problems = self._problems(own, shape, dtype)
        for problem in problems:
            if problem.certain:
                raise self.inability(problem.message)
        assert own.mode is not None
        self._check_crop_order(wanted, own, shape)
        fill = None if own.fill is None else self._written(own.fill, dtype)
        notes = [problem.message for problem in problems]
        return Expressed(own, self.spellings[own.mode][0], fill, notes)

    def inability(self, reason: str) -> PadError:
        return PadError(f"{self.name} cannot express this pad: {reason}")

    def _check_crop_order(self, wanted: PadSpec, own: PadSpec, shape: Sizes | None) -> None:
        """Raise if the system crops and pads in the other order, and that changes the result.

        The order matters only if a border copies elements that the crop removes.
        """
        if wanted.crop_first == own.crop_first or own.mode == "constant":
            return
        for axis in own.extended_axes:
            narrowest, widest = sorted(own.widths[axis])
            if narrowest >= 0:
                continue
            size = None if shape is None else shape[axis]
            if size is None:
                # The length is unknown. Reflecting is still safe if the system crops first, because
                # it then refuses any input so short that the two orders would differ.
                refuses = own.crop_first and own.mode != "wrap"
                agree = refuses or own.mode == "edge"
            else:
                mode, left = own.mode or "", size + narrowest
                agree = (
                    reach(mode, left) >= widest if mode in MIRRORS else mode == "edge" and left > 0
                )
            if not agree:
                order = "before" if own.crop_first else "after"
                verdict = "gives other values"
                if size is None and own.mode != "wrap":
                    verdict += " unless the axis is long enough; give the shape"
                raise self.inability(f"it crops axis {axis} {order} padding it, which {verdict}")

    def _written(self, fill: Any, dtype: str | None) -> Any:
        """Return the fill argument that makes the real system write exactly `fill`, or raise."""
        if isinstance(fill, tuple):
            if not self.fill_per_channel:
                raise self.inability(f"it takes one fill, not {reprlib.repr(fill)}")
            return tuple(self._written(entry, dtype) for entry in fill)
        if not isinstance(fill, (int, float)):
            if self.fill_carrier is not None:
                raise self.inability(f"its fill must be a real number, not {reprlib.repr(fill)}")
            return fill if dtype is None else exact_number(fill, dtype)
        probe = dtype or self._widest_dtype(fill)
        element = exact_number(fill, probe)
        for argument in (fill, element) if isinstance(element, float) else (element,):
            try:
                passed = (
                    exact_number(argument, self.fill_carrier) if self.fill_carrier else argument
                )
                written = self.convert_fill(passed, probe)
                if _same(written, fill, probe):
                    return argument
                harm = f"become {exact_number(written, probe)!r} in {probe}"
            except PadError:
                harm = f"overflow {probe}"
        hint = "" if dtype else f"; give the dtype if it is not {probe}"
        raise self.inability(f"the fill {fill!r} would {harm}{hint}")


class Expressed(NamedTuple):
    """A pad that a system can express. `fill` is `None` for zero."""

    spec: PadSpec
    mode: str | int
    fill: Any
    notes: list[str]


def _member_name(value: Any) -> str | None:
    """Return REFLECT for a value that prints as Mode.REFLECT, where Mode is its class."""
    owner, _, name = str(value).partition(".")
    return name if owner == type(value).__name__ else None


def _needs_cast(fill: Any, dtype: Any) -> bool:
    """Whether `fill` is a NumPy number of another dtype."""
    is_number = isinstance(fill.dtype, np.dtype) and fill.dtype.kind in "biuf"
    return is_number and dtype_name(fill.dtype) != dtype_name(dtype)


def _same(first: Any, second: Any, dtype: str) -> bool:
    return fill_key(exact_number(first, dtype)) == fill_key(exact_number(second, dtype))


def _simplified(spec: PadSpec) -> PadSpec:
    """Drop a mode or fill that has no effect on the result, so that it causes no refusal."""
    if "empty" in spec.modes and (spec.fills_with_zero or not spec.uses_fill):
        modes = ["constant" if mode == "empty" else mode for mode in spec.modes]
        spec = spec.replace(mode=modes, fill=None)
    mode = (spec.mode or spec.modes) if spec.extended_axes else "constant"
    fill = _plain(spec.fill) if spec.uses_fill else None
    return spec.replace(mode=mode, fill=None if fill_key(fill) == 0 else fill)


def _plain(fill: Any) -> Any:
    """Convert a fill to Python numbers. A tuple of equal entries becomes a single number."""
    if isinstance(fill, tuple):
        entries = tuple(_plain(entry) for entry in fill)
        return entries[0] if len({fill_key(entry) for entry in entries}) == 1 else entries
    return fill.item() if hasattr(fill, "item") and fill.dtype.kind not in "mM" else fill
