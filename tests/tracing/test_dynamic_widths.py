"""Widths that come from a size stay dynamic: each call is traced at one size and run at others."""

import pickle
import sys

import numpy as np
import pytest

import tensorpad as tp
from support import tracers
from support.reference import assert_same
from support.strategies import counting
from tensorpad.dialects import (
    megengine,
    migraphx,
    mnn,
    nd4j,
    numpy,
    onnx,
    opencv,
    paddle,
    paddle_lite,
    tensorflow,
    xla,
)
from tensorpad.dialects import torch as like_torch

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
EXAMPLE = counting((16, 3))
LENGTHS = (16, 21, 7, 32, 5)


def rows(x):
    size = x.shape[0]
    return sys.modules["tensorflow"].shape(x)[0] if size is None else size


def gap(x):
    return -rows(x) % 4


def there_and_back(x, **options):
    padded, widths = tp.pad_to_multiple(x, 8, axes=0, return_widths=True, **options)
    return tp.unpad(2 * padded, widths)


def batch(x, part=0, **options):
    return tp.pad_batch([x, x[:4], x[1:]], return_mask=True, mask_axes=0, **options)[part]


def like(x, sizes):
    """Libraries count in integers of different widths."""
    return tp.pad_batch(sizes, dtype=x.dtype)


CALLS = {
    "pad": [
        *(
            lambda x, mode=mode: tp.pad(x, (1, gap(x)), mode, axes=0)
            for mode in ("constant", "edge", "reflect", "symmetric", "wrap", "empty")
        ),
        lambda x: tp.pad(x, {0: (rows(x), 2 * rows(x))}, "reflect"),
        lambda x: tp.pad(x, (-gap(x), gap(x)), "wrap", axes=0),
        lambda x: tp.pad(x, (-gap(x), 2), "wrap", axes=0, crop_first=True),
        lambda x: tp.pad(x, (gap(x), 1), axes=0, fill=(7, 8, 9)),
        lambda x: tp.pad(x, (gap(x), 1), axes=0, interior=1, fill=-1),
        lambda x: tp.pad(x, (gap(x), 1), constant_values=(8, 9)),
        lambda x: tp.pad(x, gap(x), axes=1, fill=rows(x)),
    ],
    "computed": [
        lambda x: tp.pad(x, (1, gap(x)), "maximum", axes=0),
        lambda x: tp.pad(x, (gap(x), -1), "mean", axes=0, stat_length=8),
        lambda x: tp.pad(x, (1, gap(x)), "median", axes=0),
        lambda x: tp.pad(x, (1, gap(x)), "linear_ramp", axes=0, end_values=3),
        lambda x: tp.pad(x, (1, gap(x)), "reflect", axes=0, reflect_type="odd"),
    ],
    "helpers": [
        lambda x: tp.pad_to(x, (40, None), fill=2),
        lambda x: tp.pad_to(x, (40, 4), "reflect", align="center"),
        lambda x: tp.pad_to(x, (10, 3), align="center", crop=True),
        lambda x: tp.pad_to(x, (10, 3), crop=True),
        lambda x: tp.pad_to(x, {0: 10}, "edge", align="end", crop=True),
        lambda x: tp.pad_to(x[:4], (rows(x), 3), "wrap"),
        lambda x: tp.pad_to_multiple(x, 32, axes=0),
        lambda x: tp.pad_to_multiple(x, 8, align="center"),
        lambda x: tp.pad_to_multiple(x, 8, "reflect", axes=0, align="end"),
        lambda x: tp.pad(x, tp.same_padding(rows(x), 3, 2), axes=0),
        lambda x: tp.pad(x, tp.same_padding((rows(x), 3), 2, 4, extra="before"), "edge"),
        lambda x: tp.unpad(x, (0, gap(x)), axes=0),
        lambda x: tp.unpad(x, 1),
        lambda x: tp.pad_to(x, 10, axes=0, at_least=True, align="center"),
        lambda x: tp.pad_to(x, 10, axes=0, crop=True, keep="end"),
        lambda x: tp.unpad(tp.pad(x, (0, 2 * gap(x)), axes=0), (0, gap(x)), axes=0, scale=2),
        there_and_back,
        lambda x: there_and_back(x, mode="symmetric", align="center"),
    ],
    "batches": [
        lambda x: tp.pad_batch([x, x[:4]], fill=-1),
        lambda x: tp.pad_batch([x[:4], 2 * x], "edge", multiple=(8, 1), align="end"),
        lambda x: batch(x, align="center"),
        lambda x: batch(x, 1, align="center"),
        lambda x: batch(x, 1, shape=(10, 3), crop=True),
        lambda x: like(x, batch(x, 2, shape=(10, 3), crop=True, keep="end", return_lengths=True)),
        lambda x: like(x, batch(x, 2, align="center", return_widths=True)),
        lambda x: tp.pad_batch([x, None], dtype="float16"),
    ],
    "windows": [
        *(
            lambda x, mode=mode: tp.windows(x, [[-2, 1], [30, -1]], (4, 3), mode)
            for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
        ),
        lambda x: tp.windows(x, [[rows(x) - 2], [-1]], 4, axes=0, fill=(7, 8, 9)),
        lambda x: tp.windows(x, [[-3], [gap(x)]], rows(x), "wrap", axes=0),
    ],
    "dialects": [
        lambda x: megengine.pad(x, [(0, gap(x))], "reflect"),
        lambda x: migraphx.pad(x, [gap(x), 0, 1, 0], 0, 2.5),
        lambda x: mnn.pad(x, [0, gap(x), 0, 0], "SYMMETRIC"),
        lambda x: nd4j.pad(x, [(gap(x), 0), (0, 0)], 0, 7),
        lambda x: nd4j.mirror_pad(x, [(gap(x), 0), (1, 1)]),
        lambda x: numpy.pad(x, [(0, gap(x)), (0, 0)], constant_values=3),
        lambda x: numpy.pad(x, gap(x), "wrap"),
        lambda x: onnx.pad(x, [-1, gap(x)], None, [0], "reflect"),
        lambda x: opencv.copy_make_border(x, 0, gap(x), 0, 0, 0, 5),
        lambda x: paddle.pad(x, [0, gap(x), 0, 0]),
        lambda x: paddle_lite.pad(x, [0, gap(x), 0, 0], 1.5),
        lambda x: paddle_lite.pad2d(x[None, None], [0, gap(x), 0, 0], "edge"),
        lambda x: tensorflow.pad(x, [(0, gap(x)), (0, 0)], "REFLECT"),
        lambda x: like_torch.pad(x, (0, 0, 0, gap(x))),
        lambda x: like_torch.pad(x[None], (0, 0, gap(x), 0), "circular"),
        lambda x: xla.pad(x, 0.5, [(0, gap(x), 1), (0, 0, 0)]),
    ],
}


@pytest.fixture(params=tracers.TRACERS, ids=lambda tracer: tracer.__name__)
def trace(request):
    return request.param


@pytest.mark.parametrize("group", CALLS)
def test_a_graph_serves_other_sizes(trace, group):
    calls = CALLS[group]
    graph = trace(lambda x: tuple([call(x) for call in calls]), EXAMPLE)
    for length in LENGTHS:
        array = counting((length, 3))
        for index, (call, result) in enumerate(zip(calls, graph(array), strict=True)):
            expected = call(array)
            assert (index, result.shape, result.dtype) == (index, expected.shape, expected.dtype)
            np.testing.assert_allclose(
                result, expected, 1e-6 * (group == "computed"), err_msg=index
            )


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tp.pad_to(x, (20, 3)),
        lambda x: tp.pad_batch([x, x[:4]], shape=(20, 3)),
        lambda x: numpy.pad(x, [(0, 20 - rows(x)), (0, 0)]),
    ],
)
def test_what_is_an_error_in_eager_mode_is_one_in_the_graph(trace, call):
    if trace is tracers.onnx_by_export:
        with pytest.warns(UserWarning, match="which ONNX cannot check"):
            trace(lambda x: (call(x),), EXAMPLE)
        return
    graph = trace(lambda x: (call(x),), EXAMPLE)
    assert_same(graph(counting((18, 3)))[0], call(counting((18, 3))))
    with pytest.raises(Exception, match=r"(?i)negative|target|refining shapes|< 0|>= 0"):
        graph(counting((21, 3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: tp.pad(x, 1, interior=rows(x)),
        lambda x: tp.pad(x, 1, "maximum", stat_length=rows(x) // 2),
    ],
)
def test_what_a_tracer_cannot_express_is_an_error(trace, call):
    if trace in (tracers.fx, tracers.torch_compile, tracers.strict_export):  # these can
        assert_same(trace(lambda x: (call(x),), EXAMPLE)(EXAMPLE[:7])[0], call(EXAMPLE[:7]))
        return
    refusal = r"(?i)must be the same on every run|specialized|constant|invalid dimensions"
    with pytest.raises(Exception, match=refusal):
        trace(lambda x: (call(x),), EXAMPLE)(EXAMPLE[:7])


def test_unpad_never_takes_a_negative_width_for_an_index(trace):
    if trace is tracers.onnx_by_export:
        pytest.skip("ONNX has no assertion, and the export warns of that")
    with pytest.raises(Exception, match=r"(?i)negative|refining shapes|violated|< 0|>= 0|<= rows"):
        trace(lambda x: (tp.unpad(x, (20 - rows(x), 0), axes=0),), EXAMPLE)(counting((21, 3)))


@pytest.mark.parametrize("strict", [False, True])
def test_lengths_may_come_from_the_data(strict):
    torch = pytest.importorskip("torch")

    class Unpacking(torch.nn.Module):
        def forward(self, flat, lengths):
            return tp.pad_batch(torch.split(flat, lengths.tolist()), fill=-1, return_mask=True)

    example = torch.arange(5), torch.tensor([2, 3])
    program = torch.export.export(Unpacking(), example, strict=strict).module()
    batch, mask = program(torch.arange(5), torch.tensor([4, 1]))
    assert batch.tolist() == [[0, 1, 2, 3], [4, -1, -1, -1]]
    assert torch.equal(mask, batch >= 0)
    assert program(torch.arange(5), torch.tensor([0, 5]))[0].tolist() == [[-1] * 5, [0, 1, 2, 3, 4]]


def test_an_fx_graph_holds_any_argument_and_can_be_stored():
    torch = pytest.importorskip("torch")
    table = torch.tensor([1.0, 2])

    def calls(x):
        return [
            tp.pad(x, tp.PadSpec([(1, 0)], fill=9)),
            tp.pad(x, np.array([0, 1]), fill=np.float32(7)),
            tp.pad(table, (0, x.shape[0]), "wrap"),
            tp.pad(table, 1, fill=x[0]),
            tp.fill_border(x.clone(), 1, "wrap"),
            tp.pad_batch(x.split(3)),
            like_torch.pad(x, (1, 0), value=5),
        ]

    traced, x = torch.fx.symbolic_trace(calls), torch.arange(4.0)
    for graph in traced, pickle.loads(pickle.dumps(traced)):
        assert [y.tolist() for y in graph(x)] == [y.tolist() for y in calls(x)]
