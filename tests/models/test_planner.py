"""The planner's steps, run by NumPy, against the reference pad."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import tensorpad as tp
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.models import steps as kinds
from tensorpad.models.rewrites.planner import Planner
from tensorpad.models.rewrites.program import NoRewriteError

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
NOTHING = Limits({})


def execute(steps, data, fill=0):
    values = [data]
    for step in steps:
        x = values[getattr(step, "source", 0)]
        match step:
            case kinds.NativePad():
                y = tp.pad(x, step.spec)
            case kinds.Slice():
                index = {axis: slice(start, stop) for axis, start, stop in step.bounds}
                y = x[tuple(index.get(axis, slice(None)) for axis in range(x.ndim))]
            case kinds.Gather():
                y = np.take(x, step.indices, step.axis)
            case kinds.Concat():
                y = np.concatenate([values[source] for source in step.sources], step.axis)
            case kinds.Fill():
                shape = list(x.shape)
                shape[step.axis] = step.shape[step.axis]
                y = np.full(shape, fill)
            case kinds.Reshape():
                y = x.reshape([-1 if size is None else size for size in step.shape])
            case kinds.Unsqueeze():
                y = x[(None,) * step.count]
            case kinds.Squeeze():
                y = x.squeeze(tuple(range(step.count)))
        assert all(a in (None, b) for a, b in zip(step.shape, y.shape, strict=True))
        values.append(y)
    return values[-1]


def plan(spec, shape, limits, max_rank=None, gather=False):
    def takes_pad(spec, shape):
        return not any(problem.certain for problem in limits.problems(spec, shape))

    def takes_step(step):
        moves = isinstance(step, (kinds.Slice, kinds.Concat))
        if isinstance(step, kinds.Gather):
            return gather
        return not (moves and max_rank and len(step.shape) > max_rank)

    return Planner(takes_pad, takes_step).plan(spec, shape)


mode_limits = st.builds(
    ModeLimits,
    ranks=st.sampled_from([None, range(4, 5), range(1, 5)]),
    axes=st.sampled_from([None, (-2, -1)]),
    overhang=st.sampled_from([None, -1, 0]),
    negative=st.booleans(),
)
any_limits = st.builds(
    Limits, st.dictionaries(st.sampled_from(MODES), mode_limits), nonzero_fill=st.booleans()
)
any_widths = st.just((0, 0)) | st.tuples(st.integers(-4, 7), st.integers(-4, 7))
any_axes = st.lists(st.tuples(st.integers(1, 4), any_widths, st.booleans()), min_size=1, max_size=5)


@settings(max_examples=15 * settings().max_examples)
@given(any_axes, st.sampled_from(MODES), st.sampled_from([0, -5]), st.booleans(), any_limits)
@example([(1, (1, -2), False)], "edge", 0, True, NOTHING)  # crops more than the axis has
def test_steps_equal_the_pad_and_fit_the_limits(axes, mode, fill, crop_first, limits):
    shape, widths, hidden = zip(*axes, strict=True)
    spec = tp.PadSpec(widths, mode, fill=fill, crop_first=crop_first)
    data = np.arange(1, np.prod(shape) + 1).reshape(shape)
    try:
        expected = tp.pad(data, spec)
    except tp.PadError:
        assume(False)
    known = list(shape)
    for axis, (before, after) in enumerate(widths):
        room = shape[axis] + min(before, after, 0) - (mode == "reflect")
        overwide = mode in ("reflect", "symmetric") and max(before, after) > room
        overcropped = crop_first and room < 0  # right only at the one size with an empty result
        if hidden[axis] and not overwide and not overcropped:
            known[axis] = None

    steps = plan(spec, tuple(known), limits)

    np.testing.assert_array_equal(execute(steps, data, fill), expected, strict=True)
    shapes = [tuple(known), *(step.shape for step in steps)]
    for step in steps:
        if isinstance(step, kinds.NativePad):
            assert not any(p.certain for p in limits.problems(step.spec, shapes[step.source]))


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("widths", [(5, 3), (0, 4), (2, 0), (1, 1)])
def test_wrap_of_an_unknown_length_holds_for_short_axes_too(size, widths):
    steps = plan(tp.PadSpec([widths], "wrap"), (None,), NOTHING)
    data = np.arange(size)
    np.testing.assert_array_equal(execute(steps, data), np.pad(data, widths, "wrap"))


@given(
    st.integers(1, 40) | st.just(2000),
    st.tuples(st.integers(0, 40), st.integers(0, 40)),
    st.sampled_from(MODES[1:]),
    st.booleans(),
)
def test_a_gather_takes_the_place_of_many_slices(size, widths, mode, hidden):
    hidden = hidden and size > max(widths) and mode != "wrap"
    steps = plan(tp.PadSpec([widths], mode), (None if hidden else size,), NOTHING, gather=True)
    data = np.arange(size)
    np.testing.assert_array_equal(execute(steps, data), np.pad(data, widths, mode))
    assert len(steps) <= 17
    gathers = [step for step in steps if isinstance(step, kinds.Gather)]
    assert all(min(step.indices) >= 0 and len(step.indices) < 200 for step in gathers)


ANY, RANK_4 = ModeLimits(), ModeLimits(ranks=range(4, 5))
IMAGE, VOLUME = (1, 3, 8, 8), (2, 3, 4, 8, 8)


@pytest.mark.parametrize(
    ("shape", "widths", "mode", "modes", "expected"),
    [
        (IMAGE, {2: 2, 3: 2}, "wrap", {}, "4 Slice, 2 Concat"),
        (IMAGE, {3: 100}, "edge", {}, "2 Slice, 1 Concat"),
        (IMAGE, {2: 1, 3: 1}, "edge", {"symmetric": ANY}, "1 Pad"),
        (IMAGE, {2: -1, 3: (-2, 0)}, "reflect", {}, "1 Slice"),
        (IMAGE, {2: (-1, 2), 3: 2}, "reflect", {"reflect": ANY}, "1 Slice, 1 Pad"),
        (IMAGE, {1: 1, 2: 3, 3: 3}, "reflect", {"reflect": ModeLimits(axes=(-2, -1))}, None),
        (IMAGE, {3: 20}, "reflect", {"reflect": ModeLimits(overhang=-1)}, "2 Pad"),
        (IMAGE, {2: 1, 3: 1}, "constant", {}, "2 Concat"),
        (VOLUME, {2: 2, 3: 2, 4: 2}, "reflect", {"reflect": RANK_4}, "2 Reshape, 1 Pad"),
    ],
)
def test_fewest_nodes(shape, widths, mode, modes, expected):
    spec = tp.PadSpec(widths, mode, rank=len(shape), crop_first=True)
    found = kinds.describe(plan(spec, shape, Limits(modes)))
    assert found == (expected or "1 Slice, 1 Concat, 1 Pad")


def test_slices_move_to_rank_four_where_the_target_has_no_higher_ones():
    spec, data = tp.PadSpec({4: 1}, "wrap", rank=5), np.arange(1536).reshape(VOLUME)
    steps = plan(spec, VOLUME, NOTHING, max_rank=4)
    assert kinds.describe(steps) == "2 Reshape, 2 Slice, 1 Concat"
    np.testing.assert_array_equal(execute(steps, data), tp.pad(data, spec))


@pytest.mark.parametrize(
    ("size", "width", "mode", "reason"),
    [
        (9000, 5000, "reflect", "the limit is 4096"),
        (4, 1 << 60, "wrap", "16384 pieces"),
        (None, 1 << 60, "edge", "16384 pieces"),
        (4, 1 << 40, "constant", "fill elements"),
    ],
)
def test_limits_of_one_rewrite(size, width, mode, reason):
    with pytest.raises(NoRewriteError, match=reason):
        plan(tp.PadSpec([(width, 0)], mode), (size,), NOTHING)
