"""How a launch is cut into parts, against the index map. This needs no Triton."""

import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.strategies import MODES, specs

pytest.importorskip("torch")

from tensorpad.backends.torch.gpu_axes import target_axes
from tensorpad.backends.torch.gpu_plan import Planner, divisor
from tensorpad.core.memory import Dense
from tensorpad.core.runs import AxisMap


@st.composite
def maps(draw):
    """A map that has outputs, and the length of its input."""
    size = draw(st.integers(1, 12))
    geometry = draw(
        specs((size,), max_width=30).filter(lambda s: s.geometry.output_shape((size,))[0])
    ).geometry
    return geometry.axis_map(0, size), size


def sources(axis_map):
    return [
        None if run.start is None else run.start + run.step * step
        for run in axis_map.runs()
        for step in range(run.length)
    ]


def only_axis(axis_map, length, is_gradient):
    (axis,), _ = target_axes({0: axis_map}, Dense((length,), (0,)), (1,), None, 1, is_gradient)
    return axis


def copies(span):
    """Return each index of a plain span in the target, with that in the source."""
    to, at, _ = span.strides
    return [(span.target_start + i * to, span.source_start + i * at) for i in range(span.length)]


@given(maps())
def test_a_pads_plain_range_is_a_copy(case):
    axis_map, _ = case
    reads = sources(axis_map)
    assert all(reads[to] == at for to, at in copies(only_axis(axis_map, len(reads), False).plain))


@given(maps())
def test_a_gradient_has_one_term_in_its_plain_range_and_loops_enough_elsewhere(case):
    axis_map, size = case
    reads, axis = sources(axis_map), only_axis(axis_map, size, True)
    terms = Counter(index for index in reads if index is not None)
    assert all(reads[at] == to and terms[to] == 1 for to, at in copies(axis.plain))
    assert max(terms.values(), default=0) <= axis.whole.terms


def plan_of(rows, length, stride):
    target = Dense((rows, length + 2), (0, 1))
    axes, largest = target_axes(
        {1: AxisMap(length, 1, 1, "edge")}, target, (stride, 1), None, 1, False
    )
    return Planner(axes, (1, 1), True, largest).pad(False)


@pytest.mark.parametrize(("rows", "is_wide"), [(2**16 - 32, False), (2**16, True)])
def test_indices_widen_only_near_two_to_the_31(rows, is_wide):
    assert plan_of(rows, 2**15 - 2, 2**15 - 2).variant[2] is is_wide
    assert plan_of(2, 5, 2**31).variant[2]  # a far-flung view


@given(st.integers(1, 2**20), st.integers(1, 2**20))
def test_the_grid_is_within_cudas_limits_and_has_few_idle_programs(rows, length):
    (width, rounds, _), numbers, _ = plan_of(rows, length, length)
    assert width < 2**31
    assert rounds < 2**16
    assert width * rounds <= math.ceil(1.05 * sum(part[0][2] for part in numbers))


@given(st.data(), st.sampled_from([32, 64]))
def test_division_by_multiplication_is_exact(data, bits):
    most = 2 ** (bits - 1) - 1
    value, magic, shift = divisor(data.draw(st.integers(1, most)), bits)
    assert -most - 1 <= magic < 0
    for n in (data.draw(st.integers(0, most)), most, most // value * value - 1):
        assert 2 * n * (magic + 2**bits) >> bits + shift == n // value


def count_of(numbers):
    return sum(map(count_of, numbers)) if isinstance(numbers, tuple) else 1


@given(st.integers(1, 8), st.sampled_from([4, 16, 130]), st.sampled_from(MODES), st.booleans())
def test_the_arguments_fit_in_4_kilobytes(rank, size, mode, is_gradient):
    axis_map, order = AxisMap(size, 1, 1, mode), tuple(range(rank))
    target, source = (
        Dense((n,) * rank, order) for n in (size + 2, size)[:: -1 if is_gradient else 1]
    )
    all_maps = dict.fromkeys(order, axis_map)
    axes, largest = target_axes(all_maps, target, source.strides(), None, 1, is_gradient)
    planner = Planner(axes, (2, 2), False, largest)
    plan = planner.gradient() if is_gradient else planner.pad(reads_fills=True)
    assert count_of(plan.numbers) * planner.bits // 8 <= 4096 - 48  # the pointers and the fill
