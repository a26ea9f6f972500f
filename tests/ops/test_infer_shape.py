import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.strategies import MODES, shapes, specs
from tensorpad import PadError, PadSpec

ALL_MODES = (*MODES, "empty", "linear_ramp", "maximum", "mean", "median")


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except PadError:
        return "refused"


@settings(max_examples=settings().max_examples * 4)
@given(st.data(), shapes(max_rank=3, max_size=3), st.booleans())
def test_it_equals_the_shape_of_the_pad_and_refuses_the_same(data, shape, crop_first):
    rank, width = len(shape), st.integers(-4, 4)
    axes = data.draw(st.none() | st.lists(st.integers(-rank - 1, rank), max_size=2))
    count = rank if axes is None else len(axes)
    pair = st.tuples(width, width)
    each = lambda entry: st.lists(entry, min_size=count, max_size=count)  # noqa: E731
    widths = data.draw(width | pair | each(pair))
    mode = data.draw(st.sampled_from(ALL_MODES) | each(st.sampled_from(ALL_MODES)))
    keywords = {"axes": axes, "crop_first": crop_first}
    keywords["interior"] = data.draw(st.sampled_from([0, 0, 0, 0, 2]))
    padded = outcome(tp.pad, np.ones(shape), widths, mode, **keywords)
    inferred = outcome(tp.infer_shape, shape, widths, mode, **keywords)
    assert inferred == getattr(padded, "shape", "refused")
    if rank and inferred != "refused":
        assert tp.infer_shape([None] * rank, widths, mode, **keywords) == (None,) * rank
        assert tp.infer_shape(None, widths, mode, **keywords) is None


@given(st.data(), shapes(min_size=1))
def test_names_evaluate_to_the_shape(data, shape):
    names = dict(zip("NCHW", shape, strict=False))
    first = data.draw(specs(shape))
    middle = first.output_shape(shape)
    second = data.draw(specs(middle, interior=0 not in middle))
    words = tp.infer_shape(tp.infer_shape(list(names), first), second)
    assert tuple(eval(word, {}, names) for word in words) == second.output_shape(middle)


@pytest.mark.parametrize(
    ("size", "widths", "interior", "result"),
    [
        ("H", 1, 0, "H+2"),
        ("H", 0, 0, "H"),
        ("H", (1, -1), 0, "H"),
        ("H", (0, -3), 0, "H-3"),
        ("H+2", 1, 0, "H+4"),
        ("H-2", 1, 0, "H"),
        ("H", 1, 1, "2*H+1"),
        ("a + b", 0, 2, "3*(a + b)-2"),
        ("floor(H/2)", 1, 0, "floor(H/2)+2"),
        (None, 1, 0, None),
        (float("nan"), 1, 0, None),
        (np.int64(3), 1, 0, 5),
    ],
)
def test_one_axis(size, widths, interior, result):
    assert tp.infer_shape([size], widths, interior=interior) == (result,)


def test_sympy():
    sympy = pytest.importorskip("sympy")
    height = sympy.Symbol("H")
    shape = tp.infer_shape((height, height, sympy.Integer(3)), 1, interior=(0, 1, 0))
    assert shape == (height + 2, 2 * height + 1, 5)
    with pytest.raises(PadError, match="length"):
        tp.infer_shape([3 - sympy.Symbol("n", positive=True)], -2)


def test_symint_stays_symbolic():
    torch = pytest.importorskip("torch")
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    environment = ShapeEnv()
    tensor = FakeTensorMode(shape_env=environment).from_tensor(torch.ones(5), static_shapes=False)
    (length,) = tp.infer_shape(tensor.shape, (1, 2), "reflect")
    assert length.node.expr == tensor.shape[0].node.expr + 3
    assert not environment.guards


@pytest.mark.parametrize(
    ("shape", "arguments", "keywords", "reason"),
    [
        ((None, 2), [[(0, 0), (-2, -1)]], {}, "negative length"),
        (("H", 0), [1, "edge"], {}, "axis 1 is empty"),
        (("H", "W"), [[(1, 1)] * 3], {}, "2 axes"),
        (("H",), [PadSpec(1, rank=2)], {}, "rank 2"),
        (("H",), [PadSpec(1, rank=1), "edge"], {}, "whole pad"),
        (("H",), [2**63], {}, "overflows"),
        ((-1, 3), [1], {}, "write None"),
        ((2.5,), [1], {}, "integers"),
        (("",), [1], {}, "length ''"),
        ("HW", [1], {}, "sequence of lengths"),
        (None, [1, "mirror"], {}, "did you mean 'reflect'"),
        (None, [1.5], {}, "integers"),
        (None, [[(1, 2, 3)]], {}, "pad_width"),
        (None, [[(1, 1)] * 2, ["edge"] * 3], {}, "3 axes"),
        (None, [1], {"axes": (1, 1)}, "twice"),
        (None, [1, "edge"], {"interior": 1}, "constant mode"),
    ],
)
def test_it_checks_what_can_be_checked(shape, arguments, keywords, reason):
    with pytest.raises(PadError, match=reason):
        tp.infer_shape(shape, *arguments, **keywords)


def test_an_unknown_rank_may_be_any():
    assert tp.infer_shape(None, {0: 1, -1: (2, 3), 5: 0}) is None
    assert tp.infer_shape(None, PadSpec(1, rank=3)) is None


def test_a_set_is_no_shape():
    with pytest.raises(PadError, match="sequence of lengths"):
        tp.infer_shape({3, 2}, 1)


def test_a_spec_takes_no_array_of_interior_widths():
    with pytest.raises(PadError, match="whole pad"):
        tp.infer_shape((3, 2), PadSpec(1, rank=2), interior=np.array([1, 1]))
