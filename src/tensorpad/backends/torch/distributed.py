"""`DTensor`s. The padded axes are gathered, and then each process pads its own shard."""

from typing import Any

import torch
from torch.distributed.tensor import DTensor, Replicate, Shard

from tensorpad.backends.torch.operators import is_tracing
from tensorpad.backends.torch.tensors import TorchBackend
from tensorpad.core.errors import PadTypeError
from tensorpad.core.fills import Fill, map_leaves
from tensorpad.core.memory import Dense
from tensorpad.core.request import Request
from tensorpad.core.windows import Windows

_LOCAL = TorchBackend()


class DistributedBackend(TorchBackend):
    has_slow_calls = False  # so batches go item by item; one gather would need every shard

    def constant(self, value: Any, like: Any, dtype: Any = None) -> Any:
        constant = super().constant(value, like, dtype)
        if isinstance(constant, DTensor) or not isinstance(like, DTensor):
            return constant
        return DTensor.from_local(constant, like.device_mesh)

    def positions(self, length: int, like: Any) -> Any:
        positions = super().positions(length, like)
        return self.constant(positions, like, positions.dtype)

    def pad(self, array: Any, request: Request, out: Any = None) -> Any:
        shape = self.output_shape(array, request.geometry)
        if out is not None:
            self.check_out(out, array, shape, request)
        # A shard can be padded alone only if the mode just copies and the fill is a plain number.
        # Otherwise every axis is gathered.
        is_local = request.settings is None and request.function is None
        is_local &= all(
            value is None or type(value) in (int, float) for value in request.fill.values
        )
        whole = request.geometry.padded_axes if is_local else range(array.ndim)
        gathered = [
            one if type(one) is Shard and one.dim not in whole else Replicate()
            for one in array.placements
        ]
        local = array.redistribute(placements=gathered).to_local()
        padded = _LOCAL.pad(local, request.map_values(lambda value: map_leaves(_full, value)))
        strides = tuple(Dense(shape, tuple(range(array.ndim))).strides())
        result = DTensor.from_local(
            padded.contiguous(),
            array.device_mesh,
            gathered,
            shape=torch.Size(shape),
            stride=strides,
        )
        result = result.redistribute(
            placements=[one if type(one) is Shard else Replicate() for one in array.placements]
        )
        return result if out is None else self.write(out, result, request.geometry, array.shape)

    def windows(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        """Gather the whole array and cut all windows in every process.

        A window may lie in any shard, so the work cannot be divided by shard.
        """
        starts = map_leaves(_full, starts)
        if not is_tracing():  # random starts may differ by process, so use those of the first
            starts = torch.as_tensor(
                _LOCAL.checked_starts(starts, array.to_local(), len(plan.axes))
            )
            starts = DTensor.from_local(
                starts.clone(), array.device_mesh, run_check=True
            ).to_local()
        local = fill.map(lambda value: map_leaves(_full, value))
        cut = _LOCAL.windows(array.full_tensor(), starts, plan, local)
        result = DTensor.from_local(cut, array.device_mesh)
        if out is None:
            return result
        self.check_out(out, array, tuple(cut.shape), Request(plan.geometry, fill))
        return self.write(out, result, plan.geometry, ())

    def pack(self, batch: Any, mask: Any) -> tuple[Any, Any]:
        values, offsets = _LOCAL.pack(batch.full_tensor(), _full(mask))
        return DTensor.from_local(values, batch.device_mesh), offsets

    def check_out_type(self, out: Any, array: Any) -> None:
        if not isinstance(out, DTensor):
            raise PadTypeError(f"out must be a DTensor, not a {type(out).__name__}")

    def fill_border(self, array: Any, request: Request) -> None:
        """Overwrite the whole array, since slicing a sharded axis gives a copy and not a view."""
        self.check_writable(array, "the array")
        data = self.unpad(array, self.data_slices(array, request.geometry))
        self.write(array, self.pad(data, request), request.geometry, data.shape)


def _full(value: Any) -> Any:
    return value.full_tensor() if isinstance(value, DTensor) else value


BACKEND = DistributedBackend()
