"""Rewrites that make a Pad simpler on every target. Each returns what it did, or `None`."""

from collections.abc import Callable
from dataclasses import replace

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Change
from tensorpad.models.formats.onnx.graph import Node
from tensorpad.models.formats.onnx.parts import Part, data_shape
from tensorpad.models.formats.onnx.reader import AXES, DEQUANTIZE, FILL, is_computed, read_pad
from tensorpad.models.formats.onnx.writer import Builder, fill_of
from tensorpad.models.pads import Pad

Accepts = Callable[[Pad], bool]
_SHORT = 64


def drop_no_op(pad: Pad, accepts: Accepts) -> Change | None:
    node: Node = pad.handle
    if pad.spec is None or pad.spec.padded_axes:
        return None
    source, output = node.source, node.output
    part = Part(pad, {source: data_shape(pad)}, [output], traced=True)
    Builder(node).finish(source)
    return Change(pad.label, "dropped: it pads nothing", comparison=part.comparison([source]))


def make_constant(pad: Pad, accepts: Accepts) -> Change | None:
    """Store the widths, for every axis, and the fill."""
    node: Node = pad.handle
    fill = node.input(FILL)
    # A dequantized fill is how a quantized model stores one.
    computed_fill = (
        fill is not None
        and fill.fact.constant is not None
        and is_computed(fill)
        and not fill.made_by(*DEQUANTIZE)
    )
    actions = {
        "widths made constant": "computed_widths" in pad.traits,
        "axes expanded": node.input(AXES) is not None,
        "fill made constant": computed_fill,
    }
    if pad.spec is None or not any(actions.values()):
        return None
    part, builder = Part(pad, {node.source: data_shape(pad)}, [node.output], True), Builder(node)
    stored = node.constant(FILL) if computed_fill else fill
    builder.finish(builder.pad(node.source, pad.spec, stored, node.output.fact))
    action = ", ".join(text for text, done in actions.items() if done)
    return Change(pad.label, action, comparison=part.comparison())


def merge_with_previous(pad: Pad, accepts: Accepts) -> Change | None:
    node: Node = pad.handle
    previous = node.source.made_by("Pad")
    if previous is None or node.source.sole_reader is not node or previous.scope is not node.scope:
        return None
    first = read_pad(previous)
    if first.spec is None or pad.spec is None or "runtime_fill" in first.traits | pad.traits:
        return None
    try:
        # Only short axes merge by chance, and comparing long ones element by element is slow.
        sizes = [size if size and size <= _SHORT else None for size in first.sizes or ()]
        spec = first.spec.merge(pad.spec, sizes)
    except PadError:
        return None  # one of them has no result, and the runtime will say so
    if spec is None or spec.mode is None:
        return None
    merged = replace(first, mode=spec.mode, spec=spec, dtype=first.dtype or pad.dtype)
    if not accepts(merged):
        return None
    part = Part(first, {previous.source: data_shape(first, pad)}, [node.output])
    _write(node, merged, previous, node)
    action = f"{first.name} and {pad.name} merged"
    return Change(pad.label, action, comparison=part.comparison(), other_pad=first.label)


def collapse_squeezes(pad: Pad, accepts: Accepts) -> Change | None:
    """Unsqueeze, Pad, Squeeze is how Paddle exports every Pad below rank 5."""
    node: Node = pad.handle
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
    part = Part(pad, {before.source: data_shape(collapsed)}, [after.output])
    _write(node, collapsed, before, after)
    action = f"joined with its Unsqueeze and Squeeze, at rank {spec.rank}"
    return Change(pad.label, action, comparison=part.comparison())


def _axes(node: Node, pad: Pad) -> set[int] | None:
    assert pad.spec is not None and pad.output_shape is not None
    if node.has_references or (node.input(1) and node.constant(1) is None):
        return None
    axes = node.constant(1).reshape(-1).tolist() if node.input(1) else node.attribute("axes")
    if axes is None and None not in pad.output_shape:
        axes = [axis for axis, size in enumerate(pad.output_shape) if size == 1]
    return {axis % pad.spec.rank for axis in axes or ()}


def _write(node: Node, pad: Pad, first: Node, last: Node) -> None:
    """Write `pad`, under the name of `node`, in the place of the nodes from `first` to `last`."""
    assert pad.spec is not None
    builder = Builder(node)
    fill = fill_of(pad) if pad.spec.uses_fill and pad.spec.fill is not None else None
    builder.finish(builder.pad(first.source, pad.spec, fill, last.output.fact), last)
