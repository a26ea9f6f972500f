"""Outside limits on the number of threads: OpenMP's setting, cgroups and threadpoolctl."""

import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


def allowed_threads(root: str = "") -> int:
    """Return the least of `OMP_NUM_THREADS` and the CPU quotas, or 0 if there is none."""
    limits = _quotas(root)
    with suppress(ValueError):  # ignore a bad value, which OpenMP itself reports
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    return min((limit for limit in limits if limit > 0), default=0)


def _quotas(root: str) -> list[int]:
    """Return the CPU quotas, rounded up, of the process's cgroup and of its ancestors."""
    quotas = []
    for line in _read(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # In a container, the path may be the host's while the container's own group is mounted as
        # the root. So try every prefix of the path.
        names = path.rstrip("/").split("/")
        for depth in range(len(names)):
            folder = "/".join([root, "sys/fs/cgroup", controllers, *names[1 : depth + 1]])
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            with suppress(ValueError):  # no such file, or the quota is "max"
                quota, period = map(int, " ".join(_read(f"{folder}/{f}") for f in files).split())
                quotas.append(math.ceil(quota / period))
    return quotas


def _read(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read())
    return ""


def when_imported(name: str, needed: str, join: Callable[[Any], None]) -> None:
    """Call `join` with a module once someone imports it, if it has the attribute `needed`."""

    def offer(module: ModuleType | None) -> None:
        if hasattr(module, needed):
            join(module)

    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            offer(module)

    class Finder:
        def find_spec(self, wanted: str, path: Any, target: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name) if wanted == name else None
            if spec is not None and type(spec.loader) is SourceFileLoader:
                spec.loader = Loader(name, spec.loader.path)
            return spec

    if name in sys.modules:
        offer(sys.modules[name])
    else:
        sys.meta_path.insert(0, Finder())
