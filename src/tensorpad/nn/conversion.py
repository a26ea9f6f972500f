"""`tensorpad.nn.convert`: which modules of a model change, and to which mode."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, TypeAlias, TypeVar

import torch
from torch import nn

from tensorpad.backends.torch.private import FORWARD_METHODS, border_widths, set_padding_mode
from tensorpad.core.arguments import is_sequence
from tensorpad.core.errors import PadError, PadTypeError, warn
from tensorpad.core.modes import WINDOW_MODES, WindowMode, check_mode
from tensorpad.nn.converted import CIRCULAR_PADS, OUR_NAMES, Converted, change_class
from tensorpad.nn.pad import Pad

Model = TypeVar("Model", bound=nn.Module)
ConvMode: TypeAlias = Literal[WindowMode, "zeros", "replicate", "circular"]

_TORCH_NAMES = {ours: theirs for theirs, ours in OUR_NAMES.items()}
_CONVS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
_TRANSPOSED = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_PADS: dict[type[nn.Module], str] = {
    **dict.fromkeys((nn.ReflectionPad1d, nn.ReflectionPad2d, nn.ReflectionPad3d), "reflect"),
    **dict.fromkeys((nn.ReplicationPad1d, nn.ReplicationPad2d, nn.ReplicationPad3d), "replicate"),
    **dict.fromkeys(CIRCULAR_PADS, "circular"),
    **dict.fromkeys((nn.ConstantPad1d, nn.ConstantPad2d, nn.ConstantPad3d), "zeros"),
}
_MOST_NAMES = 5


def convert(model: Model, mode: ConvMode | Sequence[ConvMode] | None = None) -> Model:
    """Stop the model's convolutions from saving a padded copy for the backward pass.

    This converts, in place, each `Conv1d`, `Conv2d` and `Conv3d` whose padding mode is not zeros,
    and each pad module directly before a convolution in a `Sequential`. A warning names the modules
    that cannot be converted.

    Args:
        model: Any module. It is also the result.
        mode: A new mode for every padded convolution, including those that pad with zeros. Give one
            mode, or one per spatial axis. Both tensorpad's and PyTorch's names work.

    Raises:
        PadError: If `mode` is unknown, or has the wrong length. Nothing is changed then.

    Example:
        >>> conv = convert(nn.Conv2d(3, 8, 3, padding=1), ("edge", "wrap"))
        >>> conv(torch.ones(1, 3, 4, 4)).shape
        torch.Size([1, 8, 4, 4])
    """
    if not isinstance(model, nn.Module):
        raise PadTypeError(f"convert takes a torch.nn.Module, not a {type(model).__name__}")
    survey = _Survey(model, _checked(mode))
    for module, padding_mode in survey.changes.items():
        change_class(module)
        set_padding_mode(module, padding_mode)
    for reason, names in survey.left.items():
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        warn(f"convert leaves {', '.join(names[:_MOST_NAMES])}{more} unchanged: {reason}")
    if mode is not None and not survey.changes and not survey.left:
        warn("convert found no padded convolution module, so mode has no effect")
    return model


def _checked(mode: Any) -> Any:
    if is_sequence(mode):
        if not len(mode):
            raise PadError("mode needs one entry for each spatial axis, but has none")
        return tuple(_name(name) for name in mode)
    return None if mode is None else _name(mode)


def _name(mode: Any) -> str:
    return check_mode(OUR_NAMES.get(mode, mode) if isinstance(mode, str) else mode, WINDOW_MODES)


class _Survey:
    """Lists the changes to make, without making any, so that an error leaves the model intact."""

    def __init__(self, model: nn.Module, mode: str | tuple[str, ...] | None) -> None:
        self.mode = mode
        self.changes: dict[nn.Module, Any] = {}  # each module's new `padding_mode`
        self.left: dict[str, list[str]] = {}  # the names of skipped modules, by the reason
        self.names = {module: name or "the model" for name, module in model.named_modules()}
        self.uses = Counter(module for _, module in model.named_modules(remove_duplicate=False))
        self.followers: dict[nn.Module, list[Any]] = {}
        for first, second in _neighbours(model):
            if _base(first) in _PADS and isinstance(second, _CONVS):
                self.followers.setdefault(first, []).append(second)
        for module in self.names:
            if isinstance(module, _CONVS):
                self.look_at_conv(module)
            elif _base(module) in _PADS:
                self.look_at_pad(module)
            elif isinstance(module, torch.jit.ScriptModule) and not list(module.children()):
                if "Conv" in module.original_name:
                    self.leave(module, "TorchScript cannot be changed")
            elif mode and isinstance(module, _TRANSPOSED) and any(module.padding):
                self.leave(module, "a transposed convolution has no padding mode")
            elif mode and type(module).__module__.startswith("torch.ao.") and _is_padded(module):
                self.leave(module, "a quantized convolution cannot be changed")
            elif mode and isinstance(module, Pad):
                self.leave(module, "a tensorpad.nn.Pad keeps the mode that it was given")

    def look_at_conv(self, conv: Any) -> None:
        takes_mode = self.mode is not None and any(border_widths(conv))
        if (takes_mode or conv.padding_mode != "zeros") and self.can_change(conv):
            count = len(conv.kernel_size)
            self.changes[conv] = self.new_mode(conv, count) if takes_mode else conv.padding_mode

    def look_at_pad(self, pad: Any) -> None:
        own, convs = getattr(pad, "padding_mode", _PADS[_base(pad)]), self.followers.get(pad, [])
        count = len(pad.padding) // 2
        if not any(pad.padding) or (self.mode is None and (not convs or own == "zeros")):
            return
        pads_more = any(count > len(conv.kernel_size) for conv in convs)
        if self.mode and len(convs) < self.uses[pad]:
            self.leave(pad, "a pad's mode is changed only before a convolution in a Sequential")
        elif self.mode and (pads_more or getattr(pad, "value", None)):
            self.leave(pad, "a pad keeps its mode if it pads channels, or with a nonzero value")
        elif self.can_change(pad):
            self.changes[pad] = self.new_mode(convs[0], count) if self.mode else own
            for conv in filter(self.can_change, convs):
                self.changes.setdefault(conv, conv.padding_mode)

    def new_mode(self, conv: Any, count: int) -> Any:
        """Return the mode on the last `count` axes of `conv`, by PyTorch's name if it has one."""
        axes = len(conv.kernel_size)
        modes = self.mode if isinstance(self.mode, tuple) else (str(self.mode),) * axes
        if len(modes) != axes:
            raise PadError(
                f"mode needs one entry for each of the {axes} spatial axes of {self.name(conv)}, "
                f"but has {len(modes)}"
            )
        modes = modes[-count:]
        return _TORCH_NAMES.get(modes[0], modes) if len(set(modes)) == 1 else modes

    def can_change(self, module: nn.Module) -> bool:
        kind = module.original if isinstance(module, Converted) else type(module)
        for method in FORWARD_METHODS:
            usual = getattr(_base(module), method, None)
            if method in vars(module) or getattr(kind, method, None) is not usual:
                self.leave(module, f"a module with its own {method} may do its own padding")
                return False
        return True

    def leave(self, module: nn.Module, reason: str) -> None:
        if (name := self.name(module)) not in self.left.setdefault(reason, []):
            self.left[reason].append(name)

    def name(self, module: nn.Module) -> str:
        return f"{self.names[module]} ({type(module).__name__})"


def _is_padded(module: nn.Module) -> bool:
    return hasattr(module, "padding_mode") and any(getattr(module, "padding", ()))


def _base(module: nn.Module) -> Any:
    """Return PyTorch's class of convolution or pad that `module` belongs to, if any."""
    kinds: list[type] = [*_CONVS, *_PADS]
    return next((kind for kind in kinds if isinstance(module, kind)), None)


def _neighbours(module: nn.Module) -> Iterator[tuple[nn.Module, nn.Module]]:
    """Yield each pair of consecutive layers in a `Sequential`, also across nested ones."""
    for _, parent in module.named_modules(remove_duplicate=False):
        if isinstance(parent, nn.Sequential):
            for first, second in pairwise(parent):
                yield _layer_at(first, -1), _layer_at(second, 0)


def _layer_at(module: nn.Module, end: int) -> nn.Module:
    return _layer_at(module[end], end) if isinstance(module, nn.Sequential) and module else module
