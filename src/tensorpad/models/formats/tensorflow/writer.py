"""Write steps as TensorFlow nodes, using only operators that MIGraphX can import."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.step_writer import StepWriter
from tensorpad.models.formats.tensorflow import library
from tensorpad.models.formats.tensorflow.graph import Body, attribute, node_name
from tensorpad.models.formats.tensorflow.reader import INT32, INT64
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.rewrites.program import resized
from tensorpad.models.steps import (
    Concat,
    Fill,
    Gather,
    NativePad,
    Reshape,
    Slice,
    Squeeze,
    Step,
    Unsqueeze,
)

_OUTPUT_NAMES = {"AddV2": "z", "Mul": "z"}
_MOST_MASK_BITS = 31


def operator_for(spec: PadSpec) -> str:
    if spec.mode != "constant":
        return "MirrorPad"
    return "Pad" if spec.fills_with_zero else "PadV2"


def can_write(step: Step, pad: Pad) -> bool:
    if isinstance(step, Fill) and None in step.shape:
        # A dynamic fill block is cut from a zero Pad, which above rank 4 may need a reshape.
        can_reshape = len(step.shape) <= 4 or (pad.sizes or ()).count(None) <= 1
        # Replacing a zero Pad that way is pointless, unless it stops MIGraphX from folding the Pad
        # into a convolution or pooling.
        has_use = not pad.fills_with_zero or bool(pad.windows)
        return can_reshape and has_use and pad.dtype not in ("bool", "object")
    return len(step.shape) <= _MOST_MASK_BITS


def write_steps(site: Site, pad: Pad, steps: Sequence[Step]) -> None:
    """Replace the Pad. Its node is reused for the last step, and keeps its name and readers."""
    writer = _Writer(site, pad)
    writer.finish(writer.write_all(steps))


class _Writer(StepWriter[str]):
    def __init__(self, site: Site, pad: Pad) -> None:
        super().__init__(site, pad)
        body, node, source = site
        self._body: Body = body
        self._node = node
        self._type = attribute(node, "T").type
        self._controls = [each for each in node.input if each.startswith("^")]
        # In a TensorFlow 1 loop, a node without inputs lies outside the loop's frame. So new
        # constants get a control input from the Pad's source.
        self._anchor = [f"^{node_name(source)}"] if body.has_frames else []
        self._integers: dict[tuple[bytes, tuple[int, ...]], str] = {}
        self._made: list[Any] = []

    def write(self, step: Step, sources: list[str], /) -> str:
        x = sources[0]
        match step:
            case Concat():
                parts = [*sources, self._ints(step.axis)]
                return self._add("ConcatV2", parts, N={"i": len(sources)}, Tidx={"type": INT32})
            case Gather():
                types = {"Tparams": self._type, "Tindices": INT32, "Taxis": INT32}
                inputs = [x, self._ints(step.indices), self._ints(step.axis)]
                return self._add("GatherV2", inputs, **{k: {"type": v} for k, v in types.items()})
            case NativePad():
                return self._native(x, step.spec, self.input_shape)
            case Slice():
                return self._slice(x, len(step.shape), step.bounds)
            case Fill():
                return self._fill(x, step, self.input_shape)
            case Reshape():
                return self._reshape(x, step.shape)
            case Unsqueeze():
                for _ in range(step.count):
                    x = self._add("ExpandDims", [x, self._ints(0)], Tdim={"type": INT32})
                return x
            case Squeeze():
                return self._add("Squeeze", [x], squeeze_dims={"list": {"i": range(step.count)}})

    def finish(self, result: str) -> None:
        body, node = self._body, self._node
        if not self._made or self._made[-1].op in _OUTPUT_NAMES:
            self._add("Identity", [result])
        last = self._made.pop()
        unread = body.unlink(node)
        for name in [name for name in node.attr if not name.startswith("_")]:
            del node.attr[name]
        del node.input[:], body.nodes[last.name]
        node.MergeFrom(type(node)(op=last.op, input=last.input, attr=last.attr))
        body.shapes[node.name] = body.shapes.pop(last.name, None)
        last.Clear()
        node.input.extend(each for each in self._controls if each not in node.input)
        for each in (*self._made, node):
            body.link(each)
        waits = [each for each in body.remove_unread(unread) if each not in node.input]
        node.input.extend(dict.fromkeys(waits))
        body.link(node)

    def _native(self, x: str, spec: PadSpec, shape: Shape) -> str:
        operator, inputs = operator_for(spec), [x, self._ints(spec.widths)]
        widths_type = INT64 if np.max(spec.widths, initial=0) >= 1 << 31 else INT32
        attributes: dict[str, Any] = {"Tpaddings": {"type": widths_type}}
        if operator == "MirrorPad":
            attributes["mode"] = {"s": str(spec.mode).upper().encode()}
        elif operator == "PadV2":
            inputs.append(self._block(()))
        result = self._add(operator, inputs, **attributes)
        self._body.shapes[node_name(result)] = shape
        return result

    def _slice(self, x: str, rank: int, bounds: Sequence[tuple[int, int, int | None]]) -> str:
        starts, stops, to_the_end = [0] * rank, [0] * rank, (1 << rank) - 1
        for axis, start, stop in bounds:
            starts[axis], stops[axis] = start, stop or 0
            to_the_end ^= (stop is not None) << axis
        masks = dict.fromkeys(("begin", "ellipsis", "new_axis", "shrink_axis"), 0)
        attributes = {f"{k}_mask": {"i": bits} for k, bits in (masks | {"end": to_the_end}).items()}
        inputs = [x, *map(self._ints, (starts, stops, [1] * rank))]
        return self._add("StridedSlice", inputs, Index={"type": INT32}, **attributes)

    def _reshape(self, x: str, shape: Shape) -> str:
        sizes = self._ints([-1 if size is None else size for size in shape])
        return self._add("Reshape", [x, sizes], Tshape={"type": INT32})

    def _fill(self, x: str, step: Fill, shape: Shape) -> str:
        if None not in step.shape:
            if len(step.shape) != 4:
                return self._block(step.shape)
            # With is_nhwc, MIGraphX transposes every constant of rank 4.
            flat = self._block((math.prod(size or 0 for size in step.shape),))
            return self._reshape(flat, step.shape)
        # MIGraphX has no Fill. So zeros of the right sizes are cut from a Pad, and the fill added.
        axis, rank, length = step.axis, len(shape), step.shape[step.axis]
        slab = self._slice(x, rank, [(axis, 0, 1)])
        slab_shape = resized(shape, axis, shape[axis] and 1)
        padded = self._native(slab, PadSpec({axis: (length, 0)}, rank=rank), slab_shape)
        zeros = self._slice(padded, rank, [(axis, 0, length)])
        if self.pad.fills_with_zero:
            return zeros
        fill = self._block((1,))  # MIGraphX aborts on a float64 of rank 0
        return self._add("Mul" if self.pad.fill == 0 else "AddV2", [zeros, fill])

    def _block(self, shape: Shape) -> str:
        tensor = library.scalar_tensor(self.pad.fill, self._type)
        for size in shape:
            tensor.tensor_shape.dim.add(size=size)
        return self._constant(tensor)

    def _ints(self, values: Any) -> str:
        array = np.asarray(values, "<i8")
        if np.abs(array).max(initial=0) < 1 << 31:
            array = array.astype("<i4")
        key = (array.tobytes(), array.shape)
        if key not in self._integers:
            tensor = library.message_type("TensorProto")(
                dtype=INT32 if array.itemsize == 4 else INT64,
                tensor_shape={"dim": [{"size": size} for size in array.shape]},
                **({"tensor_content": key[0]} if array.ndim else {"int_val": [values]}),
            )
            self._integers[key] = self._constant(tensor)
        return self._integers[key]

    def _constant(self, tensor: Any) -> str:
        attributes = {"value": {"tensor": tensor}, "dtype": {"type": tensor.dtype}}
        return self._add("Const", self._anchor, **attributes)

    def _add(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        node = self._body.add_before(self._node, f"{operator}_{len(self._made)}")
        node.op = operator
        node.input.extend(inputs)
        if operator not in ("Const", "GatherV2"):
            node.attr["T"].type = self._type
        for name, fields in attributes.items():
            node.attr[name].CopyFrom(library.message_type("AttrValue")(**fields))
        self._made.append(node)
        output = _OUTPUT_NAMES.get(operator, "output")
        return f"{node.name}:{output}:0" if self._body.function else str(node.name)
