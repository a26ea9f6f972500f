"""What PyTorch's tracers make of fills, subclasses and lengths at the edge of their range."""

import math

import pytest

import tensorpad as tp
from support import tracers

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

from torch._dynamo.testing import CompileCounter  # noqa: E402

from tensorpad.dialects import numpy as like_numpy  # noqa: E402
from tensorpad.dialects import torch as like_torch  # noqa: E402
from tensorpad.nn import Pad  # noqa: E402


def compiled(function, backend="eager"):
    torch._dynamo.reset()
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("fill", [math.nan, -0.0, -math.inf, 0.1])
def test_a_compiled_fill_keeps_its_bits(fill, dtype):
    x, layer = torch.ones(3, dtype=dtype), Pad(1, fill=fill)
    assert compiled(layer)(x).numpy().tobytes() == layer(x).numpy().tobytes()


def test_a_dialect_compiles_nan_and_a_size_as_its_fill():
    def pads(x):
        size = x.shape[0]
        by_size = like_torch.pad(x, (1, 0), value=size), like_numpy.pad(x, 1, constant_values=size)
        return like_torch.pad(x, (1, 0), value=math.nan), *by_size

    assert [str(y[0].item()) for y in compiled(pads)(torch.ones(3))] == ["nan", "3.0", "3.0"]


def test_one_graph_serves_every_fill():
    counter = CompileCounter()
    pad = compiled(lambda x, fill: tp.pad(x, 1, fill=fill), counter)
    assert [pad(torch.ones(3), n + 0.5)[0].item() for n in range(4)] == [0.5, 1.5, 2.5, 3.5]
    assert counter.frame_count == 1


def test_a_subclass_without_metadata_compiles_whole():
    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), keywords=None):
            return super().__torch_function__(function, types, arguments, keywords or {})

    torch._dynamo.reset()
    pad = torch.compile(lambda x: tp.pad(x, 1, "reflect"), backend="eager", fullgraph=True)
    result = pad(torch.arange(3).as_subclass(Logged))
    assert (type(result), result.tolist()) == (Logged, [1, 0, 1, 2, 1])


def test_an_export_reflects_one_element():
    module, lengths = (
        tracers.module(lambda x: tp.pad(x, 2, "reflect")),
        [{0: torch.export.Dim("n")}],
    )
    program = torch.export.export(module, (torch.ones(8),), dynamic_shapes=lengths).module()
    assert program(torch.ones(1)).tolist() == [1] * 5


def test_an_export_takes_a_width_from_a_tensor():
    module = tracers.module(lambda pair: tp.pad(pair[0], (0, pair[1])))
    program = torch.export.export(module, ((torch.ones(2), torch.tensor(3)),)).module()
    assert program((torch.ones(2), torch.tensor(1))).tolist() == [1, 1, 0]


@pytest.mark.parametrize("trace", [tracers.jit_trace, tracers.torch_compile])
def test_a_module_made_from_a_size_and_a_mask(trace):
    def pads(x):
        return Pad((0, -x.shape[0] % 4), axes=0)(x), tp.pad(x > 0, 1, fill=True)

    padded, mask = trace(pads, torch.ones(16, 3).numpy())(torch.zeros(7, 3).numpy())
    assert (padded.shape, mask.sum()) == ((8, 3), 24)


def mark(vector, widths, axis, keywords):
    vector[0] = 7


@pytest.mark.parametrize("keywords", [{"mode": "reflect", "reflect_type": "odd"}, {"mode": mark}])
def test_a_trace_that_depends_on_a_length_refuses_any_other(keywords):
    def pad(x):
        return tp.pad(x, 4, axes=1, **keywords)

    x = torch.arange(6.0).reshape(2, 3)
    traced = torch.jit.trace(pad, torch.ones(2, 3))
    assert torch.equal(traced(x), pad(x))
    with pytest.raises(RuntimeError, match="split"):
        traced(torch.ones(2, 4))


@pytest.mark.parametrize("trace", [tracers.jit_trace, tracers.torch_compile])
def test_unpad_checks_interior_padding_in_a_graph(trace):
    graph = trace(lambda x: (tp.unpad(x, 0, axes=0, interior=1),), torch.ones(7, 3).numpy())
    assert graph(torch.ones(9, 3).numpy())[0].shape == (5, 3)
    with pytest.raises(Exception, match=r"interior 1|negative"):
        graph(torch.ones(8, 3).numpy())


def test_fx_says_what_it_cannot_trace():
    with pytest.raises(tp.PadError, match="not to a PadSpec"):
        torch.fx.symbolic_trace(lambda x: tp.pad(x, tp.PadSpec([(0, x.shape[0])])))
