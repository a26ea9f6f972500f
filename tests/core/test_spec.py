import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import counting, shapes, specs
from tensorpad import PadError, PadSpec

SHAPED_SPECS = shapes(max_size=4).flatmap(lambda shape: specs(shape).map(lambda s: (shape, s)))


@given(SHAPED_SPECS)
def test_pad_applies_a_spec(shaped):
    shape, spec = shaped
    x = counting(shape)
    wanted = reference_pad(x, spec.widths, spec.modes, 7, spec.interior, spec.crop_first)
    assert_same(tp.pad(x, spec.replace(fill=7)), wanted)


@given(SHAPED_SPECS)
def test_printing_and_pickling_keep_it(shaped):
    _, spec = shaped
    for copy in (eval(repr(spec)), pickle.loads(pickle.dumps(spec))):
        assert (copy, hash(copy)) == (spec, hash(spec))


def test_it_prints_only_what_matters():
    assert repr(PadSpec(1, "edge", axes=1, rank=2)) == "PadSpec(((0, 0), (1, 1)), 'edge')"


def test_it_is_immutable():
    widths, fill = [[1, 1], [0, 0]], np.array([1, 2])
    spec = PadSpec(widths, fill=fill)
    widths[0][0] = fill[0] = 9
    assert spec == PadSpec([(1, 1), (0, 0)], fill=(1, 2))
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.fill = 3


def test_equality_follows_the_result():
    pad = lambda *mode, **keywords: PadSpec([(1, 0)], *mode, **keywords)  # noqa: E731
    assert len({pad(fill=np.nan), pad(fill=float("nan"))}) == 1
    assert len({pad("edge"), pad("edge", fill=3), pad("edge", crop_first=True)}) == 1
    assert len({pad(fill=0.0), pad(fill=-0.0), pad("edge"), pad(interior=1)}) == 4


def test_it_fits_one_rank():
    with pytest.raises(PadError, match="rank="):
        PadSpec((1, 2))
    with pytest.raises(PadError, match="for rank 2"):
        tp.pad(counting((3,)), PadSpec(1, rank=2))
