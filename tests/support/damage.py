"""Seeded truncations and byte flips of a model file, put through the real commands."""

import os
import random
import time
from collections import Counter
from pathlib import Path

from click.testing import CliRunner

from tensorpad.cli import main


def damaged_copies(content, count, seed=0):
    generator = random.Random(seed)
    for _ in range(count):
        if generator.random() < 0.15:
            yield content[: generator.randrange(len(content))]
            continue
        copy = bytearray(content)
        for _ in range(generator.randint(1, 3)):
            copy[generator.randrange(len(copy))] ^= generator.choice([1, 2, 4, 8, 32, 64, 128, 255])
        yield bytes(copy)


def survives_damage(path, *arguments, count=100, seed=0, model=None):
    """Run `inspect` and `lower` on damaged copies of `path`, and count the exit statuses.

    Each run must succeed, or fail with a one-line message and no output file. Give `model` if the
    commands take the folder that holds `path`. The variable TENSORPAD_FUZZ_CASES overrides `count`.
    """
    path, model = Path(path), Path(model or path)
    original, statuses, slowest = path.read_bytes(), Counter(), 0
    count = int(os.environ.get("TENSORPAD_FUZZ_CASES", count))
    for number, content in enumerate(damaged_copies(original, count, seed)):
        path.write_bytes(content)
        output = model.with_name(f"lowered{number}{model.suffix}")
        for command in (["inspect", "--json"], ["lower", "-o", output]):
            line, start = list(map(str, [*command, model, *arguments])), time.monotonic()
            result = CliRunner().invoke(main, line, catch_exceptions=False)
            slowest = max(slowest, time.monotonic() - start)
            assert result.exit_code in (0, 1, 2), number
            if result.exit_code == 2:
                assert len(result.output.splitlines()) == 1, (number, result.output)
                assert "did not finish" not in result.output, number
                assert not output.exists(), number
            statuses[result.exit_code] += 1
    path.write_bytes(original)
    print(f"{count} damaged copies of {path.name}: {dict(statuses)}, slowest {slowest:.1f} s")
    return statuses
