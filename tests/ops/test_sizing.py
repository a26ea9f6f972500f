import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same
from support.strategies import MODES, counting, shapes, specs

ALIGNS = st.sampled_from(["start", "center", "end"])


@pytest.mark.parametrize(
    ("align", "padded", "cropped"),
    [
        ("start", [1, 2, 3, 4, 5, 0, 0, 0], [1, 2]),
        ("center", [0, 1, 2, 3, 4, 5, 0, 0], [2, 3]),
        ("end", [0, 0, 0, 1, 2, 3, 4, 5], [4, 5]),
    ],
)
def test_alignment(align, padded, cropped):
    assert tp.pad_to([1, 2, 3, 4, 5], 8, align=align).tolist() == padded
    assert tp.pad_to_multiple([1, 2, 3, 4, 5], 4, align=align).tolist() == padded
    assert tp.pad_to([1, 2, 3, 4, 5], (2,), align=align, crop=True).tolist() == cropped


@given(st.data(), shapes(min_size=1), st.sampled_from([*MODES, "mean"]))
def test_pad_to_is_numpys_pad_and_cropping_undoes_it(data, shape, mode):
    array = counting(shape)
    target = [data.draw(st.none() | st.integers(size, size + 9)) for size in shape]
    align = [data.draw(ALIGNS) for _ in shape]
    padded, widths = tp.pad_to(array, target, mode, align=align, return_widths=True)
    assert padded.shape == tuple(t or size for t, size in zip(target, shape, strict=True))
    assert_same(padded, np.pad(array, widths, mode) if shape else array)
    assert_same(tp.unpad(padded, widths), array)
    assert_same(tp.pad_to(padded, shape, align=align, crop=True), array)


@given(shapes(), st.integers(1, 5), ALIGNS)
def test_pad_to_multiple_adds_the_least(shape, multiple, align):
    padded, widths = tp.pad_to_multiple(counting(shape), multiple, align=align, return_widths=True)
    assert all(length % multiple == 0 for length in padded.shape)
    assert all(0 <= before + after < multiple for before, after in widths)
    assert_same(tp.unpad(padded, widths), counting(shape))


def test_entries_follow_the_order_of_axes():
    array = counting((3, 2, 3))
    expected = tp.pad(array, [(1, 0), (0, 0), (0, 2)], ["edge", "constant", "wrap"])
    for multiple, axes in [((5, 4), (-1, 0)), ({-1: 5, 0: 4}, None)]:
        padded, widths = tp.pad_to_multiple(
            array, multiple, ("wrap", "edge"), axes=axes, align=("start", "end"), return_widths=True
        )
        assert widths == ((1, 0), (0, 0), (0, 2))
        assert_same(padded, expected)
    assert tp.pad_to(array, {-1: 4}, align={2: "end"}, fill=9)[0, 0].tolist() == [9, 1, 2, 3]


def test_an_array_of_the_right_size_is_still_copied():
    array = counting((2, 4))
    assert not np.shares_memory(tp.pad_to(array, (2, 4)), array)
    assert not np.shares_memory(tp.pad_to_multiple(array, 2), array)


@given(st.data(), shapes())
def test_unpad_inverts_every_pad_as_a_view(data, shape):
    array, spec = counting(shape), data.draw(specs(shape, negative=False))
    padded = tp.pad(array, spec)
    for restored in tp.unpad(padded, spec), tp.unpad(padded, spec.widths, interior=spec.interior):
        assert_same(restored, array)
        assert isinstance(restored, np.ndarray)
        assert np.shares_memory(restored, padded) or not array.size


def test_unpad_takes_the_spellings_of_pad():
    array = counting((3, 4))
    assert_same(tp.unpad(array, 0), array)
    assert_same(tp.unpad(array, (1, 0), axes=-1), array[:, 1:])
    assert_same(tp.unpad(array, {0: 1}), array[1:2])


def test_every_kind_of_array(library):
    def to_multiple(x):
        return tp.pad_to_multiple(x, 4, "reflect", align="center", return_widths=True)

    plain = counting((3, 5))
    padded = library.run(lambda x: to_multiple(x)[0], plain)
    assert_same(padded, np.pad(plain, [(0, 1), (1, 2)], "reflect"))
    assert_same(library.run(lambda x: tp.unpad(*to_multiple(x)), plain), plain)
    cropped = library.run(lambda x: tp.pad_to(x, (4, 2), fill=7, crop=True), plain)
    assert_same(cropped, np.pad(plain[:, :2], [(0, 1), (0, 0)], constant_values=7))


def test_a_network_can_be_wrapped_under_torch_compile():
    torch = pytest.importorskip("torch")

    def wrapped(x):
        padded, widths = tp.pad_to_multiple(x, 4, "edge", axes=(-2, -1), return_widths=True)
        return tp.unpad(padded * padded.shape[-1], widths)

    compiled = torch.compile(wrapped, backend="eager", fullgraph=True)
    for width, padded_width in [(5, 8), (9, 12), (10, 12)]:
        x = torch.ones(2, 3, width, requires_grad=True)
        compiled(x).sum().backward()
        assert (x.grad == padded_width).all()


def test_same_padding():
    assert tp.same_padding(4, 3, 2) == (0, 1)
    assert tp.same_padding(5, 3, 2) == (1, 1)
    assert tp.same_padding(4, 3, 2, extra="before") == (1, 0)
    assert tp.same_padding(8, 1, 4) == (0, 0)
    assert tp.same_padding((4, 5), 3, 2) == ((0, 1), (1, 1))
    assert tp.same_padding(7, np.array([2, 3]), dilation=[3, 1]) == ((1, 2), (1, 1))
    assert tp.same_padding([4], 3) == ((1, 1),)


@settings(max_examples=20)
@given(
    st.lists(st.tuples(*(st.integers(1, most) for most in (9, 4, 4, 3))), min_size=1, max_size=2),
    st.sampled_from([("after", "SAME"), ("before", "SAME_LOWER")]),
)
def test_same_padding_gives_the_convolution_of_jax(axes, names):
    lax = pytest.importorskip("jax.lax")
    size, kernel, stride, dilation = zip(*axes, strict=True)
    image, weights = counting(size), counting(kernel)

    def convolve(array, padding):
        return lax.conv_general_dilated(
            array[None, None], weights[None, None], stride, padding, rhs_dilation=dilation
        )

    widths = tp.same_padding(size, kernel, stride, dilation, extra=names[0])
    assert_same(convolve(tp.pad(image, widths), "VALID"), convolve(image, names[1]))


GRID = counting((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tp.pad_to(GRID, (2, 2)), "axis 1 has length 3, more than the target's 2"),
        (lambda: tp.pad_to(GRID, (4,)), "shape has 1 entry for 2 axes"),
        (lambda: tp.pad_to(GRID, 4), "shape has 1 entry for 2 axes"),
        (lambda: tp.pad_to(GRID, (-1, 4), crop=True), "shape is -1 on axis 0"),
        (lambda: tp.pad_to(GRID, (2.0, 4)), "shape must hold integers"),
        (lambda: tp.pad_to(GRID, (2, 4), align="left"), "not 'left'"),
        (lambda: tp.pad_to_multiple(GRID, (2, 0)), "is 0 on axis 1"),
        (lambda: tp.pad_to_multiple(GRID, {0: 2}, axes=0), "not both"),
        (lambda: tp.unpad(GRID, (-1, 0)), "axis 0 must not be negative"),
        (lambda: tp.unpad(GRID, 2, axes=1), "more than the length 3 of axis 1"),
        (lambda: tp.unpad(GRID, 0, interior=1), "gives 2 elements between the borders of axis 0"),
        (lambda: tp.unpad(GRID, tp.PadSpec([(1, 1)])), "rank 1"),
        (lambda: tp.unpad(GRID, tp.PadSpec(0, rank=2), axes=0), "whole pad"),
        (lambda: tp.same_padding(4, 3, 0), "stride must be 1 or more"),
        (lambda: tp.same_padding((4, 4), (3, 3, 3)), "kernel has 3 entries for 2 axes"),
        (lambda: tp.same_padding(4, 3, extra="upper"), "'after'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tp.PadError, match=message):
        call()


def test_pad_to_on_some_axes():
    image = counting((2, 3, 5))
    padded, widths = tp.pad_to(
        image, (6, 4), ("wrap", "edge"), axes=(-1, 1), align=("end", "start"), return_widths=True
    )
    assert widths == ((0, 0), (0, 1), (1, 0))
    assert_same(padded, tp.pad(image, widths, ("edge", "edge", "wrap")))
    assert tp.pad_to(image, 8, axes=(1, 2)).shape == (2, 8, 8)
    out = np.empty((2, 3, 6), image.dtype)
    assert tp.pad_to(image, 6, axes=2, out=out) is out
    assert_same(out, tp.pad(image, {2: (0, 1)}))


@given(shapes(), st.integers(0, 6), ALIGNS)
def test_at_least_never_cuts(shape, least, align):
    array = counting(shape)
    options = {"align": align, "at_least": True, "return_widths": True}
    padded, widths = tp.pad_to(array, [least] * len(shape), **options)
    assert padded.shape == tuple(max(size, least) for size in shape)
    assert_same(tp.unpad(padded, widths), array)


@given(ALIGNS, ALIGNS)
def test_keep_says_what_survives_and_align_where_the_rest_sits(align, keep):
    array = counting((2, 7))
    cut = tp.pad_to(array, (None, 4), align=keep, crop=True)
    padded = tp.pad_to(array, (5, 4), align=align, keep=keep, crop=True)
    assert_same(padded, tp.pad_to(cut, (5, 4), align=align))


@pytest.mark.parametrize("scale", [4, 2.0, 0.5, 1 / 3, (1, 1, 2, 0.5)])
def test_unpad_after_a_change_of_scale(scale):
    _, widths = tp.pad_to(np.ones((1, 3, 12, 6)), 18, axes=(2, 3), return_widths=True)
    factors = np.broadcast_to(scale, 4)[2:]
    result = np.ones((1, 3, *np.rint(18 * factors).astype(int)))
    assert tp.unpad(result, widths, scale=scale).shape == (1, 3, *np.rint((12, 6) * factors))


@pytest.mark.parametrize("axes", [(-2, -1), (-1, -2), (2, 3), (0, 2, 3)])
def test_axes_picks_the_widths_that_still_apply(axes):
    scores = counting((2, 3, 5, 7))
    padded, widths = tp.pad_to_multiple(scores, 4, axes=(2, 3), align="end", return_widths=True)
    assert_same(tp.unpad(padded.sum(1), widths, axes=axes), scores.sum(1))
    assert_same(tp.unpad(padded, widths, axes=axes), scores)
    assert tp.unpad(padded, widths, axes=2).shape == (2, 3, 5, 8)


WIDTHS = ((0, 0), (0, 0), (0, 1), (0, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tp.pad_to(x, 9, axes=1, crop="false"), "crop must be True or False"),
        (lambda x: tp.pad_to(x, 9, axes=1, crop=True, at_least=True), "not both"),
        (lambda x: tp.pad_to(x, {1: 9}, axes=1), "not both"),
        (lambda x: tp.pad_to(x, 1, axes=1, keep="end"), "pass crop=True"),
        (lambda x: tp.pad_to(x, 1, axes=1, keep="left"), "keep says"),
        (lambda x: tp.unpad(x, WIDTHS, axes=(1, 2)), "count from the end"),
        (lambda x: tp.unpad(x, 1, scale=0.5), "whole widths, but one width is 1"),
        (lambda x: tp.unpad(x, 1, scale=0), "positive"),
        (lambda x: tp.unpad(x, 1, scale=np.nan), "positive"),
        (lambda x: tp.unpad(x, 1, scale="2"), "scale"),
        (lambda x: tp.unpad(x, 0, scale=2, interior=2), "interior"),
    ],
)
def test_bad_targets_and_scales(call, message):
    with pytest.raises(tp.PadError, match=message):
        call(np.ones((4, 4, 4)))
