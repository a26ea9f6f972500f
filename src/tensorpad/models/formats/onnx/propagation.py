"""Infer the types, shapes and small constants of all values, in one pass over the nodes.

Widths are computed from shapes, and later shapes depend on those widths. ONNX's whole-model
inference cannot compute the widths. So we run it one node at a time, and fold constants in between.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
import onnx
from onnx import numpy_helper

from tensorpad.core.errors import PadError
from tensorpad.models.formats.onnx import evaluation, runtime
from tensorpad.models.formats.onnx.disputed_sizes import disputed_axes
from tensorpad.models.formats.onnx.graph import (
    MAX_DEPTH,
    PADS,
    STANDARD,
    Graph,
    Node,
    Scope,
    Value,
    attribute,
)
from tensorpad.models.formats.onnx.static_info import (
    MAX_CONSTANT,
    UNKNOWN,
    Array,
    Fact,
    from_array,
    from_type,
    to_type,
)
from tensorpad.models.worker import isolated

_MOST_VISITS = 2_000_000  # nested function calls can grow exponentially
_HIGHEST_RANK = 64
_SHAPED_BY_INPUT = ("ConstantOfShape", "Expand", "Reshape")
_SAME_SHAPE = (
    *("Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh", "Erf", "Sin", "Sqrt", "Softmax"),
    *(f"com.microsoft.{kind}Gelu" for kind in ("", "Fast", "Bias", "Quick")),
)
# onnxruntime's own operators that mean the same as the standard ones of opset 21.
ALIASES = {f"com.microsoft.{op}": op for op in ("QuantizeLinear", "DequantizeLinear", "Pad")}

Attributes = Mapping[str, onnx.AttributeProto]


class Inference:
    """Finds a `Fact` for every value. Inside a function, it keeps only what is true of all calls.

    With `like_onnxruntime`, it finds only what onnxruntime knows before it hands nodes to an
    accelerator.
    """

    def __init__(
        self,
        graph: Graph,
        read_tensor: Callable[[onnx.TensorProto], Array],
        like_onnxruntime: bool = False,
    ) -> None:
        self._graph, self._read_tensor = graph, read_tensor
        self._like_onnxruntime = like_onnxruntime
        self._dynamism = max((_dynamism(v.declared) for v in graph.main.inputs), default=0)
        self._trusts_declared = True  # false once there is a sign that declared sizes are wrong
        self._results: dict[object, Sequence[Fact]] = {}
        self._visits = self._depth = 0
        self.facts: dict[Value, Fact] = {}
        self.rounded: set[Value] = set()  # the integers that depend on how a runtime rounds
        self.outdid_onnxruntime = False

    def run(self) -> dict[Value, Fact]:
        self._visit(self._graph.main, [], {}, {})
        for body in self._graph.functions.values():
            if not any(value in self.facts for value in body.outputs):
                self._visit(body, [], {}, {})
        return self.facts

    def _visit(
        self,
        scope: Scope,
        arguments: Sequence[Fact | None],
        facts: dict[Value, Fact],
        attributes: Attributes,
    ) -> list[Fact]:
        for value, argument in zip(scope.inputs, arguments, strict=False):
            self._learn(facts, value, argument or UNKNOWN)
        for value in scope.values.values():
            if value.producer is None and value not in facts:
                self._learn(facts, value, self._stored(value))
        for node in in_order(scope):
            inputs = [facts.get(value, UNKNOWN) if value else None for value in node.inputs]
            results = self._outputs(node, inputs, facts, attributes)
            for index, output in enumerate(node.outputs):
                if output:
                    self._learn(facts, output, results[index] if index < len(results) else UNKNOWN)
        self._visits += len(scope.nodes)
        if self._visits > _MOST_VISITS:
            raise PadError(f"with its calls expanded, the model has over {_MOST_VISITS} nodes")
        return [facts.get(value, UNKNOWN) for value in scope.outputs]

    def _learn(self, facts: dict[Value, Fact], value: Value, fact: Fact) -> None:
        declared = value.declared
        if declared is not UNKNOWN:
            if fact.contradicts(declared):
                self._trusts_declared = False
            # People often resize a model's inputs or make them dynamic, and leave the other
            # declared shapes as they were. So distrust a declared shape that is more fixed than the
            # inputs.
            stale = not self._trusts_declared or _dynamism(declared) < self._dynamism
            is_fed = value.producer is None and value.scope is self._graph.main
            is_believed = is_fed or not stale or self._like_onnxruntime
            fact = fact.completed_by(declared if is_believed else declared.without_sizes())
        facts[value], agreed = fact, fact.agreed
        if agreed is not fact:
            self.rounded.add(value)
        self.facts[value] = self.facts[value].join(agreed) if value in self.facts else agreed

    def _stored(self, value: Value) -> Fact:
        # From IR version 4, an initializer that is also an input is only its default.
        if value.tensor is None or (value.is_input and self._graph.proto.ir_version > 3):
            return UNKNOWN
        return self._tensor(value.tensor)

    def _tensor(self, tensor: onnx.TensorProto) -> Fact:
        shape = tuple(tensor.dims)
        # Above rank 2, a tensor with more than one element is taken for weights, and is not read.
        if not 0 <= math.prod(shape) <= (MAX_CONSTANT if len(shape) <= 2 else 1):
            return Fact(tensor.data_type, shape)
        return Fact(tensor.data_type, shape, self._read_tensor(tensor))

    def _outputs(
        self, node: Node, inputs: list[Fact | None], facts: dict[Value, Fact], given: Attributes
    ) -> Sequence[Fact]:
        proto, op = node.proto, ALIASES.get(node.op, node.op)
        if op in _SAME_SHAPE and inputs and inputs[0] and inputs[0].data is None:
            return inputs[:1]  # type: ignore[return-value]
        if node.scope is not self._graph.main and node.has_references:
            proto = _bound(proto, given)
            if op in PADS:
                node.modes = tuple({*node.modes, attribute(proto, "mode", "constant")})
        if op == "Constant":
            return [self._constant(proto)]
        if node.subgraphs:
            return self._control_flow(node, inputs, facts, given)
        if op in evaluation.OPERATORS and (result := evaluation.evaluate(proto, inputs)):
            is_of_interest = self._like_onnxruntime or not self.outdid_onnxruntime
            if is_of_interest and not evaluation.onnxruntime_folds(op, inputs, result):
                self.outdid_onnxruntime = True
                if self._like_onnxruntime:
                    return [Fact(result.elem_type, result.shape)]
            return [evaluation.with_unrounded(proto, inputs, result)]
        inputs = [fact and fact.agreed for fact in inputs]
        functions = self._graph.functions
        body = functions.get((proto.domain, proto.op_type, proto.overload)) if functions else None
        key = (
            body or (node.op, node.scope.opset, len(node.outputs)),
            *[entry.SerializeToString() for entry in proto.attribute],
            *[fact and _key(fact, body is not None) for fact in inputs],
        )
        if (found := self._results.get(key)) is None:
            found = self._call(body, proto, inputs) if body else self._infer(node, proto, inputs)
            self._results[key] = found
        if op == "Split" and inputs and inputs[0]:
            return evaluation.split(proto, inputs[0], found)
        return found

    def _infer(self, node: Node, proto: onnx.NodeProto, inputs: list[Fact | None]) -> list[Fact]:
        results = _ask_onnx(node, proto, inputs)
        if results and results[0].shape is None and self._is_worth_asking(node, inputs):
            results = _ask_onnxruntime(node, proto, inputs) or results
        if results and (axes := disputed_axes(proto, inputs, results[0].shape or ())):
            # Declared sizes usually come from ONNX's inference, so they have the same error.
            self._trusts_declared = False
            return [fact.without_sizes(axes) for fact in results]
        return results

    def _is_worth_asking(self, node: Node, inputs: list[Fact | None]) -> bool:
        """Whether onnxruntime could tell us a shape that a Pad needs. Starting it is slow."""
        if node.proto.domain != "com.microsoft" or not inputs or not inputs[0]:
            return False
        typed = all(fact.elem_type for fact in inputs if fact)
        return typed and _dynamism(inputs[0]) < 2 and node in self._before_pads

    @cached_property
    def _before_pads(self) -> set[Node]:
        found, pending = set(), self._graph.pads()
        while pending:
            for value in pending.pop().inputs:
                if value and value.producer and value.producer not in found:
                    found.add(value.producer)
                    pending.append(value.producer)
        return found

    def _constant(self, proto: onnx.NodeProto) -> Fact:
        for entry in proto.attribute:
            if entry.name == "value":
                return self._tensor(entry.t)
            if entry.name in ("value_int", "value_ints", "value_float", "value_floats"):
                dtype = np.int64 if "int" in entry.name else np.float32
                return from_array(np.array(attribute(proto, entry.name), dtype))
        return UNKNOWN

    def _control_flow(
        self, node: Node, inputs: list[Fact | None], facts: dict[Value, Fact], given: Attributes
    ) -> Sequence[Fact]:
        # A loop variable may change its shape between iterations, but not its type.
        carried = [Fact(fact.elem_type) if fact else None for fact in inputs]
        arguments = carried if node.op in ("Loop", "Scan") else []
        results = [self._visit(body, arguments, facts, given) for body in node.subgraphs]
        if node.op == "Loop" and self._trusts_declared:
            pairs = zip(node.subgraphs[0].inputs[2:], results[0][1:], strict=False)
            if any(result.contradicts(facts[value]) for value, result in pairs):
                self._trusts_declared = False  # the declared sizes fit only the first iteration
                results = [self._visit(node.subgraphs[0], arguments, facts, given)]
        if node.op == "If" and len(results) == 2:
            return [
                a.join(b)._replace(data=None, holes=None) for a, b in zip(*results, strict=False)
            ]
        if node.op in ("Loop", "Scan"):
            return [Fact(fact.elem_type) for fact in results[0][node.op == "Loop" :]]
        return []

    def _call(self, body: Scope, call: onnx.NodeProto, inputs: list[Fact | None]) -> list[Fact]:
        assert isinstance(body.proto, onnx.FunctionProto)
        self._depth += body.depth + 1
        if self._depth > MAX_DEPTH:
            raise PadError(f"functions call each other more than {MAX_DEPTH} deep")
        given = {entry.name: entry for entry in (*body.proto.attribute_proto, *call.attribute)}
        results = self._visit(body, inputs, {}, given)
        self._depth -= body.depth + 1
        return results


def _dynamism(fact: Fact) -> int:
    """Return 0 for a fixed shape, 1 if only the first size is dynamic, and 2 otherwise."""
    if fact.shape is None or None in fact.shape[1:]:
        return 2
    return int(None in fact.shape)


def _key(fact: Fact, with_floats: bool) -> tuple[object, ...]:
    return fact.key() if with_floats or _shapes_may_depend_on(fact) else fact[:2]


def _shapes_may_depend_on(fact: Fact) -> bool:
    """Whether a constant's values could affect a shape.

    Those of biases and weights cannot. Leaving them out of the cache key lets similar layers share
    one result.
    """
    if fact.data is None:
        return False
    return fact.data.dtype.kind == "i" or (fact.data.dtype.kind == "f" and fact.data.size <= 8)


def _bound(proto: onnx.NodeProto, given: Attributes) -> onnx.NodeProto:
    """Return a node of a function with the attributes that this call gives it."""
    bound = onnx.NodeProto()
    bound.CopyFrom(proto)
    del bound.attribute[:]
    for entry in proto.attribute:
        if not entry.ref_attr_name or entry.ref_attr_name in given:
            bound.attribute.append(given[entry.ref_attr_name] if entry.ref_attr_name else entry)
            bound.attribute[-1].name = entry.name
    return bound


def in_order(scope: Scope) -> Sequence[Node]:
    """Return the nodes in topological order. Runtimes accept files that are not sorted."""
    done: set[Node] = set()
    for node in scope.nodes:
        if not done.issuperset(_predecessors(node, scope)):
            break
        done.add(node)
    else:
        return scope.nodes
    try:
        sorter = TopologicalSorter({node: _predecessors(node, scope) for node in scope.nodes})
        return list(sorter.static_order())
    except CycleError:
        raise PadError("the model's graph has a cycle") from None


def _predecessors(node: Node, scope: Scope) -> Iterator[Node]:
    for value in node.inputs:
        if value and value.producer and value.scope is scope:
            yield value.producer
    for body in node.subgraphs:
        for inner in body.nodes:
            yield from _predecessors(inner, scope)


def _ask_onnx(node: Node, proto: onnx.NodeProto, inputs: Sequence[Fact | None]) -> list[Fact]:
    domain, opset = proto.domain, node.scope.opsets.get(proto.domain, 0)
    if node.op in ALIASES or domain in STANDARD:
        domain, opset = "", 21 if node.op in ALIASES else node.scope.opset
    named = {name: fact for name, fact in zip(proto.input, inputs, strict=True) if fact}
    if node.op in _SHAPED_BY_INPUT and inputs and inputs[-1]:
        rank = math.prod(size or 1 for size in inputs[-1].shape or ())
        if rank > _HIGHEST_RANK:
            return []  # ONNX's inference would build a shape with that many axes
    data = {
        name: numpy_helper.from_array(fact.constant.ravel() if node.op in PADS else fact.constant)
        for name, fact in named.items()
        if fact.constant is not None and _shapes_may_depend_on(fact)
    }
    types = {name: to_type(fact) for name, fact in named.items()}
    try:
        schema = _schema(proto.op_type, opset, domain)
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data)
    except Exception:  # a custom operator, or a node that lacks what its inference needs
        found = {}
    results = [from_type(found[name]) if name in found else UNKNOWN for name in proto.output]
    if results and len(inputs) == 2 and inputs[0] and inputs[1]:
        results[0] = results[0].completed_by(_from_shape_input(node.op, inputs[0], inputs[1]))
    return results


def _ask_onnxruntime(
    node: Node, proto: onnx.NodeProto, inputs: Sequence[Fact | None]
) -> list[Fact]:
    """Only onnxruntime has the shape inference of its own operators."""
    body = onnx.GraphProto(name="node", node=[proto])
    for name, fact in dict(zip(proto.input, inputs, strict=True)).items():
        if fact and fact.constant is not None:
            body.initializer.append(numpy_helper.from_array(fact.constant, name))
        elif fact:
            body.input.add(name=name, type=to_type(fact))
    body.output.extend(onnx.ValueInfoProto(name=name) for name in proto.output if name)
    with suppress(PadError):
        found = isolated(runtime.output_facts, node.scope.model_of(body).SerializeToString())
        return [found.get(name, UNKNOWN) for name in proto.output]
    return []


@cache
def _schema(op: str, opset: int, domain: str) -> onnx.defs.OpSchema:
    schema = onnx.defs.get_schema(op, opset, domain)
    # Some, such as GreaterOrEqual, got their inference only in a later opset.
    return (
        schema if schema.has_type_and_shape_inference_function else onnx.defs.get_schema(op, domain)
    )


def _from_shape_input(op: str, data: Fact, shape: Fact) -> Fact:
    """Infer a Reshape's output from a partly known shape operand, which ONNX's inference cannot."""
    if op != "Reshape" or shape.shape is None or len(shape.shape) != 1:
        return UNKNOWN
    if shape.data is None or shape.holes is None:
        rank = shape.shape[0]
        return Fact(data.elem_type, None if rank is None else (None,) * rank)
    pairs = zip(shape.data.tolist(), shape.holes, strict=True)
    return Fact(data.elem_type, tuple(None if hole or size < 1 else size for size, hole in pairs))
