"""A count of the operators that would each be a launch on a GPU."""

import pytest


def Launches():
    """Return a dispatch mode with a `count`. It makes CPU tensors skip the C++ kernel."""
    dispatch = pytest.importorskip("torch.utils._python_dispatch")

    class Counter(dispatch.TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            self.count += not operator.is_view
            return operator(*arguments, **keywords or {})

    return Counter()
