"""A `pad`, `pad2d` or `pad3d` operator as a `Pad`.

Paddle pads ranks 3 and 4 as `unsqueeze`, `pad3d`, `squeeze`. The three are read as one Pad.
"""

from collections.abc import Iterator, Sequence

from tensorpad.core.arguments import Widths
from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.paddle.program import Op, Program, Type, Value, convert
from tensorpad.models.pads import Pad, Shape, Window

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_FORMATS = {"pad2d": ("NCHW", "NHWC"), "pad3d": ("NCDHW", "NDHWC")}


def read_pad(program: Program, op: Op) -> Pad:
    name = str(op.outputs[0]) if isinstance(op.outputs[0], str) else f"{op.kind}_{op.outputs[0]}"
    stored_mode = program.attribute(op, "mode") or "constant"
    mode = "edge" if stored_mode == "edge" else MODES.get(stored_mode)
    if mode is None:
        raise PadError(f"{op.kind} {name!r} has the unknown mode {stored_mode!r}")
    widths, site, traits = _widths(program, op, name), Site(program, op, op.source), set()
    if widths is not None and (given := op.slots.get("paddings")):
        maker = program.producer(given[0])
        traits.update([] if maker and maker.kind == "full_int_array" else ["computed_widths"])
    if ends := _wrappers(program, op):
        axes = _added_axes(program, *ends)
        traits.update(_fusion_traits(program, op, ends, axes, widths))
        stays_put = ends[0].source not in program.reassigned
        if axes and stays_put and not (widths and any(any(widths[axis]) for axis in axes)):
            site = Site(program, ends[1], ends[0].source)
            widths = widths and tuple(w for axis, w in enumerate(widths) if axis not in axes)
    dtype, shape = program.types.get(site.source, Type(None, None))
    if widths is not None and shape is not None and len(shape) != len(widths):
        if shape:
            raise PadError(f"{op.kind} {name!r} is for rank {len(widths)}, not {len(shape)}")
        shape = None  # a `.pdmodel` records no sizes for an unknown rank
    fills = program.argument(op, "pad_value") if mode == "constant" else None
    fill = convert(fills, dtype)[0] if fills is not None and fills.size == 1 else None
    if fills is None and op.slots.get("pad_value"):
        traits.add("runtime_fill")
    if op.kind == "pad2d" and widths and shape and _fails_arm_check(program, op, shape):
        traits.add("wider_than_nchw")
    return Pad(
        name,
        mode,
        None if widths is None else PadSpec(widths, mode, fill=fill),
        shape,
        dtype,
        op.kind,
        frozenset(traits),
        scope=op.scope,
        readers=tuple(_reader_kinds(program, site.output)),
        handle=site,
        windows=tuple(
            Window("pool" in each.kind, str(program.attribute(each, "data_format")).endswith("C"))
            for each in program.readers[site.output]
            if each.kind.removeprefix("depthwise_") in ("conv2d", "conv3d", "pool2d", "pool3d")
        ),
    )


def _reader_kinds(program: Program, value: Value) -> Iterator[str]:
    for op in program.readers[value]:
        users = program.readers[op.outputs[0]] if op.kind == "combine" else [op]
        yield from (user.kind for user in users)


def _widths(program: Program, op: Op, name: str) -> Widths | None:
    flat = program.argument(op, "paddings")
    if flat is None:
        return None
    count = {"pad2d": 4, "pad3d": 6}.get(op.kind, flat.size + flat.size % 2)
    if flat.size != count or (flat.size and flat.dtype.kind != "i"):
        raise PadError(f"{op.kind} {name!r} needs {count} integer widths, not {flat.tolist()}")
    pairs = [(int(before), int(after)) for before, after in flat.reshape(-1, 2)]
    if op.kind == "pad":
        return tuple(pairs)
    spatial = pairs if op.kind == "pad2d" else pairs[::-1]
    if _channels_first(program, op):
        return ((0, 0), (0, 0), *spatial)
    return ((0, 0), *spatial, (0, 0))


def _channels_first(program: Program, op: Op) -> bool:
    first, last = _FORMATS[op.kind]
    layout = program.attribute(op, "data_format") or first
    if layout not in (first, last):
        raise PadError(f"{op.kind} has the unknown data format {layout!r}")
    return bool(layout == first)


def _wrappers(program: Program, op: Op) -> tuple[Op, Op] | None:
    """Return the unsqueeze and squeeze around a `pad3d`, if nothing else reads between them."""
    first, result = program.producer(op.source), op.outputs[0]
    if op.kind != "pad3d" or first is None or list(program.readers[op.source]) != [op]:
        return None
    if program.producer(result) is not op or len(program.readers[result]) != 1:
        return None
    (last,) = program.readers[result]
    kinds_fit = (first.kind, last.kind) == ("unsqueeze", "squeeze")
    is_private = not any(program.readers[each] for each in (*first.outputs[1:], *last.outputs[1:]))
    together = first.block is op.block is last.block
    return (first, last) if kinds_fit and is_private and together else None


def _added_axes(program: Program, first: Op, last: Op) -> list[int]:
    """Return the axes that the unsqueeze adds, if the squeeze takes just those away."""
    added, removed = program.argument(first, "axes"), program.argument(last, "axes")
    if added is None or removed is None:
        return []
    axes = [int(axis) for axis in added]
    if len(axes) == 1:
        axes[0] %= 5
    is_plain = axes == sorted(set(axes) & set(range(5)))
    return axes if is_plain and axes == sorted(int(axis) % 5 for axis in removed) else []


def _fusion_traits(
    program: Program, op: Op, ends: Sequence[Op], axes: list[int], widths: Widths | None
) -> Iterator[str]:
    """Yield traits for Paddle-Lite's fusion of unsqueeze, pad3d and squeeze into a `pad2d`.

    It fuses them if the depth is not padded and both ends have their XShape outputs.
    """
    depth = 2 if _channels_first(program, op) else 1
    if widths is None or any(widths[depth]):
        return
    yield "fusable" if all(len(end.outputs) > 1 for end in ends) else "fusable_if_unclipped"
    if widths[depth + 1] != widths[depth + 2] or axes != [depth]:
        yield "uneven_plane"


def _fails_arm_check(program: Program, op: Op, shape: Shape) -> bool:
    """Whether Arm's `pad2d` finds a width too large. It checks axes 2 and 3, even in NHWC."""
    flat = program.argument(op, "paddings")
    assert flat is not None
    pairs = zip(flat.reshape(2, 2), shape[2:], strict=True)
    return any(size is not None and max(pair) >= size for pair, size in pairs)
