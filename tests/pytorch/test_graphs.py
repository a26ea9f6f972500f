"""torch.compile, torch.export, ONNX, tracing, and tensors without data."""

import os
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting, shapes, specs

torch = pytest.importorskip("torch")

from torch._dynamo.testing import CompileCounterWithBackend  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.export import Dim  # noqa: E402

from support.torch_routes import pad_with_operators  # noqa: E402
from tensorpad.backends.slicing import source_indices  # noqa: E402
from tensorpad.backends.torch.operators import OPERATORS  # noqa: E402
from tensorpad.nn import Pad  # noqa: E402

# Each is (pad_width, mode, keywords), for tensors of shape (batch, 3, height, width).
CALLS = {mode: (((2, 1), (3, 4)), mode, {"axes": (2, 3)}) for mode in MODES} | {
    "crop": (((-1, 2), (3, -1)), "reflect", {"axes": (-2, -1)}),
    "crop_first": (((-1, 2), (3, -1)), "wrap", {"axes": (2, 3), "crop_first": True}),
    "constant crop": (((-1, 2), (3, -1)), "constant", {"axes": (2, 3), "fill": 1.5}),
    "mixed": ({2: (1, 2), 3: 2}, ("constant", "symmetric"), {"fill": -2}),
    "interior": ((1, -1), "constant", {"axes": (2, 3), "interior": (1, 2), "fill": 7}),
    "colour": (2, "constant", {"axes": (2, 3), "fill": [[[1.0]], [[2.0]], [[3.0]]]}),
    "sides": (2, "constant", {"axes": (2, 3), "constant_values": ((1, 2), (3, 4))}),
    "wide": ((23, 31), "symmetric", {"axes": 3}),
}
ROOMY = [(2, 3, 9, 11), (4, 3, 12, 10), (5, 3, 17, 13)]
NARROW = [(2, 3, 3, 4), (3, 3, 4, 3)]


def module(name):
    pad_width, mode, keywords = CALLS[name]
    return Pad(pad_width, mode, **keywords)


def check(function, name, shape):
    pad_width, mode, keywords = CALLS[name]
    array = counting(shape)
    assert_same(function(torch.tensor(array)), tp.pad(array, pad_width, mode, **keywords))


@pytest.fixture(autouse=True)
def forget_graphs():
    torch._dynamo.reset()


@given(st.data())
def test_operators_follow_the_reference(data):
    shape = data.draw(shapes())
    spec = data.draw(specs(shape))
    array = counting(shape)
    expected = reference_pad(array, spec.widths, spec.modes, 9, spec.interior, spec.crop_first)
    assert_same(pad_with_operators(torch.tensor(array), spec, 9), expected)


@given(st.data())
def test_computed_indices_follow_the_runs(data):
    size = data.draw(st.integers(1, 6))
    axis_map = data.draw(specs((size,), max_width=30)).axis_map(0, size)
    expected = [
        -1 if start is None else start + step * at
        for length, start, step in axis_map.runs()
        for at in range(length)
    ]
    indices = source_indices(OPERATORS, axis_map, torch.ones(1))
    assert torch.where(indices < size, indices, -1).tolist() == expected


@pytest.mark.parametrize("name", CALLS)
def test_one_compiled_graph_serves_every_roomy_shape(name):
    counter = CompileCounterWithBackend("eager")
    compiled = torch.compile(module(name), backend=counter, fullgraph=True, dynamic=True)
    for shape in ROOMY:
        check(compiled, name, shape)
    assert counter.frame_count == 1
    for shape in NARROW:
        check(compiled, name, shape)
    assert counter.frame_count <= 3


@pytest.mark.parametrize("mode", ["constant", "symmetric"])
def test_widths_may_depend_on_a_dynamic_shape(mode):
    def to_multiple(x):
        return tp.pad(x, (0, -x.shape[-1] % 8), mode, axes=-1)

    counter = CompileCounterWithBackend("eager")
    compiled = torch.compile(to_multiple, backend=counter, fullgraph=True, dynamic=True)
    for size in (13, 14, 27, 35, 5):
        array = counting((2, size))
        assert_same(compiled(torch.tensor(array)), to_multiple(array))
    assert counter.frame_count == 1


def test_a_spec_compiles_whether_it_is_made_inside_or_outside():
    spec = tp.PadSpec(((1, 0), (2, 2)), ("constant", "wrap"), fill=3)

    def twice(x):
        return tp.pad(tp.pad(x, spec), tp.PadSpec(((0, 1), (1, 0)), fill=5))

    array = counting((4, 5))
    assert_same(
        torch.compile(twice, backend="eager", fullgraph=True)(torch.tensor(array)), twice(array)
    )


@pytest.mark.parametrize("fill", [np.float32(2), np.array([1.0, 2.0]), (np.float32(1), 2)], ids=str)
def test_a_compiled_pad_takes_numpy_fills(fill):
    layer, x = Pad(1, axes=0, fill=fill), torch.ones(3, 2)
    assert_same(torch.compile(layer, backend="eager", fullgraph=True)(x), layer(x))


def test_a_compiled_pad_differentiates_its_input_and_fill():
    layer = Pad(
        2, ("reflect", "constant"), axes=(1, 2), fill=torch.nn.Parameter(torch.ones(2, 1, 1))
    )
    x = torch.randn(2, 5, 6, requires_grad=True)
    upstream = torch.tensor(counting((2, 9, 10)))
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    expected = torch.autograd.grad(layer(x), (x, layer.fill), upstream)
    torch.testing.assert_close(
        torch.autograd.grad(compiled(x), (x, layer.fill), upstream), expected
    )


def test_a_compiled_pad_keeps_channels_last_and_writes_out():
    x = torch.randn(2, 3, 6, 7).contiguous(memory_format=torch.channels_last)
    out = torch.empty(2, 3, 8, 9)

    def both(x, out):
        return tp.pad(x, 1, "wrap", axes=(2, 3)), tp.pad(x, 1, "edge", axes=(2, 3), out=out)

    wrapped, _ = torch.compile(both, backend="aot_eager", fullgraph=True, dynamic=True)(x, out)
    assert wrapped.is_contiguous(memory_format=torch.channels_last)
    assert_same(out, tp.pad(x.numpy(), 1, "edge", axes=(2, 3)))


@pytest.mark.skipif(not os.environ.get("TENSORPAD_INDUCTOR"), reason="run by .ci/full pytorch")
def test_inductor_builds_both_directions():
    layers = torch.nn.Sequential(module("mixed"), module("crop"), module("colour"))
    compiled = torch.compile(layers, fullgraph=True, dynamic=True)
    for shape in ROOMY[:2]:
        x = torch.tensor(counting(shape), requires_grad=True)
        results = compiled(x), layers(x)
        assert torch.equal(*results)
        assert torch.equal(*(torch.autograd.grad(y, x, y.detach())[0] for y in results))


def test_a_bad_argument_is_reported_under_compile():
    with pytest.raises(tp.PadError, match="did you mean 'edge'"):
        torch.compile(lambda x: tp.pad(x, 1, "replicate"), backend="eager")(torch.ones(3))


def dynamic_axes():
    return [{0: Dim("batch"), 2: Dim("height", min=3), 3: Dim("width", min=3)}]


@pytest.mark.parametrize("name", CALLS)
def test_an_export_holds_for_its_whole_range(name):
    program = torch.export.export(
        module(name), (torch.ones(ROOMY[0]),), dynamic_shapes=dynamic_axes()
    )
    assert "tensorpad" not in {
        getattr(node.target, "namespace", None) for node in program.graph.nodes
    }
    for shape in ROOMY + NARROW:
        check(program.module(), name, shape)


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def export_from(least, function):
    """Export for every length from `least` on, and check the first few."""
    lengths = [{0: Dim("length", min=least)}]
    program = torch.export.export(Calling(function), (torch.ones(20),), dynamic_shapes=lengths)
    exported = program.module()
    for length in range(least, least + 9):
        x = torch.arange(float(length))
        torch.testing.assert_close(exported(x), function(x), rtol=0, atol=0)
    return program


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_an_export_holds_where_the_widths_come_near_the_least_length(mode):
    widths = [(0, 3), (0, 4), (0, 5), (3, 0), (4, 0), (5, 0), (-1, 3), (3, -1), (-7, 7)]
    export_from(6, lambda x: [tp.pad(x, pair, mode) for pair in widths])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tp.pad(x, tp.same_padding(x.shape[0], 5, 2)),
        lambda x: tp.pad_to_multiple(x, 8),
        lambda x: tp.pad_to_multiple(x, 8, align="center"),
    ],
)
def test_an_export_takes_constant_widths_that_depend_on_the_length(function):
    program = export_from(2, function)
    assert torch.ops.aten.constant_pad_nd.default in {node.target for node in program.graph.nodes}


def test_a_compiled_pad_takes_numpy_values_for_each_side():
    sides = (np.float32(1), np.float32(2))
    pad = torch.compile(
        lambda x: tp.pad(x, 1, constant_values=sides), backend="eager", fullgraph=True
    )
    assert pad(torch.zeros(1)).tolist() == [1, 0, 2]


def test_a_strict_export():
    example = (torch.ones(ROOMY[0]),)
    program = torch.export.export(
        module("mixed"), example, dynamic_shapes=dynamic_axes(), strict=True
    )
    for shape in ROOMY + NARROW:
        check(program.module(), "mixed", shape)


class Every(torch.nn.Module):
    """All the calls in one model, because each export to ONNX takes seconds."""

    def __init__(self):
        super().__init__()
        self.pads = torch.nn.ModuleList(module(name) for name in CALLS)

    def forward(self, x):
        return [layer(x) for layer in self.pads]


@pytest.mark.parametrize("dynamic", [False, True])
def test_onnxruntime_runs_the_export(dynamic):
    pytest.importorskip("onnxscript")
    onnxruntime = pytest.importorskip("onnxruntime")
    model = torch.onnx.export(
        Every().eval(),
        (torch.ones(ROOMY[0]),),
        dynamic_shapes=dynamic_axes() if dynamic else None,
        verbose=False,
    ).model_proto
    assert {node.domain for node in model.graph.node} == {""}
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for shape in ROOMY + NARROW if dynamic else ROOMY[:1]:
        outputs = session.run(None, {"x": counting(shape)})
        for name, output in zip(CALLS, outputs, strict=True):
            check(lambda _, output=output: output, name, shape)


@pytest.mark.parametrize("name", CALLS)
def test_a_jit_trace_holds_for_other_shapes(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", torch.jit.TracerWarning)
        traced = torch.jit.trace(module(name), torch.ones(ROOMY[0]))
    for shape in ROOMY + NARROW:
        check(traced, name, shape)


def test_make_fx_records_the_pad_of_a_real_tensor():
    from torch.fx.experimental.proxy_tensor import make_fx

    check(make_fx(module("reflect"))(torch.zeros(ROOMY[0])), "reflect", ROOMY[0])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0)])
def test_meta_and_fake_results_have_the_real_shape_and_strides(name, order):
    layer = module(name)
    real = torch.zeros([ROOMY[0][axis] for axis in order]).permute(*np.argsort(order).tolist())
    expected = layer(real)
    meta = layer(torch.empty_like(real, device="meta"))
    with FakeTensorMode() as mode:
        fake = layer(mode.from_tensor(real))
    assert (meta.device.type, fake.device.type) == ("meta", "cpu")
    for result in (meta, fake):
        assert (result.shape, result.stride()) == (expected.shape, expected.stride())
