"""How many SASS instructions the threads of a launch execute.

The assembler notes the line of PTX that each instruction came from, and `ptx.py` tells how often
each line is passed. So idle programs, idle threads and every trip of every loop are counted.
"""

import re
import subprocess
import tempfile
from functools import cache
from statistics import median_high

import triton

from support.gpu import ptx
from tensorpad.backends.torch.gpu_axes import GAPPED


def instructions(launched):
    """Return the instruction counts for the interior (a plain copy) and for the border."""
    counts, plan = [0, 0], launched.plan
    for (deal, *_), (moves_words, *kinds) in zip(plan.numbers, plan.variant[0], strict=True):
        is_interior = moves_words or max(kinds) <= GAPPED
        passes = ptx.count_lines(launched, range(deal[0], deal[1]))
        counts[not is_interior] += _executed(launched.kernel, passes) * ptx.WARP
    return counts


def _executed(kernel, passes):
    code = ptx.parse(kernel.asm["ptx"])[0]
    known = {one.line for one in code if one.modifiers[:1] != ["param"]}
    total, shares = 0, {}
    for block in _blocks(kernel):
        if accesses := [line for line, name in block if name in ("LDG", "STG")]:
            # Divide the block's instructions among its loads and stores. An unrolled loop has
            # several copies of one access, and the most expensive copy counts.
            for line in accesses:
                shares[line] = max(shares.get(line, 0), len(block) / len(accesses))
        elif runs := [passes[line] for line, _ in block if line in known]:
            # The median, because the assembler moves some instructions in from other blocks.
            total += median_high(runs) * len(block)
    assert shares.keys() <= {one.line for one in code if one.modifiers[:1] == ["global"]}
    return total + sum(passes[line] * share for line, share in shares.items())


@cache
def _blocks(kernel):
    """Return the basic blocks, as a line of PTX and a name for each instruction."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.nvdisasm.path, "-c", "-gp", file.name]
        listing = subprocess.check_output(command, text=True)
    blocks, line = [[]], 0
    for text in listing.splitlines():
        if found := re.search(r'ptx_txt", line (\d+)', text):
            line = int(found[1])
        elif text.startswith(".L_"):
            blocks.append([])
        elif (found := re.search(r"\*/\s+(?:@\S+\s+)?(\w+)", text)) and found[1] != "NOP":
            blocks[-1].append((line, found[1]))
            if found[1] in ("BRA", "EXIT"):
                blocks.append([])
    return blocks
