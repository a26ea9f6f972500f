"""Gradients of every order, in both directions, and under torch.func."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, shapes, specs

torch = pytest.importorskip("torch")

from torch import func  # noqa: E402
from torch.autograd import forward_ad, gradcheck, gradgradcheck  # noqa: E402

from support.torch_routes import pad_with_operators  # noqa: E402
from tensorpad.backends.torch.memory import dense_of  # noqa: E402
from tensorpad.backends.torch.operators import OPERATORS  # noqa: E402
from tensorpad.nn import Pad  # noqa: E402

WIDTHS = ((1, 2), (5, -1))
ALL_WAYS = {
    "check_forward_ad": True,
    "check_batched_grad": True,
    "check_batched_forward_grad": True,
}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def noise(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def gradient(shape, spec, upstream, order=None):
    order = order or list(range(len(shape)))
    x = torch.empty_permuted(shape, order, dtype=upstream.dtype, requires_grad=True)
    (result,) = torch.autograd.grad(tp.pad(x, spec), x, upstream)
    assert result.permute(order).is_contiguous() or min(shape) <= 1
    return result


def reference_gradient(shape, spec, upstream):
    """Pad the element numbers, and add up what lands on each."""
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1
    sources = reference_pad(numbers, spec.widths, spec.modes, 0, spec.interior, spec.crop_first)
    sums = np.bincount(sources.ravel(), upstream.double().numpy().ravel(), numbers.size + 1)
    return torch.tensor(sums[1:].reshape(shape)).to(upstream.dtype)


@given(st.data(), st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]))
def test_the_gradient_is_the_transposed_map(data, dtype):
    shape = data.draw(shapes())
    spec = data.draw(specs(shape))
    order, upstream_order = (data.draw(st.permutations(range(len(shape)))) for _ in range(2))
    upstream = torch.empty_permuted(spec.output_shape(shape), upstream_order, dtype=dtype)
    upstream.random_(-99, 100)  # whole numbers add up exactly in float32, but not in half types
    expected = reference_gradient(shape, spec, upstream)
    assert torch.equal(gradient(shape, spec, upstream, order), expected)
    assert torch.equal(OPERATORS.gradient(upstream, spec.geometry, dense_of(expected)), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "widths"),
    [
        ((200_003,), ((70_000, -9),)),
        ((2, 70_001), ((3, 1), (-2, 80_000))),
        ((37, 61, 67), ((0, 0), (9, 2), (1, 70))),
        ((3, 211, 173, 3), ((0, 0), (2, 2), (-3, 5), (0, 0))),
    ],
)
def test_large_gradients_are_right_and_have_the_same_bits_on_any_threads(mode, shape, widths):
    spec = tp.PadSpec(widths, mode, interior=int(mode == "constant" and len(shape) < 3))
    whole = torch.randint(-9, 10, spec.output_shape(shape)).half()
    assert torch.equal(gradient(shape, spec, whole), reference_gradient(shape, spec, whole))

    upstream, threads = torch.randn(whole.shape), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = gradient(shape, spec, upstream)
    finally:
        torch.set_num_threads(threads)
    assert_same(gradient(shape, spec, upstream), alone)
    torch.testing.assert_close(
        alone, reference_gradient(shape, spec, upstream), atol=0.02, rtol=1e-4
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_half_value_adds_as_in_float32(dtype):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    for other in (values, values.roll(1), values.roll(2**15 + 3), values[torch.randperm(2**16)]):
        sums = gradient(
            (2**16, 1), tp.PadSpec(((0, 0), (0, 1)), "edge"), torch.stack([values, other], 1)
        )
        expected = (values.float() + other.float()).to(dtype)
        torch.testing.assert_close(sums[:, 0], expected, atol=0, rtol=0, equal_nan=True)


def test_the_gradient_of_a_sum():
    x = torch.zeros(3, requires_grad=True)
    tp.pad(x, 2, "reflect").sum().backward()
    assert x.grad.tolist() == [2, 3, 2]


def test_a_float8_gradient():
    upstream = torch.ones(7).to(torch.float8_e4m3fn)
    assert gradient((3,), tp.PadSpec([(2, 2)], "reflect"), upstream).float().tolist() == [2, 3, 2]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(
    "keywords",
    [
        *({"mode": mode} for mode in MODES),
        {"mode": "empty"},
        {"mode": ("wrap", "constant"), "fill": 3},
        {"mode": "wrap", "crop_first": True},
        {"interior": (1, 2)},
        {"constant_values": ((1, 2), (3, 4))},
    ],
    ids=str,
)
def test_gradcheck(keywords, dtype):
    def pad(x):
        return tp.pad(x, WIDTHS, **keywords)

    x = noise(2, 3, dtype=dtype)
    assert gradcheck(pad, x, **ALL_WAYS)
    assert gradgradcheck(pad, x, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True)


@pytest.mark.parametrize(
    "keywords",
    [
        *({"mode": mode} for mode in ("linear_ramp", "maximum", "minimum", "mean", "median")),
        {"mode": "reflect", "reflect_type": "odd"},
        {"mode": "symmetric", "reflect_type": "odd"},
    ],
    ids=str,
)
def test_gradcheck_in_the_modes_that_compute(keywords):
    def pad(x):
        return tp.pad(x, ((1, 2), (4, 1)), **keywords)

    x = noise(2, 3)
    assert gradcheck(pad, x, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(pad, x, fast_mode=True)


@pytest.mark.parametrize("fill_shape", [(), (2, 1, 1)])
@pytest.mark.parametrize(
    "modes", [("constant", "reflect"), ("edge", "constant"), ("constant", "empty")]
)
def test_gradcheck_of_a_fill(fill_shape, modes):
    def pad(x, fill):
        return tp.pad(x, WIDTHS, modes, axes=(1, 2), fill=fill)

    inputs = noise(2, 2, 3), noise(*fill_shape)
    assert gradcheck(pad, inputs, **ALL_WAYS)
    assert gradgradcheck(pad, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_fills_of_other_dtypes_and_forms_get_their_gradient():
    low, high = noise(), noise(dtype=torch.float32)
    tp.pad(torch.ones(2, 2).half(), (1, 2), axes=0, fill=[low, high]).sum().backward()
    assert (low.grad.item(), high.grad.item()) == (3, 3)
    tp.pad(torch.ones(2), (1, 2), constant_values=(low, high)).sum().backward()
    assert (low.grad.item(), high.grad.item()) == (4, 5)


def test_a_result_can_be_changed_in_place_and_arguments_after_the_call():
    x, widths = torch.ones(3, requires_grad=True), [1, 0]
    result = tp.pad(x, widths, ("edge",)), tp.pad(x, widths, fill=np.array(1))
    widths.reverse()
    (result[0].mul_(2) + result[1].relu_()).sum().backward()
    assert x.grad.tolist() == [5, 3, 3]


@pytest.mark.parametrize("mode", MODES)
def test_tangents_are_padded_without_the_fill(mode):
    def pad(x):
        return tp.pad(x, WIDTHS, mode, fill=5)

    x, tangent = torch.randn(2, 2, 3)
    expected = reference_pad(tangent, WIDTHS, mode)
    assert_same(func.jvp(pad, (x,), (tangent,))[1], expected)
    with forward_ad.dual_level():
        assert_same(forward_ad.unpack_dual(pad(forward_ad.make_dual(x, tangent))).tangent, expected)


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_transforms_nest(outer, inner):
    spec = tp.PadSpec(((0, 0), (3, 1), (1, 1)), ("constant", "symmetric", "constant"))

    def loss(pad):
        return lambda x: (pad(x.sin(), x[:, :1, :1].cos()) ** 3).sum()

    x = noise(2, 2, 2).detach()
    ours = loss(lambda x, fill: tp.pad(x, spec.widths, spec.modes, fill=fill))
    theirs = loss(lambda x, fill: pad_with_operators(x, spec, fill))
    torch.testing.assert_close(outer(inner(ours))(x), outer(inner(theirs))(x))


def test_third_derivatives():
    x = torch.tensor([1.0, 2, 3])
    third = func.jacfwd(func.jacfwd(func.grad(lambda x: (tp.pad(x**2, 2, "reflect") ** 2).sum())))(
        x
    )
    assert [third[i, i, i].item() for i in range(3)] == [2 * 24, 3 * 48, 2 * 72]


@pytest.mark.parametrize("in_dims", [(0, None), (2, 0), (None, 0), (1, 1)])
def test_vmap_equals_a_loop(in_dims):
    def pad(x, fill):
        return tp.pad(x, WIDTHS, ("reflect", "constant"), axes=(0, 1), fill=fill)

    batches = torch.randn(4, 2, 3, 5), torch.randn(4, 5)
    arguments = [
        b[0] if d is None else b.movedim(0, d) for b, d in zip(batches, in_dims, strict=True)
    ]
    expected = [
        pad(*(b[0 if d is None else at] for b, d in zip(batches, in_dims, strict=True)))
        for at in range(4)
    ]
    assert_same(func.vmap(pad, in_dims)(*arguments), torch.stack(expected))


@pytest.mark.parametrize(
    "keywords", [{"fill": 2}, {"fill": (1, 2, 3)}, {"constant_values": (1, 2)}]
)
def test_vmap_with_fills_that_are_not_tensors(keywords):
    x = torch.randn(4, 2, 3)
    batched = func.vmap(lambda item: tp.pad(item, 1, axes=0, **keywords))(x)
    assert_same(batched, tp.pad(x, 1, axes=1, **keywords))


def test_functionalize():
    x = torch.randn(2, 3)
    padded = func.functionalize(lambda x: tp.pad(x.clone().add_(1), WIDTHS, "wrap"))(x)
    assert_same(padded, reference_pad(x + 1, WIDTHS, "wrap"))


@pytest.mark.parametrize(
    ("mode", "theirs"),
    [("constant", "constant"), ("reflect", "reflect"), ("edge", "replicate"), ("wrap", "circular")],
)
def test_a_network_trains_to_the_same_weights(mode, theirs):
    def train(pad):
        torch.manual_seed(0)
        layers = torch.nn.Sequential(torch.nn.Conv2d(2, 4, 3), torch.nn.Conv2d(4, 1, 3))
        images, targets = torch.randn(8, 2, 6, 6), torch.randn(8, 1, 8, 8)
        optimizer = torch.optim.SGD(layers.parameters(), 0.1, momentum=0.9)
        for _ in range(10):
            optimizer.zero_grad()
            hidden = layers[0](pad(images)).tanh()
            (layers[1](pad(hidden)) - targets).square().mean().backward()
            optimizer.step()
        return layers.state_dict()

    expected = train(lambda x: torch.nn.functional.pad(x, (1, 2, 1, 2), theirs))
    torch.testing.assert_close(train(Pad((1, 2), mode, axes=(2, 3))), expected)
