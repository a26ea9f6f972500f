"""`Limits`: the pads that a framework or an accelerator accepts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorpad.core.spec import PadSpec


class Problem(NamedTuple):
    """A limit that a pad breaks. It is not `certain` if the limit or a size is unknown."""

    kind: str
    message: str
    axis: int | None = None
    certain: bool = True


@dataclass(frozen=True)
class ModeLimits:
    """The limits of one mode. `None` means unknown for `negative`, and no limit for the rest."""

    ranks: range | None = None
    axes: tuple[int, ...] | None = None  # the axes that may be padded; -1 is the last
    overhang: int | None = None  # the largest allowed width is the axis's length plus this
    negative: bool | None = False


@dataclass(frozen=True)
class Limits:
    """What one system's Pad accepts. A mode that is missing from `modes` is refused."""

    modes: Mapping[str, ModeLimits]
    nonzero_fill: bool | None = True
    interior: bool = False
    max_width: int | None = None
    dtypes: frozenset[str] | None = None

    def problems(
        self, spec: PadSpec, shape: Sequence[int | None] | None = None, dtype: str | None = None
    ) -> list[Problem]:
        """List the limits that `spec` breaks, or may break, on such an input."""
        found = list(self._value_problems(spec, dtype))
        mode = spec.mode
        if mode is None:
            found.append(Problem("mode", "one mode must serve all axes"))
        elif mode not in self.modes:
            found.append(Problem("mode", f"no {mode} mode, only {', '.join(self.modes)}"))
        else:
            sizes = [None] * spec.rank if shape is None else shape
            found.extend(self._geometry_problems(spec, mode, sizes))
        return found

    def _value_problems(self, spec: PadSpec, dtype: str | None) -> Iterator[Problem]:
        if any(spec.interior) and not self.interior:
            yield Problem("interior", "no interior padding")
        if spec.uses_fill and not spec.fills_with_zero and not self.nonzero_fill:
            yield _unsupported("fill", "a fill other than zero", self.nonzero_fill)
        if dtype is not None and self.dtypes is not None and dtype not in self.dtypes:
            yield Problem("dtype", f"no {dtype}, only {', '.join(sorted(self.dtypes))}")

    def _geometry_problems(
        self, spec: PadSpec, mode: str, sizes: Sequence[int | None]
    ) -> Iterator[Problem]:
        limits, rank = self.modes[mode], spec.rank
        if limits.ranks is not None and rank not in limits.ranks:
            low, high = limits.ranks[0], limits.ranks[-1]
            ranks = str(low) if low == high else f"{low} to {high}"
            yield Problem("rank", f"{mode} mode needs rank {ranks}, not {rank}")
        for axis in spec.padded_axes:
            # Not `sorted`, which `torch.compile` cannot follow on symbolic widths.
            narrowest, widest = min(spec.widths[axis]), max(spec.widths[axis])
            if limits.axes is not None and not {axis, axis - rank} & set(limits.axes):
                yield Problem("axis", f"{mode} mode cannot pad axis {axis} of {rank}", axis)
            if narrowest < 0 and not limits.negative:
                subject = f"a negative width ({narrowest} on axis {axis}) in {mode} mode"
                yield _unsupported("negative", subject, limits.negative, axis)
            if self.max_width is not None and widest > self.max_width:
                yield Problem(
                    "width", f"width {widest} on axis {axis} is over {self.max_width}", axis
                )
            if limits.overhang is not None and widest > 0:
                needed = widest - limits.overhang - (min(narrowest, 0) if spec.crop_first else 0)
                yield from length_problems(mode, widest, axis, sizes[axis], needed)


def length_problems(
    mode: str, widths: object, axis: int, size: int | None, needed: int
) -> Iterator[Problem]:
    """Yield a problem if an axis is, or may be, too short for `widths`."""
    if size is None or size < needed:
        need = f"{mode} by {widths} needs axis {axis} to have length {needed} or more"
        fact = "and its length is unknown" if size is None else f"but it has {size}"
        yield Problem("overhang", f"{need}, {fact}", axis, certain=size is not None)


def _unsupported(kind: str, subject: str, known: bool | None, axis: int | None = None) -> Problem:
    if known is None:
        return Problem(kind, f"it is unknown whether {subject} is supported", axis, certain=False)
    return Problem(kind, f"{subject} is not supported", axis)
