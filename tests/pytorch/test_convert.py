"""tensorpad.nn.convert: which modules change, and what goes on working around them."""

import copy
import functools
import io
import pickle

import pytest

import tensorpad as tp

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn.utils import parametrizations, parametrize  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils.checkpoint import (  # noqa: E402
    checkpoint,
    checkpoint_sequential,
    create_selective_checkpoint_contexts,
)

from support.convolutions import assert_same_step, kept_bytes, route  # noqa: E402, F401
from tensorpad.nn import Pad, convert  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:convert leaves")


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
        nn.ReLU(inplace=True),
        nn.ReplicationPad2d((1, 2, 2, 0)),
        nn.Conv2d(4, 4, 3, groups=2),
        nn.Sequential(nn.Tanh(), nn.CircularPad2d(1)),
        nn.Sequential(nn.Conv2d(4, 4, 3, padding=(0, 2), padding_mode="replicate", bias=False)),
        nn.Conv2d(4, 2, 4, padding="same", padding_mode="circular"),
    )


@pytest.fixture
def image():
    return torch.randn(2, 3, 9, 8)


def converted(model, mode=None):
    return convert(copy.deepcopy(model), mode)


@pytest.mark.usefixtures("route")
def test_it_stays_the_same_model(model, image):
    before = copy.deepcopy(model)
    parameters = list(model.parameters())
    assert convert(model) is model
    assert list(model.state_dict()) == list(before.state_dict()) and repr(model) == repr(before)
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    for new, old in zip(model.modules(), before.modules(), strict=True):
        assert isinstance(new, type(old))
    assert_same_step(model, before, image)
    assert_same_step(convert(model), before, image[0])
    assert_same_step(model, before, image[:0])
    assert_close(model[:3](image), before[:3](image))


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize("pad", [None, nn.ReflectionPad2d, nn.CircularPad2d])
@pytest.mark.usefixtures("route")
def test_it_keeps_what_zero_padding_keeps(pad, autocast):
    def stack(block):
        return nn.Sequential(*[layer for _ in range(3) for layer in (*block(), nn.ReLU())])

    zeros = stack(lambda: [nn.Conv2d(4, 4, 3, padding=1)])
    if pad is None:
        other = stack(lambda: [nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect")])
    else:
        other = stack(lambda: [pad(1), nn.Conv2d(4, 4, 3)])
    x = torch.randn(2, 4, 12, 12)
    with torch.autocast("cpu", enabled=autocast):
        assert kept_bytes(converted(other), x) == kept_bytes(zeros, x) < kept_bytes(other, x)


@pytest.mark.parametrize(
    "mode", ["wrap", "circular", "symmetric", "zeros", ("edge", "wrap"), ["constant", "circular"]]
)
@pytest.mark.usefixtures("route")
def test_every_padded_convolution_takes_the_mode(mode, image):
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, padding=1),
        nn.ZeroPad2d((0, 1, 0, 1)),
        nn.Conv2d(4, 4, 3, stride=2),
        nn.Conv2d(4, 4, 2, padding="same", padding_mode="reflect"),
        nn.Conv2d(4, 4, 1),
    )
    ours = {"circular": "wrap", "zeros": "constant"}
    modes = [ours.get(name, name) for name in ([mode] * 2 if isinstance(mode, str) else mode)]
    expected = image
    for at, widths in [(0, (1, 1)), (2, (0, 1)), (3, (0, 1)), (4, 0)]:
        padded, conv = tp.pad(expected, widths, modes, axes=(2, 3)), model[at]
        expected = torch.conv2d(padded, conv.weight, conv.bias, conv.stride)
    assert_close(convert(convert(model, "edge"), mode)(image), expected)
    assert type(model[4]) is nn.Conv2d


@pytest.mark.usefixtures("route")
def test_a_wrapped_model_commutes_with_a_roll():
    model = convert(nn.Sequential(*[nn.Conv3d(2, 2, 3, padding=1) for _ in range(2)]), "wrap")
    x = torch.randn(1, 2, 5, 6, 7)
    assert_close(model(x.roll((1, 2, 3), (2, 3, 4))), model(x).roll((1, 2, 3), (2, 3, 4)))


def test_attributes_that_people_assign_still_count(image):
    conv = nn.Conv2d(3, 3, 3, padding=1)
    conv.dilation, conv.padding, conv.stride = 2, 2, 1
    expected = nn.Conv2d(3, 3, 3, padding=2, dilation=2, padding_mode="circular")
    expected.load_state_dict(conv.state_dict())
    assert_same_step(convert(conv, "wrap"), expected, image)
    conv.padding_mode = expected.padding_mode = "reflect"
    assert_same_step(conv, expected, image)


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("reflct", "did you mean 'reflect'"),
        ("mean", "computes new values"),
        (3, "must be a name"),
        (("wrap", None), "must be a name"),
        ((), "has none"),
        (("edge", "wrap"), "one entry for each of the 1 spatial axes of 1 .Conv1d."),
    ],
)
def test_a_bad_mode_changes_nothing(mode, message):
    model = nn.ModuleList([nn.Conv2d(1, 1, 3, padding=1), nn.Conv1d(1, 1, 3, padding=1)])
    with pytest.raises(tp.PadError, match=message):
        convert(model, mode)
    assert (type(model[0]), model[0].padding_mode) == (nn.Conv2d, "zeros")


def test_it_takes_only_a_module(model):
    with pytest.raises(tp.PadError, match="not a OrderedDict"):
        convert(model.state_dict())


class Doubling(nn.Conv2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Initialised(nn.Conv2d):
    def reset_parameters(self):
        nn.init.ones_(self.weight), nn.init.zeros_(self.bias)


def _patched():
    conv = nn.Conv2d(1, 1, 3, padding=1, padding_mode="reflect")
    conv._conv_forward = lambda x, weight, bias: x
    return conv


def _shared():
    pad = nn.ReflectionPad2d(1)
    return nn.Sequential(pad, nn.Conv2d(1, 1, 3), pad, nn.MaxPool2d(3))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("make", "mode", "message"),
    [
        (lambda: Doubling(1, 1, 3, padding=1, padding_mode="reflect"), None, "own forward"),
        (lambda: Doubling(1, 1, 3, padding=1), "wrap", r"part \(Doubling\) unchanged"),
        (_patched, None, "own _conv_forward"),
        (lambda: nn.ConvTranspose2d(1, 1, 3, padding=1), "wrap", "transposed"),
        (lambda: nn.ReflectionPad2d(1), "wrap", "only before a convolution"),
        (_shared, "wrap", r"part\.0 \(ReflectionPad2d\)"),
        (lambda: nn.Sequential(nn.ConstantPad2d(1, 9), nn.Conv2d(1, 1, 3)), "wrap", "nonzero"),
        (lambda: nn.Sequential(Pad(1, axes=-1), nn.Conv2d(1, 1, 3)), "wrap", "keeps the mode"),
        (lambda: torch.jit.script(nn.Conv2d(1, 1, 3, padding=1)), "wrap", "TorchScript"),
    ],
)
def test_what_cannot_change_is_named(make, mode, message):
    model, x = nn.ModuleDict({"part": make()}), torch.randn(1, 1, 6, 6)
    classes, before = [type(module) for module in model.modules()], model.part(x)
    with pytest.warns(UserWarning, match=message):
        convert(model, mode)
    assert [type(module) for module in model.modules()] == classes
    assert torch.equal(model.part(x), before)


def test_a_subclass_that_convolves_as_usual_is_converted():
    conv = pickle.loads(pickle.dumps(convert(Initialised(1, 1, 3, padding=1), "wrap")))
    assert isinstance(conv, Initialised) and conv(torch.ones(1, 2, 2)).unique().tolist() == [9]


def test_a_lazy_convolution_stays_converted(image):
    conv = convert(nn.LazyConv2d(2, 3, padding=1), "symmetric")
    for _ in range(2):
        result, padded = conv(image), tp.pad(image, 1, "symmetric", axes=(2, 3))
        assert_close(result, torch.conv2d(padded, conv.weight, conv.bias))


def test_copies_and_pickles_stay_converted(model, image):
    model = convert(model, ("symmetric", "wrap"))
    torch.save(model, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for twin in (copy.deepcopy(model), loaded):
        assert type(twin[0]) is type(model[0]) and twin[0].weight is not model[0].weight
        assert_same_step(twin, model, image)


@pytest.mark.usefixtures("route")
def test_hooks_see_and_change_what_they_did(model, image):
    def hooked(model):
        model[0].register_forward_hook(lambda _, inputs, output: output + inputs[0].sum())
        model[2].register_forward_hook(lambda _, inputs, output: output.mul_(2))
        model[4][1].register_forward_hook(lambda _, inputs, output: shapes.append(output.shape))
        model[6].register_full_backward_hook(lambda _, inputs, outputs: (inputs[0] * 3,))
        return model

    shapes = []
    assert_same_step(convert(hooked(copy.deepcopy(model))), hooked(model), image)
    assert shapes[0] == shapes[1]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", [parametrizations.weight_norm, nn.utils.weight_norm])
def test_weight_norm_before_or_after(norm, model, image):
    def normed(model):
        norm(model[0])
        return model

    first, second = convert(normed(copy.deepcopy(model))), normed(converted(model))
    normed(model)
    for ours in (first, second):
        assert_same_step(ours, model, image)
        if parametrize.is_parametrized(ours[0]):
            parametrize.remove_parametrizations(copy_of := ours[0], "weight")
            assert type(copy_of) is type(ours[6])


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.usefixtures("route")
def test_checkpoints(model, image, reentrant):
    ours = converted(model)
    for run in (model, lambda x: checkpoint(ours, x, use_reentrant=reentrant)):
        run(image.clone().requires_grad_()).sum().backward()
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in model.parameters()])


def test_autocast(model, image):
    with torch.autocast("cpu"):
        assert_same_step(converted(model), model, image, atol=0.1, rtol=0.05)


def test_inference_mode_and_the_meta_device(model, image):
    ours = converted(model)
    with torch.inference_mode():
        assert_close(ours(image), model(image))
    assert ours.to("meta")(image.to("meta")).shape == model(image).shape


def test_transforms(model, image):
    ours, tangent = converted(model), torch.randn_like(image)
    assert_close(*(torch.func.jvp(m, (image,), (tangent,)) for m in (ours, model)))
    per_item = [
        torch.vmap(torch.func.grad(lambda x, m=m: m(x).sum()))(image) for m in (ours, model)
    ]
    assert_close(*per_item)


def test_a_compiled_model_trains(model, image):
    ours, twin = converted(model), converted(model)
    ours.compile(backend="aot_eager", fullgraph=True, dynamic=True)
    assert_same_step(ours, model, image)
    assert kept_bytes(ours, image) < kept_bytes(torch.compile(model, backend="aot_eager"), image)
    gradient = torch.compile(torch.func.grad(lambda x: twin(x).sum()), backend="eager")
    assert_close(gradient(image), torch.func.grad(lambda x: model(x).sum())(image))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("mode", [None, ("symmetric", "wrap")])
@pytest.mark.parametrize("trace", ["jit", "fx", "export", "strict export", "onnx"])
def test_a_traced_model_takes_other_sizes(trace, mode, model, image):
    ours, rows = converted(model, mode).eval(), [{2: torch.export.Dim.DYNAMIC}]
    if trace == "jit":
        graph = torch.jit.trace(ours, image)
    elif trace == "fx":
        graph = torch.fx.symbolic_trace(ours)
    elif trace == "onnx":
        pytest.importorskip("onnxscript"), pytest.importorskip("onnxruntime")
        program = torch.onnx.export(ours, (image,), dynamic_shapes=rows, verbose=False)
        graph = lambda x: program(x)[0]  # noqa: E731
    else:
        strict = trace != "export"
        graph = torch.export.export(ours, (image,), dynamic_shapes=rows, strict=strict).module()
    taller = torch.randn(2, 3, 14, 8)
    assert_close(graph(taller), ours(taller))


@pytest.mark.parametrize("segments", [2, 3, 7])
def test_a_checkpoint_may_begin_between_a_pad_and_its_convolution(model, image, segments):
    model[1].inplace = False
    ours = converted(model)

    def in_segments(x):
        return checkpoint_sequential(ours, segments, x, use_reentrant=False)

    in_segments.parameters = ours.parameters
    assert_same_step(in_segments, model, image)


def test_a_selective_checkpoint_may_keep_the_convolutions(model, image, route):  # noqa: F811
    model[1].inplace = False
    ours, kept = converted(model), [torch.ops.aten.convolution.default]

    def selective(x):
        contexts = functools.partial(create_selective_checkpoint_contexts, kept)
        return checkpoint(ours, x, use_reentrant=False, context_fn=contexts)

    selective.parameters = ours.parameters
    assert_same_step(selective, model, image)


def test_a_backward_hook_keeps_no_copy(model, image):
    ours = converted(model)
    without = kept_bytes(ours, image)
    ours[3].register_full_backward_hook(lambda *_: None)
    assert kept_bytes(ours, image) == without
    assert_same_step(ours, model, image)


def test_features_from_inference_mode_can_be_trained_on(model):
    with torch.inference_mode():
        features = torch.ones(1, 3, 4, 4)
    ours = converted(model[0])
    for layer in (ours, model[0]):
        layer(features).sum().backward()
    assert_close(ours.weight.grad, model[0].weight.grad)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_outputs_keep_their_layout(model, image, layout):
    x, model = image.to(memory_format=torch.channels_last), model.to(memory_format=layout)
    for theirs, ours in zip(model, converted(model), strict=True):
        x = x.detach().contiguous(memory_format=torch.channels_last)
        found, x = ours(x.clone()), theirs(x)
        assert found.stride() == x.stride(), theirs


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*deprecated")
def test_a_mode_that_nothing_takes_is_a_warning(image):
    exported = torch.export.export(nn.Conv2d(3, 4, 3, padding=1), (image,)).module()
    with pytest.warns(UserWarning, match="found no padded convolution"):
        convert(exported, "wrap")
    with pytest.warns(UserWarning, match="a quantized convolution"):
        convert(nn.Sequential(torch.ao.nn.quantized.Conv2d(3, 4, 3, padding=1)), "wrap")
