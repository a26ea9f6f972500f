"""The cheapest steps that compute a Pad from operators that the target takes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from tensorpad.core.modes import MIRRORS, reach
from tensorpad.core.spec import PadSpec
from tensorpad.models.pads import Shape, padded_shape
from tensorpad.models.rewrites import slices
from tensorpad.models.rewrites.program import MAX_NODES, NoRewriteError, Program
from tensorpad.models.rewrites.ranks import through_rank_four
from tensorpad.models.steps import Fill, NativePad, Step, sources

_MOST_AXES_SEARCHED = 5  # with more axes, try only all together and one by one
_LONGEST_CHAIN = 8
_INDEX_MODES = ("edge", "reflect", "symmetric", "wrap")


@dataclass
class Planner:
    """Searches for the cheapest steps that replace a Pad.

    It tries native Pads on subsets of the axes and slices on the rest, both at the Pad's own rank
    and after a reshape to rank 4.
    """

    takes_pad: Callable[[PadSpec, Shape], bool]
    takes_step: Callable[[Step], bool]
    _obstacle: str = field(default="the target accepts none of the possible rewrites", init=False)

    def plan(self, spec: PadSpec, shape: Shape) -> tuple[Step, ...]:
        """Return the steps, or raise `NoRewriteError`."""
        best = _cheapest(self._with_any_crop(spec, shape))
        if best is None:
            raise NoRewriteError(self._obstacle)
        if best.cost[0] > MAX_NODES:
            raise NoRewriteError(
                f"the rewrite needs {best.cost[0]} nodes; the limit is {MAX_NODES}"
            )
        return best.steps

    def _with_any_crop(self, spec: PadSpec, shape: Shape) -> Iterator[Program]:
        start = Program(shape)
        cropped = start.then(slices.crop(shape, spec.widths))
        if not cropped.steps:
            yield from self._at_any_rank(start, spec)
            return
        extension = spec.replace(widths=[(max(a, 0), max(b, 0)) for a, b in spec.widths])
        if _may_crop_first(spec, shape):
            found: Iterable[Program] = self._at_any_rank(cropped, extension)
        else:
            found = [
                program.then(slices.crop(program.shape, spec.widths))
                for program in self._at_any_rank(start, extension)
            ]
        yield from (program for program in found if self._takes(program.steps))
        yield from self._at_any_rank(start, spec)

    def _at_any_rank(self, start: Program, spec: PadSpec) -> Iterator[Program]:
        if direct := self._by_axes(spec, start.shape):
            yield start.then(direct.steps)
        detour = through_rank_four(spec, start.shape)
        if detour and self._takes([detour.there, detour.back]):
            inner = self._by_axes(detour.spec, detour.there.shape)
            if inner:
                yield start.then([detour.there]).then(inner.steps).then([detour.back])

    def _by_axes(self, spec: PadSpec, shape: Shape) -> Program | None:
        """Return the cheapest way to pad the axes group by group.

        There is only one fill, so neither the grouping nor the order changes the result.
        """
        best = {spec.padded_axes: Program(shape)}  # keyed by the axes that remain to be padded
        for count in range(len(spec.padded_axes), 0, -1):
            for left in [axes for axes in best if len(axes) == count]:
                for group in _groups(left):
                    part = _cheapest(self._ways(_only(spec, group), best[left].shape))
                    if part is None:
                        continue
                    rest = tuple(axis for axis in left if axis not in group)
                    program = best[left].then(part.steps)
                    if rest not in best or program.cost < best[rest].cost:
                        best[rest] = program
        return best.get(())

    def _ways(self, spec: PadSpec, shape: Shape) -> Iterator[Program]:
        for same in _equivalents(spec, shape):
            if self.takes_pad(same, shape):
                yield Program(shape, (NativePad(0, same, padded_shape(shape, same)),))
                return
        axis, *others = spec.padded_axes
        if others or min(spec.widths[axis]) < 0:
            return
        if chain := self._mirror_chain(spec, shape, axis):
            yield chain
        extension = (shape, axis, *spec.widths[axis], spec.modes[axis])
        try:
            steps = slices.extend(*extension)
        except NoRewriteError as error:
            self._obstacle = str(error)
        else:
            if self._takes(steps):
                yield Program(shape, tuple(steps))
            if all(len(sources(step)) <= slices.MANY_PIECES for step in steps):
                return
        if (gathers := slices.gather(*extension)) and all(map(self.takes_step, gathers)):
            yield Program(shape, tuple(gathers))

    def _mirror_chain(self, spec: PadSpec, shape: Shape, axis: int) -> Program | None:
        """Build a reflection wider than the axis from several narrower reflections in a row.

        Each but the last is as wide as it can be. It then ends where the pattern reverses
        direction, so reflecting again continues the pattern.
        """
        size, mode = shape[axis], spec.modes[axis]
        if size is None or mode not in MIRRORS:
            return None
        program, (before, after) = Program(shape), spec.widths[axis]
        most = reach(mode, size)
        while most > 0 and len(program.steps) < _LONGEST_CHAIN:
            widths = min(before, most), min(after, most)
            link = PadSpec({axis: widths}, mode, rank=spec.rank)
            if not self.takes_pad(link, program.shape):
                break
            program = program.then([NativePad(0, link, padded_shape(program.shape, link))])
            before, after = before - widths[0], after - widths[1]
            if not before and not after:
                return program
            most += sum(width for width in widths if width == most)
        return None

    def _takes(self, steps: Sequence[Step]) -> bool:
        for step in steps:
            if not isinstance(step, NativePad) and not self.takes_step(step):
                what = "with dynamic sizes" if None in step.shape else "of this rank or type"
                name = "fill block" if isinstance(step, Fill) else type(step).__name__
                self._obstacle = f"the rewrite needs a {name} {what}, which is not supported"
                return False
        return True


def _cheapest(programs: Iterable[Program]) -> Program | None:
    return min(programs, key=lambda program: program.cost, default=None)


def _groups(axes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yield the subsets that hold the first axis, so that each partition comes up once."""
    first, *others = axes
    counts = range(len(others), -1, -1) if len(axes) <= _MOST_AXES_SEARCHED else (len(others), 0)
    for count in counts:
        yield from ((first, *chosen) for chosen in combinations(others, count))


def _only(spec: PadSpec, axes: tuple[int, ...]) -> PadSpec:
    part = spec.replace(widths=[w if a in axes else (0, 0) for a, w in enumerate(spec.widths)])
    return part.replace(mode=part.mode or part.modes, fill=part.fill if part.uses_fill else None)


def _may_crop_first(spec: PadSpec, shape: Shape) -> bool:
    for size, mode, widths in zip(shape, spec.modes, spec.widths, strict=True):
        narrowest, widest = sorted(widths)
        if size is not None and size + narrowest < 0:
            return False  # the crop reaches into the other side's border
        if narrowest < 0 < widest and not (spec.crop_first and mode != "constant"):
            # The crop may remove elements that the other side's border copies.
            survives = size is not None and size + narrowest > 0
            if not survives or mode not in ("constant", "edge"):
                return False
    return True


def _equivalents(spec: PadSpec, shape: Shape) -> Iterator[PadSpec]:
    """Yield `spec`, then other modes that give the same values, as symmetric does for edge by 1."""
    if spec.mode is None:
        return
    yield spec
    if spec.mode not in _INDEX_MODES or any(min(pair) < 0 for pair in spec.widths):
        return
    for mode in _INDEX_MODES:
        if mode != spec.mode and all(
            _same_values(shape[axis], *spec.widths[axis], spec.mode, mode)
            for axis in spec.padded_axes
        ):
            yield spec.replace(mode=mode)


def _same_values(size: int | None, before: int, after: int, mode: str, other: str) -> bool:
    if {mode, other} == {"edge", "symmetric"} and max(before, after) <= 1:
        return True
    return size == 1 or (size == 2 and {mode, other} == {"reflect", "wrap"})
