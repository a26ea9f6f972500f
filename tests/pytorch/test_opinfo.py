"""PyTorch's own samples for `nn.functional.pad`, through the dialect."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")

from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402

from tensorpad.dialects.torch import pad  # noqa: E402

VARIANTS = {info.variant_test_name: info for info in op_db if info.name == "nn.functional.pad"}


@pytest.mark.parametrize(
    "dtype", [torch.float64, torch.complex64, torch.bfloat16, torch.int16], ids=str
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_values_and_gradients_are_pytorchs(variant, dtype):
    differentiable = dtype in (torch.float64, torch.complex64)
    samples = list(VARIANTS[variant].sample_inputs("cpu", dtype, requires_grad=differentiable))
    assert samples
    for sample in samples + [sample.noncontiguous() for sample in samples]:
        ours, theirs = (
            function(sample.input, *sample.args, **sample.kwargs)
            for function in (pad, torch.nn.functional.pad)
        )
        torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
        if differentiable:
            upstream = torch.randint(-9, 10, theirs.shape).to(dtype)
            sums = [torch.autograd.grad(y, sample.input, upstream)[0] for y in (ours, theirs)]
            assert torch.equal(*sums)
