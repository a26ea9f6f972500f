"""Explain why a Pad's sizes or widths are unknown before the model runs, and what would help."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from tensorpad.models.formats.onnx.disputed_sizes import DISPUTED
from tensorpad.models.formats.onnx.graph import PADS, Graph, Node, Scope, Value
from tensorpad.models.formats.onnx.propagation import in_order

_SIZED_BY_DATA = ("NonZero", "Unique", "Compress", "NonMaxSuppression")
# The inputs whose values set the size of an operator's output.
_SIZING = dict.fromkeys(["Range", "ConstantOfShape"], slice(None))
_SIZING |= dict.fromkeys([*PADS, "Reshape", "Expand", "Tile", "TopK", "OneHot"], slice(1, 2))
_SIZING |= dict.fromkeys(["Slice", "Resize", "Upsample", "Split"], slice(1, None))


class _Cause(NamedTuple):
    """Why something is unknown. Causes that are harder to fix have more `weight`, and win."""

    weight: int
    text: str = ""


_NONE = _Cause(0)
_SETTLED = _Cause(1, "a size differs between runtimes, or between the calls of a function")
_INPUT_SIZES, _NODE = 2, 3
_CALLERS = _Cause(4, "the callers of its function do not all pass the same constants")
_ROUNDING = _Cause(4, "the result depends on 16-bit rounding; keep that computation in float32")
_DATA = _Cause(5)


def explain(graph: Graph, rounded: Container[Value]) -> None:
    """Set `why_dynamic` and `why_not_constant` on each Pad.

    `rounded` holds the integer values that depend on how a runtime rounds float16.
    """
    tracer = _Tracer(graph, rounded)
    for scope in graph.scopes:
        tracer.visit(scope)


class _Tracer:
    def __init__(self, graph: Graph, rounded: Container[Value]) -> None:
        self._graph, self._rounded = graph, rounded
        self._sizes: dict[Value, _Cause] = {}
        self._contents: dict[Value, _Cause] = {}
        names = dict.fromkeys(
            dim.dim_param if dim.dim_param.isidentifier() else info.name
            for info, value in zip(graph.proto.graph.input, graph.main.inputs, strict=True)
            for dim in info.type.tensor_type.shape.dim
            if not value.fact.is_static and dim.dim_value <= 0
        )
        text = f"--shape can fix the inputs' dynamic sizes ({', '.join(names)})".removesuffix(" ()")
        is_fixed = all(value.fact.is_static for value in graph.main.inputs)
        self._inputs = _NONE if is_fixed else _Cause(_INPUT_SIZES, text)
        self._worst = max(self._inputs, _SETTLED)  # assumed for a function's arguments

    def visit(self, scope: Scope) -> None:
        for value in scope.inputs:
            size, content = self._inputs, _DATA
            if value.tensor is not None:
                text = (
                    f"{value.name} is an initializer and also an input; remove it from the inputs"
                )
                content = _Cause(4, text)
            elif scope.parent:
                size = max(
                    size, _Cause(_NODE, "the tensor is a loop variable, so --shape cannot help")
                )
            elif scope is not self._graph.main:
                size, content = self._worst, _CALLERS
            self._learn(value, size, content)
        for node in in_order(scope):
            if node.op not in PADS and all(v.fact.constant is not None for v in node.outputs if v):
                continue
            content = _worst(self._contents, node.inputs)
            if node.op in ("Shape", "Size"):
                content = _worst(self._sizes, node.inputs)
            elif node.has_references or node.subgraphs:
                content = _DATA if node.subgraphs else max(content, _CALLERS)
            elif content is _NONE:
                content = _Cause(_NODE, f"{node.op} {node.name} is not evaluated ahead of time")
            for value in filter(None, node.outputs):
                self._learn(value, _NONE if value.fact.is_static else self._size(node), content)
            if node.op in PADS:
                self._tell(node)

    def _learn(self, value: Value, size: _Cause, content: _Cause) -> None:
        if not value.fact.is_static:
            self._sizes[value], self._worst = size, max(self._worst, size)
        if value.fact.constant is None:
            self._contents[value] = _ROUNDING if value in self._rounded else content

    def _size(self, node: Node) -> _Cause:
        size = _worst(self._sizes, node.inputs)
        sizing = _worst(self._contents, node.inputs[_SIZING.get(node.op, slice(0))])
        if size.weight >= _NODE:
            return size  # report the earliest node that makes the size dynamic
        subject = f"the output size of {node.op} {node.name}"
        if sizing is _DATA or node.op in _SIZED_BY_DATA:
            return _Cause(_NODE, f"{subject} depends on the data, which --shape cannot fix")
        if sizing.weight > _NODE:
            return _Cause(_NODE, f"--shape cannot fix {subject}: {sizing.text}")
        found = max(size, sizing, self._inputs if node.subgraphs else _NONE)
        if found is _NONE and node.op not in DISPUTED:
            return _Cause(_NODE, f"--shape cannot fix {subject}; declare it in the model")
        return max(found, _SETTLED)

    def _tell(self, pad: Node) -> None:
        size, widths = _worst(self._sizes, pad.inputs[:1]), _worst(self._contents, pad.inputs[1:2])
        pad.why_dynamic = size.text
        pad.why_not_constant = widths.text and f"its widths are not constant: {widths.text}"
        pad.traits |= {"settled_shape"} if size is _SETTLED else set()
        pad.traits |= {"rounded_widths"} if widths is _ROUNDING else set()


def _worst(causes: dict[Value, _Cause], values: Iterable[Value | None]) -> _Cause:
    worst = _NONE
    for value in values:
        if value in causes and causes[value].weight > worst.weight:
            worst = causes[value]
    return worst
