"""ONNX models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Change, Comparison, Model, Runner, Site
from tensorpad.models.formats.onnx import (
    causes,
    folds,
    quantized,
    reader,
    runtime,
    storage,
    unfolded,
    writer,
)
from tensorpad.models.formats.onnx.excerpts import Excerpt, data_shape
from tensorpad.models.formats.onnx.graph import PADS, Graph
from tensorpad.models.formats.onnx.propagation import Inference
from tensorpad.models.formats.onnx.runtime import Widened
from tensorpad.models.formats.onnx.squeezes import collapse_squeezes
from tensorpad.models.formats.onnx.static_info import Fact, to_type
from tensorpad.models.pads import Input, Pad, Shape
from tensorpad.models.rules import Rule
from tensorpad.models.steps import Step


class OnnxModel(Model):
    format = "onnx"
    runtime = "onnxruntime"
    defects = (
        Rule(
            "warning",
            "onnxruntime cannot run this Pad",
            modes=("reflect",),
            traits=("overwide",),
        ),
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._file = storage.OnnxFile(path)
        self._proto = self._file.model
        self._graph = self._analyse()
        self.files += self._file.weights_files
        self.opset = self._graph.main.opset

    def _analyse(self, always_infer: bool = False) -> Graph:
        graph = Graph(self._proto)
        pads = graph.pads()
        if not pads and not always_infer:
            return graph
        inference = Inference(graph, self._file.read)
        for value, fact in inference.run().items():
            value.fact = fact
        if not all(pad.source.fact.is_static and pad.constant(1) is not None for pad in pads):
            causes.explain(graph, inference.rounded)
        if inference.outdid_onnxruntime and unfolded.are_possible(pads):
            theirs = Inference(graph, self._file.read, like_onnxruntime=True).run()
            for pad in pads:
                pad.traits |= set(unfolded.traits(pad, theirs))
        return graph

    def pads(self) -> Iterator[Pad]:
        """Yield the Pads lazily, so that each reflects the changes made to those before it."""
        nodes = self._graph.pads()
        return (reader.read_pad(node) for node in nodes if node.successors is None)

    def node_count(self) -> int:
        return sum(1 for scope in self._graph.scopes for _ in scope.live_nodes())

    def inputs(self) -> list[Input]:
        found = []
        for info, value in zip(self._proto.graph.input, self._graph.main.inputs, strict=True):
            if value.tensor is None:
                sizes, dims = value.declared.shape, info.type.tensor_type.shape.dim
                names = (dim.dim_param or None for dim in dims)
                shape = sizes and tuple(
                    n if s is None else s for s, n in zip(sizes, names, strict=True)
                )
                dtype = value.declared.dtype or info.type.WhichOneof("value") or "unknown"
                found.append(Input(value.name, shape, dtype))
        return found

    def fix_shapes(self, shapes: Mapping[str, Shape]) -> None:
        graph = self._proto.graph
        named: dict[str, int] = {}  # sizes of named axes, which other inputs may share
        for info in graph.input:
            if info.name in shapes:
                if not info.type.HasField("tensor_type"):
                    raise PadError(f"input {info.name!r} is not a tensor, so it has no shape")
                names = (dim.dim_param for dim in info.type.tensor_type.shape.dim)
                sizes = zip(names, shapes[info.name], strict=False)
                named |= {name: size for name, size in sizes if size is not None}
                _declare_sizes(info, shapes[info.name])
        for dim in (dim for info in graph.input for dim in info.type.tensor_type.shape.dim):
            if dim.dim_param.isidentifier() and dim.dim_param in named:
                dim.dim_value = named[dim.dim_param]
        self._drop_stale_sizes()
        self._graph = self._analyse(always_infer=True)
        for info in (*graph.value_info, *graph.output):
            value = self._graph.main.values.get(info.name)
            if value and value.fact.shape is not None and info.type.HasField("tensor_type"):
                _declare_sizes(info, value.fact.shape)

    def _drop_stale_sizes(self) -> None:
        """Remove the declared sizes that shape inference did not confirm.

        In a model with dynamic inputs, inference ignores fixed sizes declared on inner values,
        since they may be left over from an export at one size. Once the inputs are fixed it would
        trust them, so they have to go first.
        """
        for scope in self._graph.scopes:
            for info in scope.proto.value_info:
                value = scope.values.get(info.name)
                sizes = value.fact.shape or () if value else ()
                for dim, size in zip(info.type.tensor_type.shape.dim, sizes, strict=False):
                    if dim.dim_value != size:
                        dim.ClearField("dim_value")

    def previous(self, pad: Pad) -> Pad | None:
        scope, node, source = pad.handle
        first = source.made_by(*PADS)
        is_private = first and source.sole_reader is node and first.scope is scope
        return reader.read_pad(first) if is_private else None

    def can_restate(self, pad: Pad) -> bool:
        least_opset = 19 if pad.mode == "wrap" else 11
        return "nonstandard" not in pad.traits or pad.handle.graph.opset >= least_opset

    def fold(self, pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
        return collapse_squeezes(pad, accepts) or folds.fold(pad)

    def simplify(
        self, pad: Pad, steps: Sequence[Step], merged: Sequence[Pad] = ()
    ) -> Callable[[], Comparison] | None:
        """The check includes the nodes that computed the widths, so it tests our evaluation too."""
        site: Site = pad.handle
        first, shape = merged[0] if merged else pad, data_shape(pad, *merged)
        excerpt = Excerpt(first, {site.source: shape}, [site.node.output], traced=True)
        if "unfolded_shape" in first.traits:
            unfolded.declare(site.source)
        _write(writer.Writer(site, pad), steps)
        return excerpt.comparison(() if steps else [site.source])

    def as_written(self, pad: Pad) -> Pad | None:
        spec, traits, opset = pad.spec, pad.all_traits(), pad.handle.graph.opset
        if spec is None or pad.mode not in reader.MODES or (pad.mode == "wrap" and opset < 19):
            return None
        if pad.mode != "constant" and "mixed_signs" in traits and not spec.crop_first:
            return None
        if pad.mode == "reflect" and "overwide" in traits:
            return None  # onnxruntime refuses it
        return replace(pad, operator="Pad", traits=frozenset(["attribute_widths"] * (opset < 11)))

    def can_write(self, step: Step, pad: Pad) -> bool:
        return writer.can_write(step, pad)

    def replace(self, pad: Pad, steps: Sequence[Step]) -> Callable[[], Comparison] | None:
        site: Site = pad.handle
        pair = quantized.enclosing_pair(site.node)
        if pair is None or not steps:
            _write(writer.Writer(site, pad), steps)
            return None
        excerpt = Excerpt(pad, {pair[0].source: data_shape(pad)}, [pair[1].output])
        _write(quantized.QuantizedWriter(site, pad, *pair), steps)
        return excerpt.comparison()

    def save(self, path: Path) -> None:
        self._graph.write_back()
        self._file.save(path)

    def probe(self, pad: Pad, steps: Sequence[Step]) -> bytes:
        elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(pad.dtype or "float32"))
        body = onnx.GraphProto(name="probe", node=[onnx.helper.make_node("Pad", ["x"], ["y"])])
        body.input.add(name="x", type=to_type(Fact(elem_type, pad.sizes)))
        body.output.add(name="y", type=to_type(Fact(elem_type)))
        graph = Graph(pad.handle.graph.model_of(body))
        (node,) = graph.main.nodes
        _write(writer.Writer(Site(graph.main, node, node.source), pad), steps)
        graph.write_back()
        return bytes(graph.proto.SerializeToString())

    def widened(self, path: Path) -> Widened | None:
        values = (value for scope in self._graph.scopes for value in scope.values.values())
        has_halves = any(value.fact.dtype == "float16" for value in values)
        return Widened(path) if has_halves else None

    def node_names(self, pad: Pad) -> list[str]:
        node = pad.handle.node
        return [node.proto.name or node.output.name]

    @staticmethod
    def runner(source: Path | bytes | Widened) -> Runner:
        return runtime.runner(source)


def _write(builder: writer.Writer, steps: Sequence[Step]) -> None:
    builder.finish(builder.write_all(steps))


def _declare_sizes(info: onnx.ValueInfoProto, sizes: Sequence[int | None]) -> None:
    shape = info.type.tensor_type.shape
    shape.SetInParent()
    if len(shape.dim) != len(sizes):
        del shape.dim[:]
        shape.dim.extend([onnx.TensorShapeProto.Dimension()] * len(sizes))
    for dim, size in zip(shape.dim, sizes, strict=True):
        if size is not None:
            dim.dim_value = size
