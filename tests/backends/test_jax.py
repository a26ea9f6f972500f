"""What is particular to JAX: transformations, tracers and the size of the program."""

import subprocess
import sys

import numpy as np
import pytest

import tensorpad as tp
from support.computed_strategies import COMPUTED, noise
from support.reference import assert_same
from support.strategies import MODES, counting

jax = pytest.importorskip("jax")
jnp = jax.numpy
EVERY_MODE = [*((mode, {}) for mode in MODES + COMPUTED), ("reflect", {"reflect_type": "odd"})]


def test_the_gradient_counts_each_elements_copies():
    gradient = jax.grad(lambda x: tp.pad(x, 2, "reflect").sum())(jnp.ones(3))
    assert gradient.tolist() == [2, 3, 2]


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_the_gradient_equals_that_of_jnp_pad(mode, keywords):
    array, weights = noise((3, 4), "float32"), noise((10, 11), "float32", seed=1)

    def gradient(pad):
        return jax.jit(jax.grad(lambda x: (pad(x, (5, 2), mode, **keywords) * weights).sum()))

    np.testing.assert_allclose(gradient(tp.pad)(array), gradient(jnp.pad)(array), atol=1e-3)


def test_the_gradient_with_interior_and_negative_widths():
    def total(x):
        return (tp.pad(x, (-1, 1), interior=1) * jnp.arange(5)).sum()

    assert jax.grad(total)(jnp.ones(3)).tolist() == [0, 1, 3]


def test_the_gradient_of_a_fill_and_of_an_end_value():
    array = jnp.ones((2, 3))
    assert jax.grad(lambda fill: tp.pad(array, 1, fill=fill).sum())(2.0) == 14
    both = jax.grad(lambda x, fill: (tp.pad(x, (1, -1), fill=fill) ** 2).sum(), (0, 1))
    assert [g.tolist() for g in both(array[0], 3.0)] == [[2, 2, 0], 6]
    per_row = jax.grad(lambda fill: tp.pad(array, 2, axes=1, fill=fill).sum())(jnp.ones((2, 1)))
    assert per_row.tolist() == [[4], [4]]
    assert jax.grad(lambda end: tp.pad(array[0], 2, "linear_ramp", end_values=end).sum())(2.0) == 3


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_vmap(mode, keywords):
    array = noise((3, 2, 4), "int32")
    mapped = jax.vmap(lambda x: tp.pad(x, (4, -1), mode, **keywords), in_axes=1, out_axes=1)
    assert_same(jax.jit(mapped)(array), tp.pad(array, (4, -1), mode, axes=(0, 2), **keywords))


@pytest.mark.parametrize("mode", ["linear_ramp", "mean", "median"])
def test_integer_modes_survive_transformations_of_a_compiled_function(mode):
    array = noise((3, 6), "int32") + 2**26
    function, expected = jax.jit(lambda x: tp.pad(x, 7, mode)), tp.pad(array, 7, mode, axes=1)
    assert_same(jax.vmap(function)(array), expected)
    assert_same(jax.lax.map(function, array), expected)
    gradient = jax.grad(jax.jit(lambda scale, x: scale * (function(x) % 2).sum()))
    assert gradient(1.0, array[0]) == (expected[0] % 2).sum()


def test_vmap_over_the_fill():
    result = jax.vmap(lambda fill: tp.pad(jnp.zeros(1), 1, fill=fill))(jnp.arange(2.0))
    assert result.tolist() == [[0, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("widths", [1, (1, 2), np.array([[1, 2]])])
def test_traced_widths_get_a_clear_error(widths):
    with pytest.raises(tp.PadError, match="pad_width is traced"):
        jax.jit(tp.pad)(jnp.ones(3), widths)
    with pytest.raises(tp.PadError, match="pad_width is traced"):
        jax.jit(tp.dialects.numpy.pad)(jnp.ones(3), widths)


def test_widths_may_be_static_or_a_concrete_array():
    static = jax.jit(tp.pad, static_argnums=1)
    assert static(jnp.ones(1), tp.PadSpec([(1, 0)], fill=3)).tolist() == [3, 1]
    widths = jnp.array([[1, 0]])
    assert tp.pad(jnp.ones(1), widths).tolist() == [0, 1]
    assert jax.jit(lambda x: tp.pad(x, widths))(jnp.ones(1)).tolist() == [0, 1]


def test_a_traced_fill_that_may_not_fit_asks_for_a_cast():
    with pytest.raises(tp.PadError, match="cast it to int32 first"):
        jax.jit(lambda fill: tp.pad(jnp.ones(2, "int32"), 1, fill=fill))(1.5)


@pytest.mark.parametrize("mode", MODES)
def test_the_program_does_not_grow_with_the_width(mode):
    def lines(width):
        return str(jax.make_jaxpr(lambda x: tp.pad(x, width, mode))(jnp.ones(3))).count(" = ")

    assert lines(100_001) == lines(101)


@pytest.mark.parametrize("mode", MODES)
def test_the_compiled_program_moves_no_more_bytes_than_that_of_jnp_pad(mode):
    def bytes_moved(pad):
        function = jax.jit(lambda x: pad(x, ((0, 0), (3, 1), (2, 2)), mode))
        return function.lower(jnp.ones((4, 50, 60))).compile().cost_analysis()["bytes accessed"]

    assert bytes_moved(tp.pad) <= bytes_moved(jnp.pad)


def test_an_array_on_several_devices_stays_on_them():
    script = """if True:
        import jax, numpy as np, tensorpad as tp
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        jax.config.update("jax_num_cpu_devices", 2)
        rows = NamedSharding(Mesh(jax.devices("cpu"), "rows"), PartitionSpec("rows"))
        array = np.arange(12, dtype="int32").reshape(4, 3)
        for place in (rows, jax.devices("cpu")[1]):
            placed = jax.device_put(array, place)
            for mode in ("constant", "reflect", "mean", "linear_ramp"):
                result = tp.pad(placed, 2, mode, axes=1)
                assert result.sharding.is_equivalent_to(placed.sharding, 2), mode
                assert (np.asarray(result) == tp.pad(array, 2, mode, axes=1)).all(), mode
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_bfloat16_and_64_bits():
    array = counting((2, 3), jnp.bfloat16)
    assert_same(tp.pad(jnp.asarray(array), 1, fill=0.1), tp.pad(array, 1, fill=0.1))
    with jax.enable_x64(True):
        assert tp.pad(jnp.ones(1, "int64"), (1, 0), fill=2**63 - 1).tolist() == [2**63 - 1, 1]
        array = noise((4, 5), "float32")
        ramp = jax.jit(lambda x: tp.pad(x, 7, "linear_ramp", end_values=0.1))
        assert_same(ramp(array), np.pad(array, 7, "linear_ramp", end_values=0.1))


@pytest.mark.parametrize("mode", MODES)
def test_export_with_symbolic_shapes(mode):
    from jax import export

    shape = export.symbolic_shape("batch, n", constraints=["n >= 8"])
    function = jax.jit(lambda x: tp.pad(x, 2, mode, axes=1))
    exported = export.export(function)(jax.ShapeDtypeStruct(shape, "float32"))
    array = counting((2, 9))
    assert_same(exported.call(array), tp.pad(array, 2, mode, axes=1))


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_result_too_large_to_count_is_refused(mode):
    with pytest.raises(tp.PadError, match="overflows"):
        tp.pad(jnp.ones((2, 3)), 10**10, mode)


def test_a_fill_survives_the_deletion_of_arrays():
    before = {id(array): array for array in jax.live_arrays()}
    for _ in range(2):
        assert tp.pad(jnp.zeros(1), (1, 0), fill=2.625).tolist() == [2.625, 0]
        for array in jax.live_arrays():
            if id(array) not in before:
                array.delete()
