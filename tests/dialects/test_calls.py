"""Every dialect's call, on every kind of array, and the memo behind it."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support import dialect_cases as cases
from support.reference import assert_same
from support.strategies import counting
from tensorpad import PadError
from tensorpad import dialects as d
from tensorpad.core.cache import MOST_ENTRIES
from tensorpad.dialects.common.runner import runner

X = counting((1, 2, 3, 4))
WIDTHS = [(0, 0), (0, 0), (1, 2), (3, 0)]
CALLS = {
    "megengine": lambda x: d.megengine.pad(x, WIDTHS, constant_value=2.5),
    "mnn": lambda x: d.mnn.pad(x, WIDTHS, "CONSTANT", 2.5),
    "migraphx": lambda x: d.migraphx.pad(x, [0, 0, 1, 3, 0, 0, 2, 0], 0, 2.5),
    "nd4j": lambda x: d.nd4j.pad(x, WIDTHS, 0, 2.5),
    "mirror_pad": lambda x: d.nd4j.mirror_pad(x, WIDTHS),
    "pad2d": lambda x: d.paddle_lite.pad2d(x, [1, 2, 3, 0], "reflect"),
    "pad3d": lambda x: d.paddle_lite.pad3d(x[None, ...], [3, 0, 1, 2, 0, 0], value=2.5)[0, ...],
    "paddle_lite": lambda x: d.paddle_lite.pad(x, [0, 0, 0, 0, 1, 2, 3, 0], 2.5),
    "paddle": lambda x: d.paddle.pad(x, [3, 0, 1, 2], value=2.5, data_format="NCHW"),
    "tensorflow": lambda x: d.tensorflow.pad(x, WIDTHS, "REFLECT"),
    "torch": lambda x: d.torch.pad(x, (3, 0, 1, 2), value=2.5),
    "torch reflect": lambda x: d.torch.pad(x, (3, 0, 1, 2), "reflect"),
    "onnx": lambda x: d.onnx.pad(x, [3, 1, 0, 2], 2.5, [-1, 2]),
    "xla": lambda x: d.xla.pad(x, 2.5, [(*pair, 0) for pair in WIDTHS]),
    "opencv": lambda x: d.opencv.copy_make_border(x[0, 0, ...], 1, 2, 3, 0, 0, 2.5),
}
REFLECTING = ("mirror_pad", "pad2d", "tensorflow", "torch reflect")


def wanted(name, x=X):
    keywords = {"mode": "reflect"} if name in REFLECTING else {"constant_values": 2.5}
    result = np.pad(x, WIDTHS, **keywords)
    return result[0, 0] if name == "opencv" else result


def test_every_kind_of_array(library):
    for name, call in CALLS.items():
        if library.name == "xarray" and name == "pad3d":
            continue  # it indexes with None
        for _ in ("checked", "remembered"):
            assert_same(library.run(call, X), wanted(name))


def test_lists_are_arrays_too():
    assert d.torch.pad([1, 2], (1, 0)).tolist() == [0, 1, 2]
    assert d.nd4j.mirror_pad(5, [1, 1], 1).tolist() == [5, 5, 5]


@pytest.mark.parametrize("dynamic", [False, True])
def test_torch_compile_sees_one_graph(dynamic):
    torch = pytest.importorskip("torch")
    for name in d.NAMES:
        d.dialect(name)
    torch._dynamo.reset()
    calls = list(CALLS.values())
    everything = lambda x: [call(x) for call in calls]  # noqa: E731
    compiled = torch.compile(everything, fullgraph=True, backend="eager", dynamic=dynamic)
    for name, result in zip(CALLS, compiled(torch.from_numpy(X)), strict=True):
        assert_same(result, wanted(name))
    d.torch.pad(torch.ones(7), (5, 5))
    with torch.compiler.set_stance("fail_on_recompile"):
        compiled(torch.from_numpy(X))


def test_torch_compile_takes_symbolic_widths_and_fills():
    torch = pytest.importorskip("torch")
    from tensorpad.dialects import megengine, nd4j, numpy, opencv
    from tensorpad.dialects import torch as like_torch

    def calls(x, fill, code):
        missing = 12 - x.shape[1]
        return [
            like_torch.pad(x, (0, missing), value=fill),
            like_torch.pad(x, (0, missing // 4), "reflect"),
            megengine.pad(x, [(0, 0), (missing, 0)], code),
            numpy.pad(x, (1, missing), constant_values=fill),
            opencv.copy_make_border(x, 0, 0, 1, missing, 0, (fill, 1.0)),
            opencv.copy_make_border(x, 0, 0, 1, 2, code),
            nd4j.mirror_pad(x, [(0, 0), (1, 1)], code),
        ]

    compiled = torch.compile(calls, fullgraph=True, backend="eager", dynamic=True)
    for length, fill, stance in [
        (5, 2.5, "default"),
        (6, 2.5, "fail_on_recompile"),
        (6, -0.5, "default"),
    ]:
        x = torch.from_numpy(counting((3, length)))
        with torch.compiler.set_stance(stance):
            results = compiled(x, fill, 2)
        for result, eager in zip(results, calls(x, fill, 2), strict=True):
            assert_same(result, eager)


def test_gradients_reach_the_input_and_a_fill_tensor():
    torch = pytest.importorskip("torch")
    x, fill = torch.ones(3, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    d.xla.pad(x, fill, [(-1, 2, 1)]).sum().backward()
    assert (x.grad.tolist(), fill.grad.item()) == ([0, 1, 1], 4)
    with pytest.raises(PadError, match="dtype float32, not float64"):
        d.nd4j.pad(x, [[1, 1]], 0, fill.double())


def test_a_traced_fill():
    jax = pytest.importorskip("jax")
    pad = jax.jit(lambda x, fill: d.xla.pad(x, fill, [(1, 0, 1)]))
    assert pad(counting((2,)), 9.0).tolist() == [9, 1, 9, 2]


def test_the_memo_tells_alike_calls_apart():
    x = counting((1, 3))
    for _ in range(2):
        assert not np.signbit(d.torch.pad(x, (1, 0), value=0.0)[0, 0])
        assert np.signbit(d.torch.pad(x, (1, 0), value=-0.0)[0, 0])
        assert d.torch.pad(x, (1, 0), value=2.5)[0, 0] == 2.5
        assert d.torch.pad(x.astype("int32"), (1, 0), value=2.5)[0, 0] == 2
        assert d.torch.pad(x, (2, 0), "reflect").shape == (1, 5)
        assert d.torch.pad(x[:, :2], (2, 0), "reflect", strict=False).shape == (1, 4)
        for bad in [(x[:, :2], (2, 0), "reflect"), (x, (True, 0)), (x, (1.0, 0))]:
            with pytest.raises(PadError):
                d.torch.pad(*bad)


@pytest.mark.parametrize("name", [name for name in d.NAMES if hasattr(cases, name)])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_what_is_remembered_from_other_shapes_changes_nothing(name, data):
    module = d.dialect(name)
    x, function, arguments, _ = data.draw(getattr(cases, name)())
    shapes = st.lists(st.integers(0, 9 if x.ndim < 5 else 4), min_size=x.ndim, max_size=x.ndim)
    for shape in [(9 if x.ndim < 5 else 4,) * x.ndim, *(data.draw(shapes) for _ in range(4))]:
        x = counting(shape, x.dtype)
        spec = cases.attempt(module.parse, **arguments, shape=x.shape, dtype=x.dtype)
        checked = None if spec is None else cases.attempt(tp.pad, x, spec)
        assert cases.same(cases.attempt(getattr(module, function), x, **arguments), checked)


@pytest.mark.parametrize(("library", "convert"), [("numpy", "asarray"), ("torch", "from_numpy")])
def test_ragged_inputs_are_checked_once(library, convert):
    convert, checked = getattr(pytest.importorskip(library), convert), []

    def parse(*arguments, shape, **context):
        checked.append(shape[1])
        return d.torch.parse(*arguments, shape=shape, **context)

    run = runner(d.torch.pad, parse)
    for length in [9, 8, 3, 20]:
        x = counting((length, length))
        assert_same(
            run(convert(x), True, (2, 1), "reflect"), np.pad(x, [(0, 0), (2, 1)], "reflect")
        )
    with pytest.raises(PadError, match="length 3 or more"):
        run(convert(counting((9, 2))), True, (2, 1), "reflect")
    assert checked == [9, 2]


def test_a_colour_follows_the_number_of_channels():
    for channels in (1, 3, 4, 2):
        result = d.opencv.copy_make_border(np.ones((1, 1, channels)), 1, 0, 0, 0, 0, (7, 8))
        assert result[0, 0].tolist() == [7, 8, 0, 0][:channels]


def test_a_tensor_as_a_colour():
    torch = pytest.importorskip("torch")
    result = d.opencv.copy_make_border(torch.ones(1, 1, 2), 1, 0, 0, 0, 0, torch.tensor(3))
    assert result[0, 0].tolist() == [3, 0]


def test_arguments_may_change_between_calls():
    x, paddings, fill = counting((1,)), np.array([[1, 0]]), np.array(5, "float32")
    assert d.nd4j.pad(x, paddings, 0, fill).tolist() == [5, 1]
    paddings[0], fill[()] = (0, 1), 6
    assert d.nd4j.pad(x, paddings, 0, fill).tolist() == [1, 6]
    assert d.nd4j.pad(x, np.array([[1, 0]]), 0, np.array(5, "float32")).tolist() == [5, 1]


def test_more_calls_than_the_memo_holds():
    x = counting((1,))
    fills = [d.torch.pad(x, (1, 0), value=fill)[0] for fill in range(MOST_ENTRIES + 2)]
    assert fills == list(range(MOST_ENTRIES + 2))


def test_no_dialect_imports_its_system():
    code = (
        "import sys; from tensorpad import dialects; [*map(dialects.dialect, dialects.NAMES)];"
        "assert not {'torch', 'onnx', 'jax', 'cv2', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_colour_follows_the_last_axis_at_any_rank():
    for channels in 1, 3, 2:
        image = np.zeros((1, 1, 2, channels))
        border = d.opencv.copy_make_border(image, 1, 0, 0, 0, 0, (4, 5, 6))[0, 0, 0]
        assert border.tolist() == [4, 5, 6][:channels]


def test_a_real_fill_of_complex_data_is_written_as_it_was_given():
    assert d.torch.emit(tp.PadSpec([(1, 1)], fill=1), (3,), "complex64")["value"].__class__ is int
