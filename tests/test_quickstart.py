import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


def test_quickstart(capsys):
    runpy.run_path(str(ROOT / "examples/quickstart.py"))
    printed = capsys.readouterr().out
    assert "reflect: [3 2 1 2 3 4 3 2 1]" in printed
    assert "(50, 70, 3) -> (64, 96, 3) -> (50, 70, 3)" in printed


def test_the_picture_of_the_modes_is_current(tmp_path):
    image = pytest.importorskip("PIL.Image")
    runpy.run_path(str(ROOT / "examples/draw_modes.py"))["main"](tmp_path / "modes.png")
    with image.open(tmp_path / "modes.png") as drawn, image.open(ROOT / "docs/modes.png") as kept:
        difference = np.abs(np.asarray(drawn, int) - kept)
    assert difference[:-52].mean() < 0.1  # above the labels, whose font varies with Pillow
