"""tensorpad.nn.Pad."""

import copy
import pickle

import numpy as np
import pytest

import tensorpad as tp

torch = pytest.importorskip("torch")

from tensorpad.nn import Pad  # noqa: E402


def test_it_takes_what_the_function_takes():
    x = torch.tensor([1.0, 2, 4])
    assert Pad(1, "reflect", reflect_type="odd")(x).tolist() == [0, 1, 2, 4, 6]
    assert Pad(tp.PadSpec([(1, -1)], fill=9))(x).tolist() == [9, 1, 2]
    assert Pad(np.array([0, 1]), interior=1)(x).tolist() == [1, 0, 2, 0, 4, 0]


def test_a_parameter_is_learned_and_a_tensor_is_a_buffer():
    learned = Pad((1, 2), fill=torch.nn.Parameter(torch.zeros(())))
    learned(torch.ones(4)).sum().backward()
    assert [parameter.grad.item() for parameter in learned.parameters()] == [3]

    fixed = Pad(1, fill=torch.tensor(0.5)).double()
    assert (list(fixed.parameters()), fixed.fill.dtype) == ([], torch.float64)
    assert list(fixed.state_dict()) == ["fill"]
    assert not Pad(1, fill=0.5).state_dict()


def test_it_survives_copying_and_pickling():
    layer = Pad({-1: (0, 1)}, fill=torch.tensor(5))
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin(torch.tensor([1])).tolist() == [1, 5]


def test_it_prints_as_it_was_made():
    assert repr(Pad(1, "edge", axes=(2, 3))) == "Pad(1, 'edge', axes=(2, 3))"
    assert repr(Pad((1, 2), fill=torch.ones(3, 1))) == "Pad((1, 2), fill=<Tensor of shape (3, 1)>)"


def test_mistakes_show_before_the_first_call():
    with pytest.raises(tp.PadError, match="did you mean 'wrap'"):
        Pad(1, ("edge", "circular"))
    with pytest.raises(tp.PadError, match="out="):
        Pad(1, out=torch.ones(3))
    with pytest.raises(tp.PadError, match="would not be learned"):
        Pad(1, constant_values=(0, torch.nn.Parameter(torch.ones(()))))


def test_arguments_may_be_arrays():
    layer = Pad(np.array([1, 0]), axes=np.array([0, 1]), interior=np.array([0, 1]))
    assert repr(layer) == "Pad([1, 0], axes=[0, 1], interior=[0, 1])"
    compiled = torch.compile(layer, backend="eager", fullgraph=True)
    assert compiled(torch.tensor([[1, 2]])).tolist() == [[0, 0, 0, 0], [0, 1, 0, 2]]


def test_a_symbolic_trace_keeps_it_as_one_call():
    traced = torch.fx.symbolic_trace(torch.nn.Sequential(Pad(1, "symmetric")))
    assert traced(torch.tensor([1, 2])).tolist() == [1, 1, 2, 2]


def test_it_shares_nothing_with_its_arguments():
    widths, modes, axes, fill, ends = [[1, 0]], ["constant"], [0], np.array([7.0]), [1, 2]
    layers = Pad(widths, modes, axes=axes, fill=fill), Pad({0: widths[0]}, constant_values=ends)
    widths[0][0], modes[0], axes[0], fill[0], ends[0] = 5, "edge", 1, 8, 9
    assert [layer(torch.zeros(1)).tolist() for layer in layers] == [[7, 0], [1, 0]]
    with pytest.raises(tp.PadError, match="did you mean 'fill'"):
        Pad(1, value=3)
