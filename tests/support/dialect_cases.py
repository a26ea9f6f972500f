"""Strategies for each dialect's own arguments, valid or not, and the comparison with a peer."""

from collections import Counter
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (it names bfloat16)
import numpy as np
from hypothesis import strategies as st

from support.reference import assert_same, reference_pad
from support.strategies import counting, specs
from tensorpad import PadError, dialects
from tensorpad.dialects.common.call import X, code_of

FILLS = (0, 3, -5, 300, 16777217, 2**53 + 1, -0.0, 0.1, -2.7, 2.5, 7.0, 1e5, -np.inf, np.nan)
DTYPES = ("float32", "float32", "float64", "float16", "int32", "int64", "uint8", "int16", "bool")


class Case(NamedTuple):
    """A call of `function` in a dialect, and the same call as code for the real system."""

    x: np.ndarray
    function: str
    arguments: dict
    code: str


def arrays(ranks, dtypes=DTYPES):
    sizes = st.sampled_from([3, 2, 4, 1] * 4 + [0])
    shapes = st.sampled_from(ranks).flatmap(lambda rank: st.tuples(*[sizes] * rank))
    return st.builds(counting, shapes, st.sampled_from(dtypes))


def numbers(draw, count):
    """Mostly small widths, so that most calls are valid."""
    wild = draw(st.integers(0, 2)) == 2
    entries = st.integers(-4, 7) if wild and count < 3 else st.sampled_from([1, 0, 0, 2, 1, 0])
    if wild and count >= 3:
        entries = st.one_of(entries, entries, st.integers(-2, 5))
    return [draw(entries) for _ in range(count)]


def rows(draw, count):
    return np.reshape(numbers(draw, 2 * count), (count, 2)).astype(int).tolist()


def nearly(draw, count):
    """`count`, and now and then a neighbour."""
    return max(count + draw(st.sampled_from([0] * 12 + [-1, 1])), 0)


def fitting_fill(draw, x):
    """A fill that the dtype holds, for the systems that take it as a tensor."""
    whole = (
        [0, 1]
        if x.dtype == bool
        else [0, 3, np.iinfo(x.dtype if x.dtype.kind != "f" else "i2").max]
    )
    return x.dtype.type(
        draw(st.sampled_from([0.1, -0.0, np.nan] if x.dtype.kind == "f" else whole))
    ).item()


@st.composite
def torch(draw):
    x = draw(arrays([3, 4, 2, 5, 1, 0]))
    mode = draw(st.sampled_from(["constant", "reflect", "replicate", "circular"]))
    count = draw(st.sampled_from([x.ndim - 1, x.ndim - 2] * 3 + [x.ndim, x.ndim + 1, 1]))
    value = draw(st.sampled_from(FILLS if mode == "constant" else [None] * 8 + [0, 1]))
    arguments = {"pad": numbers(draw, nearly(draw, 2 * count)), "mode": mode, "value": value}
    return Case(x, "pad", arguments, code_of("torch.nn.functional.pad", X, **arguments))


@st.composite
def onnx(draw):
    x = draw(arrays([2, 1, 3, 4], ["float32", "float64", "int32", "int64", "uint8", "bool"]))
    axes = draw(
        st.none()
        | st.lists(
            st.integers(-x.ndim, x.ndim - 1),
            min_size=1,
            max_size=x.ndim,
            unique_by=lambda a: a % x.ndim,
        )
    )
    arguments = {
        "pads": numbers(draw, nearly(draw, 2 * (x.ndim if axes is None else len(axes)))),
        "constant_value": fitting_fill(draw, x),
        "axes": axes,
        "mode": draw(st.sampled_from(["constant", "reflect", "edge", "wrap"])),
    }
    return Case(x, "pad", arguments, code_of("op.Pad", X, **arguments))


@st.composite
def xla(draw):
    x = draw(arrays([2, 1, 3, 0], ["float32", "float16", "int32", "uint8", "bool"]))
    gaps = st.sampled_from([0, 1, 2] * 5 + [-1])
    config = [(*pair, draw(gaps)) for pair in rows(draw, nearly(draw, x.ndim))]
    fill = fitting_fill(draw, x)
    code = code_of("jax.lax.pad", X, code_of("x.dtype.type", fill), config)
    return Case(x, "pad", {"padding_value": fill, "padding_config": config}, code)


@st.composite
def opencv(draw):
    x = draw(arrays([3, 2], ["uint8", "int16", "int32", "float32", "float64", "float16", "bool"]))
    x = np.concatenate([x] * 2, -1) if draw(st.booleans()) else x
    fills = st.sampled_from(FILLS)
    value = draw(st.none() | fills | st.lists(fills, max_size=4).map(tuple))
    values = [*numbers(draw, 4), draw(st.sampled_from([0, 0, 0, 1, 2, 3, 4, 20]))]
    arguments = dict(zip(("top", "bottom", "left", "right", "border_type"), values, strict=True))
    code = code_of("cv2.copyMakeBorder", X, *values, value=value)
    return Case(x, "copy_make_border", arguments | {"value": value}, code)


@st.composite
def tensorflow(draw):
    x = draw(arrays([2, 1, 3, 4, 5, 6, 0]))
    overflowing = [-5, 70000] if x.dtype.kind in "iu" else []
    arguments = {
        "paddings": rows(draw, nearly(draw, x.ndim)),
        "mode": draw(st.sampled_from(["CONSTANT", "REFLECT", "SYMMETRIC", "reflect"])),
        "constant_values": draw(st.sampled_from([fitting_fill(draw, x), *overflowing])),
    }
    return Case(x, "pad", arguments, code_of("tf.pad", X, **arguments))


@st.composite
def megengine(draw):
    x = draw(arrays([2, 1, 3, 4, 5]))
    arguments = {
        "pad_width": rows(draw, draw(st.integers(0, x.ndim))),
        "mode": draw(st.sampled_from(["constant", "CONSTANT", "reflect", "replicate", "edge"])),
        "constant_value": draw(st.sampled_from(FILLS)),
    }
    return Case(x, "pad", arguments, code_of("megengine.functional.nn.pad", X, **arguments))


@st.composite
def migraphx(draw):
    x = draw(arrays([2, 1, 3, 4, 5], [*DTYPES, "bfloat16", "int8", "uint32", "uint64"]))
    extremes = [1.0009, 3e-5, 0.5, 2**31 - 1, np.inf, np.finfo("float32").max.item()]
    value = draw(st.sampled_from([fill for fill in FILLS if fill == fill] + extremes))
    arguments = {"pads": numbers(draw, 2 * x.ndim), "mode": 0, "value": value}
    return Case(x, "pad", arguments, code_of("migraphx.op", "pad", **arguments))


@st.composite
def mnn(draw):
    x = draw(arrays([2, 1, 3, 4, 5], ["float32", "int32", "uint8"]))
    paddings = rows(draw, x.ndim)
    mode = draw(st.sampled_from(["CONSTANT", "REFLECT", "SYMMETRIC", "EDGE"]))
    if mode in ("REFLECT", "SYMMETRIC"):
        # Avoid widths that sum to zero. MNN leaves such an axis unpadded, which is sometimes right
        # by chance even for widths that the dialect refuses.
        paddings = [pair if sum(pair) else [0, 0] for pair in paddings]
    arguments = {"paddings": paddings, "mode": mode}
    return Case(x, "pad", arguments, code_of("mnn.pad", X, **arguments))


@st.composite
def paddle(draw):
    x = draw(arrays([4, 3, 5, 2, 1]))
    formats = {3: ["NCL", "NLC"], 4: ["NCHW", "NHWC", "nhwc"], 5: ["NCDHW", "NDHWC"]}
    count = draw(st.sampled_from([x.ndim - 2] * 4 + [x.ndim, x.ndim, 1]))
    arguments = {
        "pad": numbers(draw, 2 * max(count, 0)),
        "mode": draw(st.sampled_from(["constant"] * 2 + ["reflect", "replicate", "circular"])),
        "value": draw(st.sampled_from(FILLS)),
        "data_format": draw(st.sampled_from([None, *formats.get(x.ndim, []) * 3, "NCL"])),
        "pad_from_left_axis": draw(st.booleans()),
    }
    return Case(x, "pad", arguments, code_of("paddle.nn.functional.pad", X, **arguments))


@st.composite
def paddle_lite(draw):
    function = draw(st.sampled_from(["pad2d", "pad3d", "pad"]))
    x = draw(arrays({"pad2d": [4], "pad3d": [5], "pad": [2, 1, 4, 6]}[function], ["float32"]))
    fill = draw(st.sampled_from([0.0, 0.0, -7.5, 0.1, -np.inf]))
    arguments = {
        "paddings": numbers(draw, 2 * (x.ndim if function == "pad" else x.ndim - 2)),
        "value" if function == "pad3d" else "pad_value": fill,
    }
    if function != "pad":
        modes = ["edge"] if function == "pad2d" else ["replicate", "circular"]
        formats = ["NCHW", "NHWC"] if function == "pad2d" else ["NCDHW", "NDHWC"]
        arguments["mode"] = draw(st.sampled_from(["constant", "reflect", *modes]))
        arguments["data_format"] = draw(st.sampled_from(formats))
    return Case(x, function, arguments, code_of(f"paddle_lite.{function}", X, **arguments))


@st.composite
def pads(draw, ranks=(4, 2, 3, 5, 1), dtypes=DTYPES):
    """An array, and a pad of it that many systems can express."""
    x = draw(arrays(ranks, dtypes))
    wild = draw(st.integers(0, 3)) == 3
    spec = draw(
        specs(x.shape, max_width=5 if wild else 2, negative=wild, interior=wild, mixed=False)
    )
    kept = draw(st.sampled_from([slice(2, None), slice(None), slice(1, -1), slice(0, 2)]))
    axes = range(x.ndim)[kept]
    widths = [pair if axis in axes else (0, 0) for axis, pair in enumerate(spec.widths)]
    fill = draw(st.sampled_from(FILLS)) if x.dtype.kind == "f" else fitting_fill(draw, x)
    return x, spec.replace(widths=widths, fill=fill)


def expected(x, spec):
    with np.errstate(over="ignore"):
        fill = None if spec.fill is None else np.array(spec.fill).astype(x.dtype)
    return reference_pad(x, spec.widths, spec.modes, fill, spec.interior, spec.crop_first)


def same(first, second):
    if first is None or second is None:
        return first is second
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return first.tobytes() == second.tobytes()


def attempt(function, *arguments, **keywords):
    try:
        with np.errstate(over="ignore"):
            return function(*arguments, **keywords)
    except PadError:
        return None


class Comparison:
    """Compares a dialect with `peer(code, x)`, which returns an array, or `None` for a refusal."""

    def __init__(self, name, peer):
        self.dialect, self.peer, self.counts = dialects.dialect(name), peer, Counter()

    def check_call(self, case):
        """Require the peer's result or refusal, except for limits and defects that we report."""
        function = getattr(self.dialect, case.function)
        ours, theirs = attempt(function, case.x, **case.arguments), self.peer(case.code, case.x)
        if same(ours, theirs):
            self.counts["both refuse" if ours is None else "equal"] += 1
        elif ours is None:
            meant = attempt(function, case.x, **case.arguments, strict=False)
            if same(meant, theirs):
                assert not meant.size, f"{case.code} is right on {case.x.shape}, but refused"
                self.counts["it checks no limit on an empty result"] += 1
            else:
                self.counts["we refuse what it gets wrong"] += 1
        else:
            assert self._is_reported(case), f"{case.code} gives\n{theirs!r}, and we give\n{ours!r}"
            self.counts["a reported gap or defect"] += 1

    def _is_reported(self, case):
        """Whether `emit` refuses the pad, or writes another call that the peer gets right."""
        x = case.x
        spec = self.dialect.parse(**case.arguments, shape=x.shape, dtype=x.dtype)
        call = attempt(self.dialect.emit, spec, x.shape, x.dtype)
        if call is None:
            return True
        other_form = call.function.__name__ != case.function or not spec.extended_axes
        return other_form and same(self.peer(str(call), x), expected(x, spec))

    def check_emit(self, x, spec):
        """The code that `emit` writes gives the pad on the real system."""
        call = attempt(self.dialect.emit, spec, x.shape, x.dtype)
        if call is not None:
            theirs = self.peer(str(call), x)
            assert theirs is not None, f"{call} is refused on {x.shape} {x.dtype}"
            assert_same(theirs, expected(x, spec))
            self.counts["emitted calls equal"] += 1
