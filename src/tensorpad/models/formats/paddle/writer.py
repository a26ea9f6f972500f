"""Steps as operators that both Paddle and Paddle-Lite run. `pad2d` is gone from Paddle 3."""

from collections.abc import Sequence
from typing import Any

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.paddle.program import Op, Type, Value, as_sizes
from tensorpad.models.formats.paddle.reader import MODES
from tensorpad.models.formats.step_writer import StepWriter
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.steps import Concat, Fill, NativePad, Reshape, Slice, Squeeze, Step, Unsqueeze

INT32_MAX = 2**31 - 1
_STORED_MODES = {mode: stored for stored, mode in MODES.items()}


def operator_for(spec: PadSpec, original: Pad) -> str | None:
    """Return the operator that a `NativePad` is written with, if there is one."""
    if not all(0 <= width <= INT32_MAX for pair in spec.widths for width in pair):
        return None
    fallback = "pad3d" if spec.mode in _STORED_MODES and _data_format(spec) else None
    if spec.mode != "constant" or not 1 <= spec.rank <= 6:
        return fallback
    # Paddle 3.3 gets `pad` wrong on oneDNN, so prefer `pad3d` unless the model already had `pad`.
    pad3d_does = fallback and spec.fills_with_zero and original.dtype == "float32"
    return "pad3d" if pad3d_does and original.operator != "pad" else "pad"


def _data_format(spec: PadSpec) -> str | None:
    axes = set(spec.padded_axes)
    if spec.rank > 5 or 0 in axes or {1, 4} <= axes:
        return None
    return "NDHWC" if 1 in axes else "NCDHW"


def write_steps(site: Site, pad: Pad, steps: Sequence[Step]) -> None:
    writer = _Writer(site, pad)
    writer.write_all(steps)
    if not steps:
        writer.add("assign", [site.source], (), site.output)
    site.graph.replace(site.node, writer.made)


class _Writer(StepWriter[Value]):
    def __init__(self, site: Site, pad: Pad) -> None:
        super().__init__(site, pad)
        self.made: list[Op] = []

    def write(self, step: Step, x: list[Value], /) -> Value:
        shape, result = step.shape, self.site.output if self.is_last else None
        match step:
            case Concat():
                return self.add("concat", x, shape, result, axis=step.axis)
            case NativePad() if operator_for(step.spec, self.pad) == "pad":
                flat = [width for pair in step.spec.widths for width in pair]
                return self.add("pad", x, shape, result, paddings=flat, pad_value=self._fill())
            case NativePad():
                return self._pad3d(x, step, result)
            case Slice():
                axes, starts, stops = map(list, zip(*step.bounds, strict=True))
                ends = [INT32_MAX if stop is None else stop for stop in stops]
                bounds = {"axes": axes, "starts": starts, "ends": ends, "decrease_axis": []}
                return self.add("slice", x, shape, result, **bounds, infer_flags=[1] * len(axes))
            case Fill():
                return self.add("full", [], shape, result, shape=list(shape), value=self._fill())
            case Reshape():
                return self.add("reshape", x, shape, result, shape=as_sizes(shape))
            case Unsqueeze() | Squeeze():
                kind = "unsqueeze" if isinstance(step, Unsqueeze) else "squeeze"
                return self.add(kind, x, shape, result, axes=list(range(step.count)))
        raise NotImplementedError(step)

    def _pad3d(self, x: list[Value], step: NativePad, result: Value | None) -> Value:
        """Write a `pad3d`. Below rank 5, wrap it in reshapes that add and remove trailing axes.

        An unsqueeze and a squeeze would set off Paddle-Lite's faulty fusion. A size of 0 in a
        reshape copies the input's size, so this works for dynamic sizes too.
        """
        spec, data_format = step.spec, _data_format(step.spec)
        ones, kept = (1,) * (5 - spec.rank), [0] * spec.rank
        widths = [*spec.widths, *[(0, 0)] * len(ones)]
        spatial = widths[2:] if data_format == "NCDHW" else widths[1:4]
        arguments = {
            "paddings": [width for pair in spatial[::-1] for width in pair],
            "mode": _STORED_MODES[str(spec.mode)],
            "pad_value": self._fill(),
            "data_format": data_format,
        }
        if not ones:
            return self.add("pad3d", x, step.shape, result, **arguments)
        pairs = zip(step.shape, spec.widths, strict=True)
        sizes = tuple(None if size is None else size - sum(pair) for size, pair in pairs)
        lifted = self.add("reshape", x, sizes + ones, None, shape=[*kept, *ones])
        padded = self.add("pad3d", [lifted], step.shape + ones, None, **arguments)
        return self.add("reshape", [padded], step.shape, result, shape=kept)

    def _fill(self) -> float:
        return float(self.pad.fill.real)

    def add(
        self, kind: str, x: list[Value], sizes: Shape, result: Value | None, /, **arguments: Any
    ) -> Value:
        if result is None:
            result = self.site.graph.new_value(self.site.node, Type(self.pad.dtype, sizes))
        self.made += self.site.graph.make(self.site.node, kind, x, result, **arguments)
        return result
