"""Read PAD, PADV2, MIRROR_PAD and paddings built from other operators as `Pad`s."""

from typing import Any

import numpy as np

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.tflite.composed_pads import recognise
from tensorpad.models.formats.tflite.evaluation import value
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.pads import Pad, Shape, Window

MIRRORS = ("reflect", "symmetric")  # indexed by MIRROR_PAD's mode code
WIDTHS, FILL = 1, 2
_WINDOWS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "MAX_POOL_2D")
_SAME = 0  # the schema's code for SAME padding


def read_pads(graph: Graph) -> list[Pad]:
    pads = {}
    for operator in graph.operators():
        if graph.is_pad(operator):
            pads[operator] = read_native(graph, operator)
        elif found := recognise(graph, operator):
            site = Site(graph, operator, found.source)
            pads[operator] = _pad(site, found.spec.modes[0], found.spec, found.traits)
            for part in found.parts:
                pads.pop(part, None)
    return list(pads.values())


def is_plain(pad: Pad) -> bool:
    """Whether everything about a native Pad is known, and LiteRT runs it as it should."""
    odd = {"runtime_widths", "runtime_fill", "requantizes", "negative", "overwide"}
    return odd.isdisjoint(pad.all_traits())


def read_native(graph: Graph, operator: Operator) -> Pad:
    site, traits = Site(graph, operator, operator.inputs[0]), set()
    quantization = graph.quantization(site.output)
    # State the zero point as the fill. A merge would take `None` for the stored integer 0.
    fill: Any = (quantization.zero_point or None) if quantization else None
    mode = "constant"
    if graph.kind(operator) == "MIRROR_PAD":
        mode, fill = MIRRORS[getattr(operator.builtinOptions, "mode", 0)], None
    elif len(operator.inputs) > FILL and operator.inputs[FILL] >= 0:
        stored = value(graph, operator.inputs[FILL])
        if stored is None:
            traits.add("runtime_fill")
        else:
            fill = stored.reshape(())[()]
            zero = np.array(quantization.zero_point if quantization else 0).astype(stored.dtype)
            if stored.tobytes() == zero.tobytes():
                traits.add("needless_fill")
    if not graph.same_numbers(site.source, site.output):
        traits.add("requantizes")
    widths = value(graph, operator.inputs[WIDTHS])
    if widths is None:
        return _pad(site, mode, None, frozenset(traits))
    rank = len(graph.shape(site.source)) or len(widths)
    if widths.shape != (rank, 2) or widths.dtype.kind != "i":
        raise ValueError(f"{graph.name(site.output)} does not have {rank} pairs of widths")
    if operator.inputs[WIDTHS] in graph.producers:
        traits.add("computed_widths")
    if widths.dtype == "int64":
        traits.add("int64_widths")
    return _pad(site, mode, PadSpec(widths.tolist(), mode, fill=fill), frozenset(traits))


def shape_traits(shape: Shape | None) -> frozenset[str]:
    """Return the traits of a shape that matter to Vela, which treats a dynamic batch as 1."""
    sizes = shape or ()
    found = {"batched": len(sizes) == 4 and (sizes[0] or 1) > 1, "dynamic_image": None in sizes[1:]}
    return frozenset(trait for trait, holds in found.items() if holds)


def _pad(site: Site, mode: str, spec: PadSpec | None, traits: frozenset[str]) -> Pad:
    graph, output = site.graph, site.output
    shape = graph.shape(site.source)
    readers = [graph.kind(reader) for reader in graph.readers[output]]
    return Pad(
        graph.name(output),
        mode,
        spec,
        shape or None,
        graph.dtype(site.source),
        graph.kind(site.node),
        traits | shape_traits(shape),
        graph.quantization(output),
        graph.scope,
        tuple(readers + ["output"] * (output in graph.outputs)),
        site,
        windows=tuple(
            Window(kind == "MAX_POOL_2D", True, getattr(each.builtinOptions, "padding", 0) == _SAME)
            for each, kind in zip(graph.readers[output], readers, strict=True)
            if kind in _WINDOWS
        ),
    )
