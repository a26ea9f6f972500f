"""Gradients, variables and graphs. The conformance suite has the values."""

import numpy as np
import pytest

import tensorpad as tp
from support.reference import GRADIENTS
from support.strategies import MODES

tf = pytest.importorskip("tensorflow")


@pytest.mark.parametrize("lengths", ["eager", [3], [None]], ids=str)
@pytest.mark.parametrize("mode", GRADIENTS)
def test_it_follows_the_gradient(mode, lengths):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = tf.reduce_sum(tp.pad(x, (2, 4), mode))
        return tape.gradient(total, x)

    if lengths != "eager":
        gradient = tf.function(gradient, input_signature=[tf.TensorSpec(lengths)])
    np.testing.assert_allclose(gradient(tf.ones(3)).numpy(), GRADIENTS[mode], 1e-6)


def test_variables_as_the_input_and_the_fill():
    values, fill = tf.Variable([1.0, 2, 3]), tf.Variable(5.0, dtype=tf.float64)
    with tf.GradientTape() as tape:
        total = sum(
            map(tf.reduce_sum, [tp.pad(values, 1, "reflect"), tp.pad(values, 1, fill=fill)])
        )
    assert [g.numpy().tolist() for g in tape.gradient(total, [values, fill])] == [[2, 4, 2], 2]


def test_shapes_and_tensors_as_arguments():
    assert tp.infer_shape(tf.TensorShape(None), 1) is None
    assert tp.infer_shape(tf.TensorShape([None, 3]), 1) == (None, 5)
    assert tp.pad_to(tf.ones([1, 2]), tf.ones([2, 3]).shape).shape == (2, 3)
    assert tp.pad(np.ones(1), tf.constant([1, 2])).shape == (4,)

    spec = tf.TensorSpec([None, None])
    like = tf.function(lambda x, y: tp.pad_to(x, tf.shape(y), "edge"), input_signature=[spec] * 2)
    assert like(tf.ones([1, 2]), tf.ones([4, 3])).shape == (4, 3)
    with pytest.raises(tp.PadError, match=r"use tf\.shape"):
        tf.function(lambda x: tp.pad_to(x, x.shape)).get_concrete_function(spec)
    with pytest.raises(tp.PadError, match="rank is unknown"):
        tf.function(lambda x: tp.pad(x, 1)).get_concrete_function(tf.TensorSpec(None))


def test_graphs_hold_its_own_pads_and_know_their_shapes():
    def pads(x):
        return tp.pad(tp.pad(x, 1, "reflect", axes=(1, 2)), 1, axes=(1, 2), fill=2)

    graph = tf.function(pads).get_concrete_function(tf.TensorSpec([None, 4, 4, 3]))
    kinds = [operation.type for operation in graph.graph.get_operations()]
    assert [kind for kind in kinds if "Pad" in kind or "Concat" in kind] == ["MirrorPad", "PadV2"]
    assert graph.output_shapes.as_list() == [None, 8, 8, 3]


@pytest.mark.parametrize("mode", MODES)
def test_strings_and_high_ranks(mode):
    words = np.array([b"a", b"bc"], object)
    assert tp.pad(tf.constant(words), 3, mode).numpy().tolist() == [
        word or b"" for word in tp.pad(words, 3, mode)
    ]
    assert tp.pad(tf.constant(words), (1, 0), fill="z").numpy().tolist() == [b"z", b"a", b"bc"]
    array = np.arange(128.0).reshape((2,) * 7)
    np.testing.assert_array_equal(
        tp.pad(tf.constant(array), (1, 5), mode, axes=(0, 6)),
        tp.pad(array, (1, 5), mode, axes=(0, 6)),
    )


def test_what_tensorflow_cannot_pad_is_refused():
    with pytest.raises(tp.PadError, match="at most 8 axes"):
        tp.pad(tf.ones([1] * 9), 1)
    with pytest.raises(tp.PadError, match="not text"):
        tp.pad(tf.constant(["a"]), 1, fill=1)
    with pytest.raises(tp.PadError, match="cannot compute mode 'linear_ramp'"):
        tp.pad(tf.constant(["a"]), 1, "linear_ramp")


def test_a_mirror_beside_an_axis_that_is_cut_to_nothing():
    assert tp.pad(tf.ones((4, 2)), [(1, 2), (-2, 0)], "reflect").shape == (7, 0)


def test_widths_from_a_size_give_its_own_pad_and_keep_the_known_lengths():
    def pads(x):
        widths = tf.stack([[0, -tf.shape(x)[0] % 4], [1, 1], [0, 0]])
        by_dialect = tp.dialects.tensorflow.pad(x, widths)
        return tp.pad_to(x, (32, 32, 3)), tp.pad_to_multiple(x, 8, axes=(0, 1)), by_dialect

    graph = tf.function(pads).get_concrete_function(tf.TensorSpec([None, None, 3]))
    assert [shape.as_list() for shape in graph.output_shapes] == [
        [32, 32, 3],
        *[[None, None, 3]] * 2,
    ]
    assert [operation.type for operation in graph.graph.get_operations()].count("PadV2") == 3
