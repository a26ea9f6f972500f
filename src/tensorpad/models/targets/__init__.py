"""Targets: what an accelerator's Pad accepts, read from one TOML file each.

`NAME.toml` is a target. `NAME.FORMAT.toml` takes its place for models of that format.
"""

import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.modes import COPY_MODES, check_mode
from tensorpad.models.compilers import COMPILERS
from tensorpad.models.pads import TRAITS
from tensorpad.models.rules import Effect, Rule

_FOLDER = Path(__file__).parent
_ANSWER = "answer"  # true, false or "unknown"
_PROFILE_KEYS: dict[str, Any] = {
    "name": str,
    "based_on": str,
    "description": str,
    "version": str,
    "source": str,
    "confirmed": bool,
    "formats": [str],
    "notes": [str],
    "runtime_widths": _ANSWER,
    "runtime_fill": _ANSWER,
    "nonzero_fill": _ANSWER,
    "dynamic_fill": bool,
    "fill_dtypes": [str],
    "gather": bool,
    "dynamic_shapes": bool,
    "through_onnxruntime": bool,
    "compiler": str,
    "accelerator": str,
    "dtypes": [str],
    "max_width": int,
    "max_rank": int,
    "max_opset": int,
    "modes": dict,
    "rules": [dict],
}
_MODE_KEYS: dict[str, Any] = {"ranks": [int], "axes": [int], "overhang": int, "negative": _ANSWER}
_RULE_KEYS: dict[str, Any] = {field.name: [str] for field in fields(Rule)} | {
    "effect": str,
    "message": str,
    "ranks": [int],
    "padded_axes": [int],
    "min_padded_axes": int,
    "min_length": int,
    "min_width": int,
    "rewritable": bool,
}
_DTYPE = re.compile(r"bool|object|(u?int|b?float|complex)\d+(_\w+)?")
_TYPE_NAMES = {str: "a string", int: "an integer", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Target:
    """An accelerator's limits. They are `confirmed` if its real compiler or runtime showed them."""

    name: str
    limits: Limits
    rules: tuple[Rule, ...] = ()
    description: str = ""
    version: str = "unknown"
    source: str = ""
    confirmed: bool = False
    formats: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    dynamic_fill: bool = True  # whether it can make a fill block of dynamic size
    max_rank: int | None = None  # of Slice, Gather and Concat
    max_opset: int | None = None
    gather: bool = False  # whether rewrites may use Gather
    dynamic_shapes: bool = True  # whether it takes a Pad whose sizes are not fixed
    through_onnxruntime: bool = False  # whether onnxruntime does its constant folding
    compiler: str = ""  # the compiler that `--compile` runs
    accelerator: str = ""  # the chip to compile for
    fill_dtypes: tuple[str, ...] = ()  # the dtypes that a fill block may have; empty means any


def list_targets() -> list[Target]:
    """Return the built-in targets. One with several profiles appears once for each."""
    found = [_read(path, path.name.split(".")[0]) for path in _FOLDER.glob("*.toml")]
    return sorted(found, key=lambda target: (target.name, target.formats))


def load_target(target: str | os.PathLike[str], model_format: str = "") -> Target:
    """Return the built-in target of that name, or the profile in that TOML file."""
    files = {path.stem: path for path in _FOLDER.glob("*.toml")}
    name = os.fspath(target)
    if built_in := files.get(f"{name}.{model_format}") or files.get(name):
        return _read(built_in, name)
    if Path(name).suffix.lower() == ".toml" or Path(name).is_file():
        return _read(Path(name), Path(name).stem)
    names = ", ".join(sorted({stem.split(".")[0] for stem in files}))
    raise PadError(f"unknown target {name!r}; give a TOML file or one of {names}")


def _read(path: Path, name: str) -> Target:
    try:
        return _parse(tomllib.loads(path.read_text("utf-8-sig")), name)
    except OSError as error:
        raise PadError(f"cannot read the profile {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise PadError(f"{path} is not a valid profile: {error}") from error


def _parse(table: dict[str, Any], name: str) -> Target:
    profile = _checked(_with_base(table), _PROFILE_KEYS, "")
    if "modes" not in profile:
        raise PadError("it needs a table for each mode that is accepted, such as [modes.constant]")
    _check_dtypes(profile.get("dtypes", ()) + profile.get("fill_dtypes", ()))
    limits = Limits(
        {mode: _mode_limits(mode, entry) for mode, entry in profile.pop("modes").items()},
        nonzero_fill=profile.pop("nonzero_fill", None),
        max_width=profile.pop("max_width", None),
        dtypes=frozenset(profile.pop("dtypes", ())) or None,
    )
    rules = [_rule(entry) for entry in profile.pop("rules", ())]
    for trait, subject in (("runtime_widths", "widths"), ("runtime_fill", "fill")):
        supported = profile.pop(trait, None)
        if supported is None:
            message = f"it is unknown whether the {subject} may be set at run time"
            rules.append(Rule("unknown", message, traits=(trait,)))
        elif not supported:
            message = f"the {subject} must be constant, not set at run time"
            rules.append(Rule("refused", message, traits=(trait,)))
            rules += _unfolded(profile, subject)
    if not profile.get("dynamic_shapes", True):
        rules += _unfolded(profile, "shape")
    if "onnx" in profile.get("formats", ["onnx"]):
        effect: Effect = "refused" if profile.get("through_onnxruntime") else "unknown"
        message = "it is com.microsoft's Pad, not ONNX's standard one"
        rules.append(Rule(effect, message, traits=("nonstandard",)))
    if profile.get("compiler", "") not in ("", *COMPILERS):
        raise PadError(f"compiler must be one of {', '.join(COMPILERS)}")
    return Target(profile.pop("name", name), limits, tuple(rules), **profile)


def _unfolded(profile: dict[str, Any], subject: str) -> list[Rule]:
    """Return the rules for a `subject` that we can compute, but onnxruntime's folding cannot.

    `subject` is "widths", "fill" or "shape". The target needs it before the model runs.
    """
    if "onnx" not in profile.get("formats", ["onnx"]):
        return []
    way = f"the {subject} when that involves Q/DQ, float16 or a partly dynamic shape"
    traits = (f"unfolded_{subject}",)
    if profile.get("through_onnxruntime"):
        return [Rule("refused", f"onnxruntime does not work out {way}", traits=traits)]
    return [Rule("unknown", f"it is unknown whether the compiler works out {way}", traits=traits)]


def _with_base(table: dict[str, Any]) -> dict[str, Any]:
    """A profile that is `based_on` a built-in one adds to its rules and replaces its other keys."""
    if "based_on" not in table:
        return table
    name = table.pop("based_on")
    path = next((path for path in _FOLDER.glob("*.toml") if path.stem == name), None)
    if path is None:
        raise PadError(f"based_on must name a built-in target, not {name!r}")
    base = _with_base(tomllib.loads(path.read_text("utf-8")))
    rules = [*base.get("rules", ()), *_value(table.get("rules", []), [dict], "rules")]
    return base | table | {"rules": rules}


def _mode_limits(mode: str, table: Any) -> ModeLimits:
    check_mode(mode, COPY_MODES)
    entry = _checked(_value(table, dict, f"modes.{mode}"), _MODE_KEYS, f"modes.{mode}.")
    ranks = entry.get("ranks")
    if ranks is not None:
        if len(ranks) != 2 or ranks[0] > ranks[1]:
            raise PadError(f"modes.{mode}.ranks must be [lowest, highest]")
        entry["ranks"] = range(ranks[0], ranks[1] + 1)
    return ModeLimits(**({"negative": None} | entry))


def _rule(table: dict[str, Any]) -> Rule:
    entry = _checked(table, _RULE_KEYS, "rules.")
    if entry.get("effect") not in get_args(Effect) or "message" not in entry:
        raise PadError(f"a rule needs a message and an effect: {', '.join(get_args(Effect))}")
    for mode in entry.get("modes", ()):
        check_mode(mode, COPY_MODES)
    rule = Rule(**entry)
    _check_dtypes(rule.dtypes + rule.other_than_dtypes)
    # A misspelt trait would silently never match, so near misses are refused. Other unknown names
    # are allowed, because formats define traits of their own.
    for trait in rule.traits + rule.without_traits:
        if trait not in TRAITS and (meant := get_close_matches(trait.lower(), TRAITS, 1, 0.85)):
            raise PadError(f"unknown trait {trait!r}; did you mean {meant[0]!r}?")
    return rule


def _check_dtypes(names: Iterable[str]) -> None:
    for name in names:
        if not _DTYPE.fullmatch(name):
            raise PadError(f"unknown type {name!r}; use NumPy's names, such as float32 and uint8")


def _checked(table: dict[str, Any], kinds: dict[str, Any], prefix: str) -> dict[str, Any]:
    if unknown := [key for key in table if key not in kinds]:
        raise PadError(f"unknown key {prefix}{unknown[0]}; choose from {', '.join(kinds)}")
    return {key: _value(value, kinds[key], prefix + key) for key, value in table.items()}


def _value(value: Any, kind: Any, key: str) -> Any:
    if kind == _ANSWER:
        if value != "unknown" and type(value) is not bool:
            raise PadError(f'{key} must be true, false or "unknown"')
        return None if value == "unknown" else value
    if isinstance(kind, list):
        if not isinstance(value, list):
            raise PadError(f"{key} must be a list")
        return tuple(_value(entry, kind[0], f"each entry of {key}") for entry in value)
    if type(value) is not kind:
        raise PadError(f"{key} must be {_TYPE_NAMES[kind]}")
    return value
