"""`tp.pad` against `jnp.pad`, both under `jax.jit`.

`jnp.pad` is also timed against a second compilation of itself, to show the noise of the method.
"""

import jax
import jax.numpy as jnp
from tables import print_groups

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
    speed_ups, noise = {}, {}
    for workload in WORKLOADS:
        array = jnp.asarray(workload.make_input())
        pads = {"jnp": jnp.pad, "ours": tp.pad, "again": jnp.pad}
        calls = {name: compiled(pad, workload, array) for name, pad in pads.items()}
        assert (calls["ours"]() == calls["jnp"]()).all()
        seconds = race(calls, rounds=15, rest_seconds=0.001)
        speed_ups[workload.name] = seconds["jnp"] / seconds["ours"]
        noise[workload.name] = seconds["jnp"] / seconds["again"]
    print_groups(
        [
            ("JAX arrays under `jit`", "`jnp.pad`", speed_ups),
            ("`jnp.pad` under `jit`, to show the noise", "itself", noise),
        ]
    )


if __name__ == "__main__":
    main()
