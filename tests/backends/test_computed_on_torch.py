"""The computed modes on tensors: gradients, graphs, memory order and what PyTorch lacks."""

from functools import partial

import pytest

import tensorpad as tp
from support.computed_strategies import noise

torch = pytest.importorskip("torch")
every_mode = pytest.mark.parametrize(
    ("mode", "keywords"),
    [
        ("linear_ramp", {"end_values": ((1, 2), (3, 4.5))}),
        ("maximum", {"stat_length": 2}),
        ("mean", {}),
        ("median", {}),
        ("reflect", {"reflect_type": "odd"}),
        (["wrap", "minimum"], {}),
    ],
)


@every_mode
def test_gradients(mode, keywords):
    pad = partial(tp.pad, pad_width=((3, -1), (1, 1)), mode=mode, **keywords)
    tensor = torch.tensor(noise((3, 2), "float64"), requires_grad=True)
    assert torch.autograd.gradcheck(pad, tensor, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(pad, tensor)


def test_an_end_value_gets_a_gradient():
    end = torch.tensor(1.0, requires_grad=True)
    tp.pad(torch.ones(3), 2, "linear_ramp", end_values=end).sum().backward()
    assert end.grad == 3


@every_mode
def test_compiles_as_one_graph_and_runs_on_meta_tensors(mode, keywords):
    def pad(tensor):
        return tp.pad(tensor, (5, 2), mode, **keywords)

    tensor = torch.tensor(noise((4, 5), "float32"))
    torch.compiler.reset()
    compiled = torch.compile(pad, fullgraph=True, dynamic=True, backend="eager")
    assert torch.equal(compiled(tensor), pad(tensor))
    assert pad(tensor.to("meta")).shape == (11, 12)


@every_mode
def test_keeps_channels_last(mode, keywords):
    tensor = torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last)
    result = tp.pad(tensor, 2, mode, axes=(2, 3), **keywords)
    assert result.is_contiguous(memory_format=torch.channels_last)


def test_says_what_the_library_cannot_do():
    with pytest.raises(tp.PadError, match="torch cannot compute mode 'median' on"):
        tp.pad(torch.ones(3, dtype=torch.complex64), 1, "median")
