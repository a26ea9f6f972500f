"""Gradients, and the dtypes that NumPy lacks. The conformance suite has the values."""

import numpy as np
import pytest

import tensorpad as tp
from support.reference import GRADIENTS

paddle = pytest.importorskip("paddle")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("mode", GRADIENTS)
def test_it_follows_the_gradient(mode, dtype):
    x = paddle.ones([3]).astype(dtype)
    x.stop_gradient = False
    padded = tp.pad(x, (2, 4), mode)
    assert padded.dtype == x.dtype
    padded.astype("float32").sum().backward()
    np.testing.assert_allclose(x.grad.astype("float32").numpy(), GRADIENTS[mode], 1e-2)


def test_it_learns_a_fill_and_takes_no_float_for_a_width():
    fill = paddle.to_tensor(5.0, stop_gradient=False)
    tp.pad(paddle.ones([3]), (1, 2), fill=fill).sum().backward()
    assert fill.grad.item() == 3
    assert tp.pad(np.ones(1), paddle.to_tensor([1, 2])).shape == (4,)
    with pytest.raises(tp.PadError, match="must hold integers"):
        tp.pad(np.ones(1), paddle.to_tensor(1.5))


def test_bfloat16():
    x = paddle.to_tensor([1.0, 2, 3]).astype("bfloat16")
    for padded in tp.pad(x, 1, fill=1), tp.pad(x, 1, fill=x[0]):
        assert (padded.dtype, padded.astype("float32").tolist()) == (x.dtype, [1, 1, 2, 3, 1])
    assert tp.pad(np.zeros(1), (1, 0), fill=x[1]).tolist() == [2, 0]
    with pytest.raises(tp.PadError, match="cannot hold arrays of bfloat16"):
        tp.pad([x, x], 1)


def test_what_paddle_cannot_pad_is_refused():
    for tensor, width, message in [
        (paddle.ones([3]).to_sparse_coo(1), 1, "sparse"),
        (paddle.ones([3]), 2**32, "32 bits"),
        (paddle.ones([1] * 7), 1, "at most 6 axes"),
    ]:
        with pytest.raises(tp.PadError, match=message):
            tp.pad(tensor, width)
