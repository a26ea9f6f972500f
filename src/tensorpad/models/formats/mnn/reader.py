"""MNN's Padding operators as `Pad`s, and the Pads that its CPU back end gets wrong."""

from collections.abc import Iterator, Sequence
from typing import Any

from numpy.typing import NDArray

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.mnn import schema
from tensorpad.models.formats.mnn.graph import Graph, Op
from tensorpad.models.formats.mnn.runtime import Fact
from tensorpad.models.pads import Pad, Shape, Window
from tensorpad.models.rules import Rule

WIDTHS, FILL = 1, 2
_MEASURES = ("Shape", "Rank", "Size")
_WINDOWS = ("Convolution", "ConvolutionDepthwise", "Pooling")
_MOST_OPERATORS = 256

_OUTER = (
    "MNN's CPU back end gets all but zero padding wrong outside the last three axes "
    "(adjacent unpadded axes count as one)"
)
_EMPTY = "MNN's CPU back end pads an empty input with zeros"
DEFECTS = (
    Rule("wrong", _OUTER, modes=schema.MODES[1:], traits=("outer_axis",)),
    Rule("wrong", _OUTER, traits=("outer_axis", "nonzero_fill")),
    Rule(
        "wrong",
        "MNN's CPU back end reads outside the input for a reflection wider than the axis",
        traits=("overwide",),
    ),
    Rule("wrong", "MNN's CPU back end mishandles negative widths", traits=("negative",)),
    Rule("wrong", _EMPTY, traits=("empty_input", "nonzero_fill")),
)


def fact_of(site: Site) -> Fact:
    """Return what is known of the tensor that is padded."""
    found: Fact = site.graph.facts.get(site.source, Fact())
    return found


def read_pad(graph: Graph, op: Op) -> Pad:
    site, mode = Site(graph, op, op.inputs[0]), schema.MODES[op.parameter(schema.PAD, "mode")]
    fact, traits, fill, spec = fact_of(site), set(), None, None
    if mode == "constant" and len(op.inputs) > FILL:
        stored = _value(graph, op.inputs[FILL])
        if stored is None:
            traits.add("runtime_fill")
        else:
            fill = stored.reshape(-1)[0]
            fact = fact._replace(dtype=fact.dtype or fill.dtype.name)
    widths = _value(graph, op.inputs[WIDTHS])
    if widths is not None:
        rank = widths.size // 2 if fact.shape is None else len(fact.shape)
        if widths.size < 2 * rank or widths.dtype != "int32":
            raise ValueError(f"{op.name} does not have {rank} pairs of widths")
        spec = PadSpec(widths.reshape(-1)[: 2 * rank].reshape(-1, 2).tolist(), mode, fill=fill)
        if widths.shape != (rank, 2):
            traits.add("flat_widths" if widths.shape == (2 * rank,) else "odd_widths")
        if graph.constant(op.inputs[WIDTHS]) is None:
            traits.add("computed_widths")
        traits.update(layout_traits(spec, fact.shape, fact.order))
    readers = [reader.kind for reader in graph.readers[site.output]]
    return Pad(
        graph.names[site.output] or f"#{site.output}",
        mode,
        spec,
        fact.shape,
        fact.dtype,
        "Padding",
        frozenset(traits),
        scope=graph.scope,
        readers=tuple(readers + ["output"] * (site.output in graph.outputs)),
        handle=site,
        windows=tuple(Window(k == "Pooling", "nhwc" in traits) for k in readers if k in _WINDOWS),
    )


def layout_traits(spec: PadSpec, shape: Shape | None, order: int | None) -> Iterator[str]:
    if order is not None:
        yield ("nchw", "nhwc", "nc4hw4")[order]
    # MNN merges adjacent unpadded axes into one, and drops unpadded axes of length 1. `groups`
    # says, for each axis that remains, whether it is padded. Only the last three work in all modes.
    groups: list[bool] = []
    for size, widths in zip(shape or [None] * spec.rank, spec.widths, strict=True):
        if any(widths) or (size != 1 and groups[-1:] != [False]):
            groups.append(any(widths))
    if any(groups[:-3]):
        yield "outer_axis"


def previous(pad: Pad) -> Pad | None:
    """Return the Pad that feeds this one and nothing else."""
    graph = pad.handle.graph
    producer = graph.feeding_pad(graph.resolved(pad.handle.source))
    if producer is None or graph.is_quantized(producer.outputs[0]):
        return None
    return read_pad(graph, producer)


def wanted_facts(graph: Graph) -> tuple[list[int], list[int]]:
    """Return the tensors whose shapes are needed, and those whose values are."""
    measured, computed = [], []
    for op in filter(graph.is_pad, graph.operators()):
        measured += [op.inputs[0], *op.outputs]
        for index in op.inputs[WIDTHS:]:
            if graph.constant(index) is None and (found := _origins(graph, index)) is not None:
                measured += found
                computed.append(index)
    return measured, computed


def _origins(graph: Graph, index: int) -> Sequence[int] | None:
    """Return the tensors from whose shapes tensor `index` is computed.

    Return `None` if it depends on anything but shapes and constants.
    """
    measured, pending = [], [index]
    seen: set[Op] = set()
    while pending:
        op = graph.producers.get(pending.pop())
        if op is None or (not op.inputs and op.kind != "Const") or len(seen) > _MOST_OPERATORS:
            return None
        if op.kind in _MEASURES:
            measured += op.inputs
        elif op not in seen:
            pending += op.inputs
        seen.add(op)
    return measured


def _value(graph: Graph, index: int) -> NDArray[Any] | None:
    stored = graph.constant(index)
    if stored is not None or (measured := _origins(graph, index)) is None:
        return stored
    shapes = [graph.facts.get(each, Fact()).shape for each in measured]
    fixed = all(shape is not None and None not in shape for shape in shapes)
    return graph.facts.get(index, Fact()).value if fixed else None
