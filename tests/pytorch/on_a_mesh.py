"""One of two processes that pad a DTensor. usage: on_a_mesh.py RANK URL_OF_A_SHARED_FILE"""

import sys

import torch
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)

import tensorpad as tp

torch.distributed.init_process_group("gloo", sys.argv[2], rank=int(sys.argv[1]), world_size=2)
mesh = init_device_mesh("cpu", (2,))
whole = torch.arange(15.0).reshape(5, 3).requires_grad_()
calls = [
    lambda x: tp.pad(x, (1, 2), axes=0, fill=[7, 8, 9]),
    lambda x: tp.pad(x, (1, 2), axes=1, fill=[[1], [2], [3], [4], [5]]),
    lambda x: tp.pad(x, 1, axes=1, interior=1, fill=4),
    lambda x: tp.pad(x, 1, constant_values=(1, 2)),
    lambda x: tp.pad(x, (7, -1), "reflect"),
    lambda x: tp.pad(x, 2, "linear_ramp"),
    lambda x: tp.unpad(*tp.pad_to_multiple(x, 4, return_widths=True)),
    lambda x: tp.fill_border(x * 1, 1, "wrap"),
    lambda x: tp.pad_batch([x, x[:2]], fill=3, return_mask=True)[0],
    lambda x: tp.windows(x, [[-1, 2], [4, 0]], (3, 2), "wrap"),
    lambda x: tp.windows(x, torch.tensor([[-1], [0], [1], [2], [3]]), 2, batched=True, fill=7),
    lambda x: tp.pack(x, whole > 3)[0],
    lambda x: tp.pad_batch(x, offsets=[0, 1, 5], dtype="float64"),
]
for placement in Shard(0), Shard(1), Replicate(), Partial():
    if placement.is_partial():
        x = DTensor.from_local(whole.detach() / 2, mesh, [placement]).requires_grad_()
    else:
        x = distribute_tensor(whole.detach(), mesh, [placement]).requires_grad_()
    for index, call in enumerate(calls):
        result, expected = call(x), call(whole)
        assert type(result) is DTensor and torch.equal(result.full_tensor(), expected), (
            placement,
            index,
        )
        (ours,), (wanted,) = (
            torch.autograd.grad(result.full_tensor().sum(), x),
            torch.autograd.grad(expected.sum(), whole),
        )
        assert torch.allclose(ours.full_tensor(), wanted), (placement, index)
x = distribute_tensor(whole.detach(), mesh, [Shard(0)])
compiled = torch.compile(lambda x: [call(x) for call in calls[:4]], backend="eager", fullgraph=True)
for result, call in zip(compiled(x), calls, strict=False):
    assert result.placements == x.placements and torch.equal(result.full_tensor(), call(whole))
assert tp.windows(x, [int(sys.argv[1]), 1], 1).full_tensor().item() == 1  # the first rank's start
torch.distributed.destroy_process_group()
