"""What is particular to each system, beyond the recorded vectors."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import tensorpad as tp
from support.reference import assert_same
from support.strategies import counting, shapes, specs
from tensorpad import PadError, PadSpec
from tensorpad.dialects import (
    megengine,
    migraphx,
    mnn,
    nd4j,
    onnx,
    opencv,
    paddle,
    paddle_lite,
    render,
    tensorflow,
    torch,
    xla,
)

ROW = counting((3,))


@pytest.mark.parametrize(
    ("call", "codes"),
    [
        (lambda code: megengine.pad(ROW, [(2, 2)], code), ["edge", "reflect", "constant"]),
        (lambda code: mnn.pad(ROW, [2, 2], code), ["constant", "reflect", "symmetric", "edge"]),
        (lambda code: migraphx.pad(ROW, [2, 2], code), ["constant", "reflect", "edge"]),
        (lambda code: nd4j.pad(ROW, [(2, 2)], code), ["constant", "reflect", "symmetric"]),
        (
            lambda code: paddle_lite.pad2d(ROW.reshape(1, 1, 1, 3), [0, 0, 2, 2], code).ravel(),
            ["constant", "reflect", "edge"],
        ),
        (
            lambda code: opencv.copy_make_border(ROW[None], 0, 0, 2, 2, code)[0],
            ["constant", "edge", "symmetric", "wrap", "reflect"],
        ),
    ],
)
def test_mode_codes(call, codes):
    for code, mode in enumerate(codes):
        assert_same(call(code), np.pad(ROW, 2, mode))
    with pytest.raises(PadError, match=f"has no mode {len(codes)}; it has"):
        call(len(codes))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda **k: megengine.pad(ROW, [(0, 3)], "reflect", **k), "length 4 or more"),
        (lambda **k: mnn.pad(ROW, [0, 3], "REFLECT", **k), "length 4 or more"),
        (lambda **k: nd4j.pad(ROW, [(0, 3)], 1, **k), "length 4 or more"),
        (lambda **k: nd4j.mirror_pad(ROW, [0, 3], 0, **k), "length 4 or more"),
        (lambda **k: tensorflow.pad(ROW, [(0, 3)], "REFLECT", **k), "length 4 or more"),
        (lambda **k: onnx.pad(ROW, [0, 3], mode="reflect", **k), "length 4 or more"),
        (lambda **k: torch.pad(ROW, (0, 3), "reflect", **k), "length 4 or more"),
        (lambda **k: paddle.pad(ROW[None, None], [0, 3], "reflect", **k), "length 4 or more"),
        (
            lambda **k: paddle_lite.pad2d(ROW.reshape(1, 3, 1, 1), [0, 3, 0, 0], 1, 0, "NHWC", **k),
            "axis 1 to have length 4",
        ),
    ],
)
def test_strict_false_lifts_a_limit(call, reason):
    with pytest.raises(PadError, match=reason):
        call()
    assert call(strict=False).ravel().tolist() == [1, 2, 3, 2, 1, 2]


@pytest.mark.parametrize(
    ("call", "dtype", "fill", "written"),
    [
        (lambda x, v, **k: megengine.pad(x, [(1, 0)], 2, v, **k), "uint8", 300, 44),
        (lambda x, v, **k: megengine.pad(x, [(1, 0)], 2, v, **k), "int32", -2.7, -2),
        (lambda x, v, **k: migraphx.pad(x, [1, 0], 0, v, **k), "uint8", 300, 255),
        (lambda x, v, **k: migraphx.pad(x, [1, 0], 0, v, **k), "int8", -np.inf, -128),
        (lambda x, v, **k: migraphx.pad(x, [1, 0], 0, v, **k), "int64", 3.4028235e38, 2**63 - 1),
        (lambda x, v, **k: tensorflow.pad(x, [(1, 0)], "CONSTANT", v, **k), "uint8", 300, 44),
        (lambda x, v, **k: tensorflow.pad(x, [(1, 0)], "CONSTANT", v, **k), "i4", np.array(2.5), 2),
        (lambda x, v, **k: nd4j.pad(x, [(1, 0)], 0, v, **k), "int16", 2.9, 2),
        (lambda x, v, **k: torch.pad(x, (1, 0), value=v, **k), "int32", 1.7, 1),
        (
            lambda x, v, **k: opencv.copy_make_border(x[None], 0, 0, 1, 0, 0, v, **k),
            "int32",
            1.7,
            2,
        ),
    ],
)
def test_a_fill_is_converted_as_the_system_does(call, dtype, fill, written):
    x = np.ones(1, dtype)
    assert call(x, fill).ravel().tolist() == [written, 1]
    with pytest.raises(PadError, match="does not fit"):
        call(x, fill, strict=False)


def test_no_dialect_loses_the_digits_of_a_fill():
    x, fill = np.ones(1, "int64"), 2**63 - 1
    results = [
        megengine.pad(x, [(1, 0)], 2, fill),
        migraphx.pad(x, [1, 0], 0, fill),
        nd4j.pad(x, [(1, 0)], 0, fill),
        paddle.pad(x, [1, 0], value=fill),
        paddle_lite.pad(x, [1, 0], fill),
        torch.pad(x, (1, 0), value=fill),
    ]
    assert {tuple(result.tolist()) for result in results} == {(fill, 1)}


def test_megengine_parameters():
    spec = PadSpec([(1, 2), (0, 0), (3, 0)], fill=-7.5)
    params = megengine.to_params(spec)
    assert [params[f"front_offset_dim{axis}"] for axis in range(7)] == [1, 0, 3, 0, 0, 0, 0]
    assert [params[f"back_offset_dim{axis}"] for axis in range(7)] == [2, 0, 0, 0, 0, 0, 0]
    assert (len(params), params["padding_val"], params["padding_mode"]) == (16, -7.5, 2)
    assert megengine.from_params(params, rank=3) == spec
    assert megengine.to_params(spec.replace(mode="edge"))["padding_mode"] == 0
    assert megengine.from_params({"back_offset_dim1": 4}, rank=2) == PadSpec([(0, 0), (0, 4)])
    with pytest.raises(PadError, match="pads 3 axes, but the array has rank 2"):
        megengine.from_params(params, rank=2)
    with pytest.raises(PadError, match="no parameter 'front_offset_dim7'"):
        megengine.from_params({"front_offset_dim7": 1}, rank=8)


def test_parse_takes_the_shapes_that_infer_shape_takes():
    spec = PadSpec([(0, 0), (1, 2)], "reflect")
    assert torch.parse((1, 2), "reflect", shape=("N", "W")) == spec
    assert megengine.parse(spec.widths, "reflect", shape=np.array([1, 3])) == spec
    for shape in (5, (1, -3)):
        with pytest.raises(PadError, match="length"):
            tensorflow.parse(spec.widths, shape=shape)


def test_an_operator_form_is_for_float32_by_default():
    spec = PadSpec([(1, 0)], fill=1.5)
    assert onnx.to_node(spec, 13, dtype=None).inputs[1].dtype == "float32"
    assert mnn.to_hiai(spec, dtype=None)["operators"][1]["attributes"]["dtype"] == "float32"


def test_a_node_for_a_dtype_of_torch():
    dtype = pytest.importorskip("torch").float16
    assert onnx.to_node(PadSpec([(1, 0)], fill=1.5), 13, dtype=dtype).inputs[1].dtype == "float16"


def test_mnn_takes_flat_or_paired_widths():
    x, wanted = counting((2, 3)), np.pad(counting((2, 3)), [(1, 0), (2, 1)], "edge")
    for paddings in ([1, 0, 2, 1], [[1, 0], [2, 1]], np.int32([[1, 0], [2, 1], [9, 9]])):
        assert_same(mnn.pad(x, paddings, "EDGE"), wanted)


def run_hiai(lowered, x):
    """Execute the description as HiAI's operator definitions say, with NumPy alone."""
    axes = lowered["axes"]
    values = {"x": np.moveaxis(x.reshape(x.shape + (1,) * (4 - x.ndim)), range(x.ndim), axes)}
    for operator in lowered["operators"]:
        inputs, attributes = [values[name] for name in operator["inputs"]], operator["attributes"]
        if operator["type"] == "Const":
            result = np.array(attributes["value"], attributes["dtype"])
            assert list(result.shape) == attributes["shape"]
        else:
            assert (inputs[1].shape, inputs[1].dtype) == ((4, 2), np.int32)
            assert len(inputs) == {"Pad": 2, "PadV2": 3, "MirrorPad": 2}[operator["type"]]
            keywords = {"constant_values": inputs[2]} if operator["type"] == "PadV2" else {}
            result = np.pad(*inputs[:2], attributes.get("mode", "constant").lower(), **keywords)
        values[operator["name"]] = result
    result = np.moveaxis(result, axes, range(x.ndim))
    return result.reshape(result.shape[: x.ndim])


@given(st.data(), shapes(min_size=3, max_size=4), st.sampled_from([None, 0, -3]))
def test_the_hiai_description_gives_the_pad(data, shape, fill):
    modes = ("constant", "reflect", "symmetric")
    spec = data.draw(specs(shape, modes, 2, False, False, False)).replace(fill=fill)
    layout = "".join(data.draw(st.permutations("NCHW")))[: len(shape)]
    x = counting(shape, data.draw(st.sampled_from(["float32", "int32"])))
    lowered = json.loads(json.dumps(mnn.to_hiai(spec, layout, shape=shape, dtype=x.dtype)))
    assert_same(run_hiai(lowered, x), tp.pad(x, spec))


def test_hiai_widths_are_in_nchw_order():
    spec = PadSpec([(1, 2), (3, 4), (5, 6)])
    assert render(spec, "hiai", layout="HWC") == "Pad(x, paddings=[[0, 0], [5, 6], [1, 2], [3, 4]])"
    assert render(spec, "hiai", layout="CHW") == "Pad(x, paddings=[[0, 0], [1, 2], [3, 4], [5, 6]])"
    assert mnn.to_hiai(PadSpec([(1, 2), (3, 4)]))["axes"] == [2, 3]


@pytest.mark.parametrize(
    ("spec", "keywords", "reason"),
    [
        (None, {}, "run time"),
        (PadSpec(1, rank=3), {}, "'HWC' or 'CHW'"),
        (PadSpec(1, rank=3), {"layout": "HWW"}, "3 different letters"),
        (PadSpec(1, rank=5), {}, "rank 0 to 4"),
        (PadSpec(1, "edge", rank=4), {}, "no edge"),
        (PadSpec(1, "wrap", rank=4), {}, "no wrap"),
        (PadSpec(-1, rank=4), {}, "negative"),
        (PadSpec(0, interior=1, rank=4), {}, "interior"),
        (PadSpec(2**31, rank=1), {}, "is over"),
        (PadSpec(2, "reflect", rank=1), {"shape": (2,)}, "length 3 or more"),
        (PadSpec(1, rank=4), {"dtype": "int64"}, "float32 and int32"),
        (PadSpec(1, rank=4, fill=0.5), {"dtype": "int32"}, "does not fit"),
        (PadSpec(1, rank=4, fill=1j), {}, "does not fit float32"),
        (PadSpec(1, rank=4, fill="a"), {}, "does not fit float32"),
    ],
)
def test_hiai_refusals(spec, keywords, reason):
    with pytest.raises(PadError, match=reason):
        mnn.to_hiai(spec, **keywords)


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_migraphx_from_tf(rank, kind):
    x, paddings = counting((2, 3, 1, 2, 4)[:rank]), np.arange(2 * rank, dtype=kind).reshape(-1, 2)
    wanted = np.pad(x, paddings)
    assert_same(migraphx.pad(x, **migraphx.from_tf(paddings, nhwc=False)), wanted)
    if rank >= 4:
        x, wanted = np.moveaxis(x, -1, 1), np.moveaxis(wanted, -1, 1)
    assert_same(migraphx.pad(x, **migraphx.from_tf(paddings)), wanted)


@pytest.mark.parametrize("paddings", [[1, 1], [[1, 1]], [[1, 1, 1]] * 2, [[1, 1]] * 3, [[1], [1]]])
def test_nd4j_wants_rank_by_two(paddings):
    for function in (nd4j.pad, nd4j.mirror_pad):
        with pytest.raises(PadError, match=r"shape \[2, 2\]"):
            function(counting((2, 3)), paddings)


def test_nd4j_fill_tensor_must_match():
    for fill in (np.float32(7), np.array(7, "float32"), np.array([7], "float32")):
        assert nd4j.pad(ROW, [[1, 0]], 0, fill).tolist() == [7, 1, 2, 3]
    with pytest.raises(PadError, match="dtype float32, not float64"):
        nd4j.pad(ROW, [[1, 0]], 0, np.array(7.0))
    with pytest.raises(PadError, match="scalar fill"):
        nd4j.pad(ROW, [[1, 0]], 0, np.float32([]))


@pytest.mark.parametrize("fill", [[7, 8], [[7]], [[[7, 8], [9, 10]]]])
def test_nd4j_reads_the_first_element_of_any_fill_tensor(fill):
    for value in (fill, np.float32(fill)):
        assert nd4j.pad(ROW, [[1, 0]], 0, value).tolist() == [7, 1, 2, 3]
    tensor = pytest.importorskip("torch").tensor
    assert nd4j.pad(tensor(ROW), [[1, 0]], 0, tensor(np.float32(fill))).tolist() == [7, 1, 2, 3]


@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), (bfloat16, 2**-7)])
def test_nd4j_rounds_a_fill_of_16_bits_through_float32(dtype, step):
    x, fill = counting((1,), dtype), 1 + step / 2 + 2**-30
    assert nd4j.pad(x, [[1, 0]], 0, fill)[0] == 1
    assert nd4j.pad(x, [[1, 0]], 0, fill, strict=False)[0] == 1 + step
    assert nd4j.emit(PadSpec([(1, 0)], fill=fill), dtype=dtype)["value"] == 1 + step


@pytest.mark.parametrize(
    ("dtype", "fill", "written"),
    [
        (bfloat16, 2.7, 2.6875),
        (bfloat16, -2.7, -2.6875),
        ("float16", 1.0009, 1),
        ("float16", 1e-7, 2**-24),
        ("bool", 0.5, False),
        ("bool", -5, True),
    ],
)
def test_migraphx_truncates_its_fill(dtype, fill, written):
    assert migraphx.pad(counting((1,), dtype), [1, 0], 0, fill)[0] == written


@pytest.mark.parametrize(
    ("dtype", "fill", "value"),
    [(bfloat16, 2.7, 2.703125), ("float16", 1e-40, 0), ("int32", 2**31 - 1, np.finfo("f4").max)],
)
def test_migraphx_is_given_the_value_that_it_converts_to_the_fill(dtype, fill, value):
    assert migraphx.emit(PadSpec([(1, 0)], fill=fill), dtype=dtype)["value"] == value


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_migraphx_is_reported_to_ignore_modes(mode):
    spec = PadSpec([(1, 1)], mode)
    for report in ("".join(migraphx.emit(spec, (3,)).notes), render(spec, "migraphx")):
        assert ("ignores the mode" in report) == (mode != "constant")


def test_mnn_takes_its_own_modes_and_widths():
    expr = pytest.importorskip("MNN").expr
    paddings = expr.const([2, 1], [1, 2], expr.NCHW, expr.int)
    for name in ("CONSTANT", "REFLECT", "SYMMETRIC"):
        assert_same(mnn.pad(ROW, paddings, getattr(expr, name)), np.pad(ROW, (2, 1), name.lower()))
    with pytest.raises(PadError, match="has no mode"):
        mnn.pad(ROW, paddings, expr.NCHW)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["bool", "uint16", "complex128", "U2", "M8[s]"])
def test_nd4j_keeps_order_and_takes_any_dtype(order, dtype):
    x = np.array(counting((2, 3), "int64").astype(dtype), order=order)
    for result, mode in [
        (nd4j.pad(x, [[1, 0], [2, 2]]), "constant"),
        (nd4j.mirror_pad(x, [[1, 0], [2, 2]], 7), "symmetric"),
    ]:
        assert result.flags[f"{order}_CONTIGUOUS"]
        assert_same(result, tp.pad(x, [[1, 0], [2, 2]], mode))


def test_paddle_lite_limits_reflect_and_not_edge():
    x = counting((1, 1, 3, 2))
    wanted = np.pad(x, [(0, 0), (0, 0), (9, 9), (9, 9)], "edge")
    assert_same(paddle_lite.pad2d(x, [9] * 4, "edge"), wanted)
    for paddings in ([5, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 2]):
        with pytest.raises(PadError, match="reflect by"):
            paddle_lite.pad2d(x, paddings, "reflect")
    with pytest.raises(PadError, match="length 4 or more"):
        paddle_lite.emit(paddle_lite.parse([3, 0, 0, 0], "reflect", rank=4), x.shape)


def test_torch_crops_first_only_when_it_wraps():
    x = counting((1, 5))
    assert torch.pad(x, (-3, 3), "reflect").tolist() == [[4, 5, 4, 3, 2]]
    assert torch.pad(x, (-2, 2), "circular").tolist() == [[3, 4, 5, 3, 4]]
    assert torch.pad(ROW[None], (3, -1), "circular", strict=False).tolist() == [[2, 1, 2, 1, 2]]


def test_xla_interior_and_negative():
    assert xla.pad(ROW, 9, [(-1, 1, 1)]).tolist() == [9, 2, 9, 3, 9]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: onnx.to_node(PadSpec([(1, 1)], "wrap"), 18), "opset 18.*no wrap"),
        (lambda: onnx.to_node(PadSpec([(1, 1)]), 10, dtype="int32"), "no int32"),
        (lambda: onnx.to_node(PadSpec([(1, 1)], fill=0.1), 10, dtype="float64"), "would become"),
        (lambda: onnx.from_node(({"mode": "wrap"}, [[1, 1]]), 18), "no mode 'wrap'"),
        (lambda: onnx.from_node(({}, [[1, 1], None, [0]]), 13, rank=1), "at most 2 inputs"),
        (lambda: onnx.from_node(({"pads": [1, 1]}, []), 11), "no attribute 'pads'"),
        (lambda: onnx.from_node(({}, []), 2), "needs pads"),
        (lambda: onnx.from_node(({"pads": [1, 1], "value": "x"}, []), 2), "must be a number"),
        (lambda: onnx.from_node(({"paddings": [-1, 1]}, []), 1), "opset 1 refuses.*negative"),
        (lambda: xla.pad(ROW.astype("i4"), np.float32(2.5), [(1, 1, 0)]), "does not fit"),
        (lambda: onnx.pad(ROW, [1, 1, 1, 1], axes=[0, -1]), "twice"),
        (lambda: torch.pad(ROW, (1, 1, 1)), "two numbers for each axis"),
        (lambda: torch.pad(ROW, (1.0, 1)), "must hold integers"),
        (lambda: torch.pad(ROW, 1), "must be a list"),
        (lambda: torch.pad(ROW, (1, 1), None), "has no mode None"),
        (lambda: torch.pad(ROW, (1, 1), value="one"), "does not fit"),
        (lambda: torch.pad(ROW, (1, 1), value=[1, 2]), "scalar fill"),
        (lambda: migraphx.pad(ROW, [1, 1, 1, 1]), "2 axes, but the array has rank 1"),
        (lambda: migraphx.from_tf(np.ones((4, 2))), "must hold integers"),
        (lambda: paddle_lite.pad2d(ROW), "4 axes, but the array has rank 1"),
        (lambda: paddle_lite.pad2d(counting((1,) * 4), data_format="NCL"), "NCHW or NHWC"),
        (lambda: opencv.copy_make_border(ROW, 1, 1, 1, 1), "rank 2"),
        (lambda: onnx.pad(ROW, [1, 1], np.array(0.0)), "dtype float32, not float64"),
        (lambda: xla.pad(ROW, np.zeros(1), [(1, 1, 0)]), "scalar fill"),
        (lambda: torch.pad(ROW[None], (1, 1), "reflect", ROW), "takes no value"),
        (
            lambda: opencv.copy_make_border(np.ones((1, 1), "u1"), 1, 0, 0, 0, 0, np.nan),
            "does not fit",
        ),
    ],
)
def test_bad_arguments(call, reason):
    with pytest.raises(PadError, match=reason):
        call()
