"""Unsqueeze, Pad, Squeeze as one Pad. Paddle exports every Pad below rank 5 as those three."""

from collections.abc import Callable
from dataclasses import replace

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Change
from tensorpad.models.formats.onnx.excerpts import Excerpt, data_shape
from tensorpad.models.formats.onnx.graph import Node
from tensorpad.models.formats.onnx.writer import Writer
from tensorpad.models.pads import Pad
from tensorpad.models.steps import NativePad


def collapse_squeezes(pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
    node: Node = pad.handle.node
    before, after = node.source.made_by("Unsqueeze"), node.output.sole_reader
    if before is None or after is None or after.op != "Squeeze" or after.scope is not node.scope:
        return None
    if pad.spec is None or pad.sizes is None or "runtime_fill" in pad.traits:
        return None
    if node.scope.hides(before.source):
        return None
    axes = _axes(before, pad)
    if not axes or axes != _axes(after, pad) or axes.intersection(pad.spec.padded_axes):
        return None
    kept = [axis for axis in range(pad.spec.rank) if axis not in axes]
    spec = PadSpec(
        [pad.spec.widths[a] for a in kept], pad.mode, fill=pad.spec.fill, crop_first=True
    )
    collapsed = replace(pad, spec=spec, shape=tuple(pad.sizes[axis] for axis in kept))
    if not accepts(collapsed):
        return None
    part = Excerpt(pad, {before.source: data_shape(collapsed)}, [after.output])
    writer = Writer(pad.handle._replace(source=before.source), collapsed)
    writer.finish(writer.write_all([NativePad.of(collapsed)]), after)
    action = f"merged with its Unsqueeze and Squeeze into a Pad of rank {spec.rank}"
    return Change(pad.label, action, comparison=part.comparison())


def _axes(node: Node, pad: Pad) -> set[int] | None:
    assert pad.spec is not None and pad.output_shape is not None
    if node.has_references or (node.input(1) and node.constant(1) is None):
        return None
    axes = node.constant(1).reshape(-1).tolist() if node.input(1) else node.attribute("axes")
    if axes is None and None not in pad.output_shape:
        axes = [axis for axis, size in enumerate(pad.output_shape) if size == 1]
    return {axis % pad.spec.rank for axis in axes or ()}
