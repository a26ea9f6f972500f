"""Evidence that a lowered model computes what the original did, from the format's own runtime."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import MissingExtraError, PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models import feeds
from tensorpad.models.formats import one_line
from tensorpad.models.formats.base import Change, Comparison, Feed, Model
from tensorpad.models.pads import Input, Pad, Shape, padded_shape
from tensorpad.models.steps import Step
from tensorpad.models.worker import WorkerError, isolated
from tensorpad.ops.pad import pad as pad_array

# After a fold, sums run in another order. An output may then differ by this share of its
# largest magnitude, by the size of its type in bytes.
ROUNDING = {2: 1e-2, 4: 1e-4, 8: 1e-9}
MAX_BORDER = 1 << 25
_GUESSING_SECONDS = 1


class VerificationError(PadError):
    """The lowered model differs from the original, or the two could not be compared."""


class _LoadError(WorkerError):
    """The runtime refuses a model before it has seen any input."""


class Rewrite(NamedTuple):
    pad: Pad
    steps: tuple[Step, ...]


class _Run(NamedTuple):
    feed: Feed
    outputs: Sequence[Any]


def require_modest_borders(pads: Sequence[Pad]) -> None:
    """One damaged byte can make a width absurd. Say so at once, rather than fill the memory."""
    for pad in pads:
        if pad.spec is not None and pad.sizes is not None:
            sizes = tuple(size or 1 for size in pad.sizes)
            grown = math.prod(max(size or 0, 0) for size in padded_shape(sizes, pad.spec))
            if grown - math.prod(sizes) > MAX_BORDER:
                raise VerificationError(
                    f"{pad.label} adds over {MAX_BORDER} elements, too many to verify; "
                    "if that is meant, pass --no-verify"
                )


def verify(
    model: Model,
    lowered: Path,
    rewrites: Sequence[Rewrite],
    changes: Sequence[Change],
    inputs: Sequence[Input],
    given: Mapping[str, NDArray[Any]],
) -> str:
    """Compare the whole models and each changed part, and say what was shown."""
    if not changes:
        return "unchanged, so not run"
    trust_original = not any(
        rule.applies_to(pad, pad.all_traits()) for pad, _ in rewrites for rule in model.defects
    )
    exact = all(change.exact for change in changes)
    try:
        outcome = _check_model(model, lowered, inputs, given, exact, trust_original)
    except _LoadError as error:
        _check_parts(model, rewrites, changes)
        raise VerificationError(
            f"{model.runtime} cannot load the model, with any --input; no changed Pad fails "
            f"its own check, and --no-verify writes the result: {error}"
        ) from error
    _check_parts(model, rewrites, changes)
    return f"{outcome}, on made-up weights: the file has none" if model.lacks_weights else outcome


def _check_parts(model: Model, rewrites: Sequence[Rewrite], changes: Sequence[Change]) -> None:
    _check_rewrites(model, rewrites)
    _check_changes(model, changes)


def _check_rewrites(model: Model, rewrites: Sequence[Rewrite]) -> None:
    """Run each rewrite by itself, and compare it with `tp.pad`."""
    for pad, steps in dict.fromkeys(rewrites):
        assert pad.spec is not None and pad.sizes is not None
        if not steps:
            continue
        spec = pad.spec.replace(fill=pad.fill if pad.spec.uses_fill else None)
        with _blaming(f"the rewrite of {pad.label} cannot be checked on {model.runtime}"):
            probe = model.probe(pad, steps)
            dtype = pad.dtype or "float32"
            found = isolated(_differs_from_pad, type(model), probe, spec, pad.sizes, dtype)
        _require_none(found, f"the rewrite of {pad.label}")


def _check_changes(model: Model, changes: Sequence[Change]) -> None:
    """Run each cleaned or folded part by itself, before and after."""
    seen = set()
    for change in changes:
        if change.comparison is None:
            continue
        with _blaming(f"the change to {change.pad} cannot be checked on {model.runtime}"):
            comparison = change.comparison()
            if isinstance(comparison.after, bytes):
                if comparison in seen:
                    continue
                seen.add(comparison)
            found = isolated(_parts_differ, type(model), comparison, change.exact)
        _require_none(found, f"{change.pad}, {change.action},")


def _check_model(
    model: Model,
    lowered: Path,
    inputs: Sequence[Input],
    given: Mapping[str, NDArray[Any]],
    exact: bool,
    trust_original: bool,
) -> str:
    """Run both whole models, and say what was shown."""
    kind, size = type(model), sum(map(_bytes_in, model.files))
    reference = model.path if trust_original else lowered
    try:
        runs = isolated(_first_runs, kind, reference, inputs, given, model_bytes=size)
    except WorkerError as error:
        if trust_original and isinstance(error, _LoadError):
            raise
        raise VerificationError(
            f"{model.runtime} cannot run the {'original' if trust_original else 'lowered'} model; "
            f"give inputs that it accepts with --input, or pass --no-verify: {error}"
        ) from error
    if not trust_original:
        return f"each rewrite equals tp.pad on {model.runtime}, which mishandles the original"
    with _blaming(f"the lowered model fails on {model.runtime}"):
        found = isolated(_differs, kind, lowered, runs, exact, model_bytes=size)
    _require_none(found, "the lowered model")
    agreement = "bit for bit" if exact else "within rounding"
    sets = "1 set" if len(runs) == 1 else f"{len(runs)} sets"
    return f"outputs agree {agreement} on {model.runtime}, for {sets} of inputs"


def difference(expected: Any, actual: Any, exact: bool) -> str | None:
    """Say how two outputs differ, if they do. An output may be a list or dict of arrays."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys():
        expected, actual = list(expected.values()), [actual[key] for key in expected]
    if isinstance(expected, (list, tuple)):
        if not isinstance(actual, (list, tuple)) or len(expected) != len(actual):
            return "another number of outputs"
        found = (difference(*pair, exact) for pair in zip(expected, actual, strict=True))
        return next(filter(None, found), None)
    expected, actual = np.asarray(expected), np.asarray(actual)
    if expected.shape != actual.shape or expected.dtype != actual.dtype:
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind != "f":
        same = expected == actual if expected.dtype.kind == "O" else _same_bits(expected, actual)
    else:
        same = _same_bits(expected, actual) | (np.isnan(expected) & np.isnan(actual))
        if not exact:
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            with np.errstate(all="ignore"):
                same |= np.abs(expected - actual) <= ROUNDING[expected.itemsize] * scale
    wrong = same.size - np.count_nonzero(same)
    return f"other values in {wrong} of {same.size} elements" if wrong else None


def _same_bits(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    raw = np.dtype((np.void, first.itemsize))
    return np.asarray(first.view(raw) == second.view(raw))


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except MissingExtraError:
        raise
    except PadError as error:
        raise VerificationError(f"{subject}; --no-verify skips the check: {error}") from error


def _require_none(found: str | None, subject: str) -> None:
    if found:
        raise VerificationError(f"verification failed, nothing written: {subject} gives {found}")


def _bytes_in(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


# The rest runs in the child process.


def _first_runs(
    kind: type[Model], source: Any, inputs: Sequence[Input], given: Mapping[str, NDArray[Any]]
) -> list[_Run]:
    """Return the first two feeds that the model accepts, with its outputs."""
    try:
        run = kind.runner(source)
    except MissingExtraError:
        raise
    except Exception as error:
        raise _LoadError(one_line(error)) from error
    runs, errors = [], []
    times: list[float] = []
    for feed in feeds.candidates(inputs, given):
        start = time.process_time()
        try:
            runs.append(_Run(feed, run(feed)))
        except Exception as error:
            errors.append(error)
        times.append(time.process_time() - start)
        # A broken model fails at every size, and more slowly at each.
        if len(runs) == 2 or sum(times) > _GUESSING_SECONDS + 20 * times[0]:
            break
    if not runs:
        raise errors[0]
    return runs


def _differs(kind: type[Model], source: Any, runs: Sequence[_Run], exact: bool) -> str | None:
    run = kind.runner(source)
    found = (difference(list(outputs), list(run(feed)), exact) for feed, outputs in runs)
    return next(filter(None, found), None)


def _parts_differ(kind: type[Model], comparison: Comparison, exact: bool) -> str | None:
    run, runs, random = kind.runner(comparison.before), [], np.random.default_rng(0)
    dynamic = any(not isinstance(size, int) for e in comparison.inputs for size in e.shape or ())
    for length in (comparison.least_size, comparison.least_size + 3)[: 1 + dynamic]:
        feed = {}
        for name, declared, dtype, _ in comparison.inputs:
            shape = tuple(size if isinstance(size, int) else length for size in declared or ())
            feed[name] = feeds.sample(shape, dtype, random, varied=True)
        runs.append(_Run(feed, run(feed)))
    return _differs(kind, comparison.after, runs, exact)


def _differs_from_pad(
    kind: type[Model], probe: Any, spec: PadSpec, shape: Shape, dtype: str
) -> str | None:
    runs, random = [], np.random.default_rng(0)
    for extra in (0, 3) if None in shape else (0,):
        sizes = tuple(
            _least_size(spec, axis) + extra if size is None else size
            for axis, size in enumerate(shape)
        )
        if math.prod(size or 0 for size in padded_shape(sizes, spec)) > feeds.MAX_ELEMENTS:
            raise PadError(f"its output has over {feeds.MAX_ELEMENTS} elements")
        data = feeds.sample(sizes, dtype, random, varied=True)
        runs.append(_Run({"x": data}, [pad_array(data, spec)]))
    return _differs(kind, probe, runs, exact=True)


def _least_size(spec: PadSpec, axis: int) -> int:
    before, after = spec.widths[axis]
    mirrored = max(before, after, 0) if spec.modes[axis] in ("reflect", "symmetric") else 0
    return 1 + mirrored - min(before, 0) - min(after, 0)
