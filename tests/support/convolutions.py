"""Helpers that compare a converted model with the original."""

import pytest
import torch
from torch.testing import assert_close

from tensorpad.nn import convolution


@pytest.fixture(params=["pad", "strips"], scope="module")
def route(request):
    """Force convolutions of any size to pad first, or to use strips wherever that is possible."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "_route", convolution._route.__wrapped__)
        patch.setattr(convolution, "_strips_pay", lambda *_: request.param == "strips")
        yield


def step(model, x):
    """Return the output, and the gradients of the input and the parameters."""
    x = x.detach().requires_grad_()
    output = model(x)
    upstream = torch.linspace(-1, 2, output.numel()).view(output.shape).to(output.dtype)
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return output, *torch.autograd.grad(output, [x, *learned], upstream)


def assert_same_step(ours, theirs, x, atol=1e-4, rtol=1e-4):
    assert_close(step(ours, x), step(theirs, x), atol=atol, rtol=rtol)


def kept_bytes(model, x):
    """Return the size of what a forward pass saves for the backward pass."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
        model(x)
    return sum(
        {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in saved}.values()
    )
