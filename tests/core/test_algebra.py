import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting, shapes, specs
from tensorpad import PadError, PadSpec


def apply(array, spec):
    spec.axis_maps(array.shape)
    return reference_pad(array, spec.widths, spec.modes, spec.fill, spec.interior, spec.crop_first)


@given(st.data(), shapes(max_size=4))
def test_permute_commutes_with_transpose(data, shape):
    spec, array = data.draw(specs(shape, max_width=3)), counting(shape)
    order = data.draw(st.permutations(range(len(shape))))
    source = "wxyz"[: len(shape)]
    target = "".join(source[axis] for axis in order)
    moved = spec.permute(source, target)
    assert_same(apply(array.transpose(order), moved), apply(array, spec).transpose(order))
    assert moved.permute(target, source) == spec


def test_a_fill_per_channel_follows_its_axis():
    image = counting((2, 4, 3), "int64")
    spec = PadSpec([(1, 0), (0, 2), (0, 0)], fill=(10, 2**53 + 1, 30))
    planar = spec.permute("HWC", "CHW")
    expected = tp.pad(image, spec).transpose(2, 0, 1)
    assert_same(tp.pad(image.transpose(2, 0, 1), planar), expected)
    assert planar.permute("CHW", "HWC") == spec
    batched = planar.lift(4, axes=(0, 2, 3))
    assert_same(tp.pad(image.transpose(2, 0, 1)[:, None], batched), expected[:, None])


def test_a_record_fill_is_not_mistaken_for_a_fill_per_channel():
    assert PadSpec([(1, 1), (2, 2)], fill=(1, 2.5)).permute("HW", "WH").fill == (1, 2.5)


def test_lift():
    spec = PadSpec([(1, 2), (3, 4)], "reflect")
    assert spec.lift(4) == PadSpec([(0, 0), (0, 0), (1, 2), (3, 4)], "reflect")
    assert spec.lift(3, axes=(-1, 0)) == PadSpec([(3, 4), (0, 0), (1, 2)], "reflect")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda spec: spec.lift(1), "lower rank"),
        (lambda spec: spec.lift(4, axes=[1]), "1 entries"),
        (lambda spec: spec.lift(4, axes=[1, 1]), "twice"),
        (lambda spec: spec.permute("NHW", "NWH"), "names 3 axes"),
        (lambda spec: spec.permute("HW", "HC"), "same letters"),
        (lambda spec: spec.merge(spec.lift(3)), "rank 2, not 3"),
        (lambda spec: spec.merge(spec, (4,)), "rank 2, not 1"),
        (lambda spec: spec.merge((1, 1)), "not with tuple"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(PadError, match=message):
        call(PadSpec([(1, 2), (3, 4)]))


def one_axis_pads():
    pairs = itertools.product((-2, 0, 1), (-1, 0, 3))
    for pair, mode in itertools.product(pairs, MODES):
        yield PadSpec([pair], mode)
        if mode == "constant":
            yield PadSpec([pair], interior=1)
        elif pair[0] * pair[1] < 0:
            yield PadSpec([pair], mode, crop_first=True)


def test_every_merge_on_one_axis_is_exact():
    merges = 0
    for first, second in itertools.product(one_axis_pads(), repeat=2):
        general = first.merge(second)
        for size in (0, 1, 2, 3, 5):
            array = counting((size,))
            try:
                expected = apply(apply(array, first), second)
            except PadError:
                continue
            particular = first.merge(second, (size,))
            assert particular is not None or general is None
            for merged in {general, particular} - {None}:
                assert_same(apply(array, merged), expected)
                merges += 1
    assert merges > 5000


@given(st.data(), shapes(max_rank=3, max_size=4), st.sampled_from([None, 0, 7]))
def test_merge_is_exact(data, shape, fill):
    array = counting(shape)
    first = data.draw(specs(shape, (*MODES, "empty"), max_width=3)).replace(fill=7)
    middle = apply(array, first)
    second = data.draw(specs(middle.shape, max_width=3)).replace(fill=fill)
    for merged in {first.merge(second), first.merge(second, shape)} - {None}:
        assert_same(apply(array, merged), apply(middle, second))


def pad_1d(before, after, mode="constant", **options):
    return PadSpec([(before, after)], mode, **options)


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        (pad_1d(1, 2, fill=5), pad_1d(3, 4, fill=5.0), pad_1d(4, 6, fill=5)),
        (pad_1d(1, 2, fill=5), pad_1d(3, 4), None),
        (pad_1d(1, 2, fill=-0.0), pad_1d(3, 4), None),
        (pad_1d(1, 2, "edge"), pad_1d(3, 4, "edge"), pad_1d(4, 6, "edge")),
        (pad_1d(1, 1, "reflect"), pad_1d(1, 1, "reflect"), None),
        (pad_1d(3, 3, "reflect"), pad_1d(-1, -4), pad_1d(2, -1, "reflect")),
        (pad_1d(-1, 0), pad_1d(1, 0), None),
        (pad_1d(-2, 0), pad_1d(0, 2, "wrap"), pad_1d(-2, 2, "wrap", crop_first=True)),
        (pad_1d(0, 0, interior=1), pad_1d(1, 0, interior=2), pad_1d(1, 0, interior=5)),
    ],
)
def test_known_merges(first, second, merged):
    assert first.merge(second) == merged


def test_a_known_length_merges_more():
    first, second = pad_1d(2, 0, "reflect"), pad_1d(0, 2, "reflect")
    assert first.merge(second) is None
    assert first.merge(second, (5,)) == pad_1d(2, 2, "reflect")


def test_different_axes_merge_into_mixed_modes():
    rows, columns = PadSpec([(1, 1), (0, 0)], "wrap"), PadSpec([(0, 0), (2, 0)], fill=np.int8(3))
    assert rows.merge(columns) == PadSpec([(1, 1), (2, 0)], ["wrap", "constant"], fill=3)


def test_a_fill_per_channel_does_not_merge_with_a_pad_of_the_channels():
    rows = PadSpec([(1, 1), (0, 0)], fill=(1, 2, 3))
    assert rows.merge(PadSpec([(0, 0), (1, 0)], "edge")) is None
    assert rows.merge(rows) == rows.replace(widths=[(2, 2), (0, 0)])


def test_merge_takes_a_name_for_an_unknown_length():
    spec = PadSpec([(1, 2)], "wrap")
    assert spec.merge(spec, ("W",)) is None
    assert spec.merge(spec, (3,)) == PadSpec([(2, 4)], "wrap")


@pytest.mark.parametrize("layouts", [(None, "WH"), ("HW", None), ("HW", [0, "H"]), ("HH", "HH")])
def test_permute_refuses_what_is_no_layout(layouts):
    with pytest.raises(PadError, match="layouts"):
        PadSpec(1, rank=2).permute(*layouts)
