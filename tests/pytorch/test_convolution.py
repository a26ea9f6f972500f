"""The values and gradients of a converted convolution, by each of its routes."""

import copy

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.strategies import MODES

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402

from support.convolutions import assert_same_step, route, step  # noqa: E402, F401
from tensorpad.nn import Pad, convert  # noqa: E402

CONVS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}


@pytest.mark.usefixtures("route")
@settings(max_examples=300)
@given(st.data(), st.integers(1, 3), st.sampled_from([1, 2, 4]), st.booleans(), st.booleans())
def test_any_convolution_equals_one_after_a_pad(data, count, groups, bias, channels_last):
    def each(strategy):
        return data.draw(st.tuples(*[strategy] * count))

    sizes, kernel, widths = (each(st.integers(*ends)) for ends in [(1, 9), (1, 4), (0, 4)])
    stride, dilation = each(st.integers(1, 3)), each(st.integers(1, 3))
    modes = each(st.sampled_from(MODES))
    for size, taps, width, gap in zip(sizes, kernel, widths, dilation, strict=True):
        assume(size + 2 * width > (taps - 1) * gap)
    torch.manual_seed(0)
    bare = CONVS[count](4, 8, kernel, stride, 0, dilation, groups, bias, dtype=torch.float64)
    ours = copy.deepcopy(bare)
    ours.padding = widths
    theirs = nn.Sequential(Pad([(w, w) for w in widths], modes, axes=range(2, 2 + count)), bare)
    x = torch.randn(2, 4, *sizes, dtype=torch.float64)
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x
    assert_same_step(convert(ours, modes), theirs, x, atol=1e-11, rtol=0)


@pytest.mark.parametrize("groups", [1, 16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_a_layer_of_real_size(mode, layout, groups):
    theirs = nn.Conv2d(16, 16, 5, 2, 2, groups=groups, padding_mode=mode).to(memory_format=layout)
    ours, x = convert(copy.deepcopy(theirs)), torch.randn(8, 16, 97, 128).to(memory_format=layout)
    assert_same_step(ours, theirs, x, atol=1e-2)
    assert all(one.is_contiguous(memory_format=layout) for one in step(ours, x)[:2])


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("frozen", [(), ("weight",), ("bias",), ("weight", "bias")])
def test_gradients_of_any_order_and_of_any_part(frozen):
    conv = nn.Conv2d(2, 2, 3, padding=(1, 2), padding_mode="reflect")
    model = convert(nn.Sequential(nn.CircularPad2d((1, -1, 0, 1)), conv).double())
    names, values = zip(*model.named_parameters(), strict=True)
    for name in frozen:
        getattr(conv, name).requires_grad_(False)

    def function(x, *values):
        return torch.func.functional_call(model, dict(zip(names, values, strict=True)), x)

    x = torch.randn(1, 2, 3, 4, dtype=torch.float64, requires_grad=frozen != ("weight",))
    assert torch.autograd.gradcheck(function, (x, *values), check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, (x, *values))


@pytest.mark.parametrize("dtype", [torch.complex64, torch.bfloat16])
def test_other_dtypes_give_the_same_bits(dtype):
    theirs = nn.Conv1d(2, 2, 3, padding=1, padding_mode="circular", dtype=dtype)
    x = torch.randn(2, 2, 8, dtype=dtype)
    assert torch.equal(convert(copy.deepcopy(theirs))(x), theirs(x))


@pytest.mark.usefixtures("route")
def test_bad_inputs_are_refused():
    conv = convert(nn.Conv2d(2, 2, 5, padding=1), "wrap")
    for shape in [(1, 3, 8, 8), (1, 2, 2, 2), (1, 1, 2, 8, 8), (8, 8)]:
        with pytest.raises(RuntimeError):
            conv(torch.ones(shape))
    with pytest.raises(tp.PadError, match="empty"):
        convert(nn.Conv1d(1, 1, 1, padding=1), "wrap")(torch.ones(1, 1, 0))
