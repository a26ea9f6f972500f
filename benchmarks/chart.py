"""The chart of the README and docs/performance.md."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from tensorpad.bench.peers import FLOOR, OURS, fastest_peer

# The background is opaque, so that the text can be read on a dark page too.
PAPER, INK, GRID = "#f6f3ec", "#262a42", "#dcd8ce"
# The shapes differ as well as the colours. NumPy's ring still shows where it is the fastest peer.
STYLES = {
    "tensorpad": {"marker": "o", "color": "#0b6fa4", "markersize": 8.5, "zorder": 4},
    "fastest of NumPy, PyTorch, JAX, OpenCV, onnxruntime": {"marker": "D", "color": "#d9701a"},
    "NumPy": {"marker": "o", "color": "#5c5f70", "markersize": 10, "markerfacecolor": "none"},
}


def draw(results, path):
    """Draw each workload's times as multiples of a copy's, from {name: a result of `measure`}."""
    over_copy = np.array(
        [
            [times[who] / times[FLOOR] for who in (OURS, fastest_peer(times), "numpy")]
            for times in results.values()
        ]
    )
    over_copy = np.vstack([over_copy, np.exp(np.log(over_copy).mean(axis=0))])
    rows = [*range(len(results)), len(results) + 0.4]
    figure = Figure((8.4, 5.1), dpi=180, facecolor=PAPER, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.14, h_pad=0.08)
    axes = figure.subplots(subplot_kw={"facecolor": PAPER, "xscale": "log"})
    axes.hlines(rows, over_copy.min(axis=1), over_copy.max(axis=1), "#b9b6ae", linewidth=1)
    for (label, style), column in zip(STYLES.items(), over_copy.T, strict=True):
        axes.plot(column, rows, linestyle="none", label=label, **style)
    axes.axvline(1, color=INK, linewidth=1.2, zorder=1)
    axes.text(1, -1.1, "memory copy", color=INK, ha="center")
    ticks = [0.5, 1, 2, 5, 10, 20, 50, 100, 200]
    limits = axes.get_xlim()
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.set_yticks(rows, [*results, "geometric mean"])
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.set(xlim=limits, ylim=(rows[-1] + 0.7, -0.8))
    axes.set_xlabel("Time of a pad / time of a memory copy (log scale; left is faster)", color=INK)
    axes.minorticks_off()
    axes.tick_params(length=0, colors=INK)
    axes.grid(axis="x", color=GRID)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, labelcolor=INK)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    picture.quantize(64, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
