"""`tp.pad` against `jnp.pad`, both under `jax.jit`. A ratio above 1 is in tensorpad's favour.

The last column races `jnp.pad` against a second compilation of itself: it shows the noise.
"""

from statistics import geometric_mean

import jax
import jax.numpy as jnp

import tensorpad as tp
from tensorpad.bench.timing import race
from tensorpad.bench.workloads import WORKLOADS


def compiled(pad, workload, array):
    keywords = {"constant_values": workload.fill} if workload.mode == "constant" else {}
    function = jax.jit(lambda x: pad(x, workload.widths, workload.mode, **keywords))
    function(array).block_until_ready()
    return lambda: function(array).block_until_ready()


def main():
    jax.config.update("jax_enable_x64", True)
    print(f"{'workload':16}{'jnp.pad, us':>12}{'tensorpad':>11}{'jnp.pad again':>15}")
    ratios = []
    for workload in WORKLOADS:
        array = jnp.asarray(workload.make_input())
        pads = {"jnp": jnp.pad, "ours": tp.pad, "again": jnp.pad}
        calls = {name: compiled(pad, workload, array) for name, pad in pads.items()}
        assert (calls["ours"]() == calls["jnp"]()).all()
        seconds = race(calls, rounds=15, rest_seconds=0.001)
        ours, again = seconds["jnp"] / seconds["ours"], seconds["jnp"] / seconds["again"]
        ratios.append((ours, again))
        print(f"{workload.name:16}{seconds['jnp'] * 1e6:12.0f}{ours:11.2f}{again:15.2f}")
    ours, again = map(geometric_mean, zip(*ratios, strict=True))
    print(f"{'geometric mean':28}{ours:11.2f}{again:15.2f}")


if __name__ == "__main__":
    main()
