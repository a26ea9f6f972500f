"""Run the benchmarks, and rewrite the tables in docs/performance.md and the chart.

It needs Linux, the packages in benchmarks/requirements.txt and an otherwise idle machine.
Each script runs in its own process, so that its settings and threads cannot affect the next.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import textwrap
import time
from importlib.metadata import version
from pathlib import Path

from tensorpad import _native

FOLDER = Path(__file__).resolve().parent
PAGE = FOLDER.parent / "docs" / "performance.md"
# Each section's commands. Where there are several, their rows go into one table.
SECTIONS = {
    "pads": ["common.py pads --chart ../docs/speed.png"],
    "windows": ["common.py windows"],
    "jobs": ["jobs.py"],
    "drop-in": ["drop_in.py"],
    "random": ["drawn_pads.py", "sweep.py", "sweep.py --planes"],
    "batches": ["batches.py", "helpers.py"],
    "convolutions": ["convolutions.py"],
    "other-calls": [
        "torch_cpu.py",
        "computed_modes.py",
        "small_calls.py",
        "jax_jit.py",
        "dialects.py",
    ],
    "dask": ["dask_large.py"],
    "conditions": ["conditions.py"],
    "models": ["models.py"],
    "gpu-host": ["gpu_cost.py --only host"],
}
# Virtual machines often hide the processor's full name, but not its family and model numbers.
GENERATIONS = {
    "family 25, model 1": "Zen 3",
    "family 25, model 17": "Zen 4",
    "family 26, model 2": "Zen 5",
}


def describe_machine():
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    name = cpu.get("model name", platform.machine())
    if "cpu family" in cpu:
        numbers = f"family {cpu['cpu family']}, model {cpu['model']}"
        name += f" ({GENERATIONS.get(numbers, numbers)})"
    if "hypervisor" in cpu.get("flags", ""):
        name += ", in a virtual machine"
    settings = _native.settings()
    packages = re.findall(r"^[\w-]+", (FOLDER / "requirements.txt").read_text(), re.M)
    versions = ", ".join(f"{package} {version(package)}" for package in ["tensorpad", *packages])
    items = (
        f"- Machine: {len(os.sched_getaffinity(0))} cores of an {name}. "
        f"tensorpad uses {settings['threads']} threads and its `{settings['isa']}` kernel.",
        f"- Software: Linux, Python {platform.python_version()}, {versions}.",
    )
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, items))


def split_page(name):
    """Return the text before a section's marked block, the block, and the text after it."""
    pattern = rf"(.*<!-- begin {name} -->\n)(.*?)(<!-- end -->.*)"
    found = re.fullmatch(pattern, PAGE.read_text("utf-8"), re.S)
    if not found:
        sys.exit(f"{PAGE} has no block from <!-- begin {name} --> to <!-- end -->")
    return found.groups()


def write_block(name, text):
    before, _, after = split_page(name)
    PAGE.write_text(f"{before}\n{text}\n\n{after}", "utf-8")


def run_script(command):
    """Return the lines of Markdown that a script prints."""
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONUTF8": "1"}
    output = subprocess.check_output(
        [sys.executable, *command.split()], cwd=FOLDER, env=environment, encoding="utf-8"
    )
    return output.strip().splitlines()


def run_section(name):
    lines, *other_tables = map(run_script, SECTIONS[name])
    for _headings, _rule, *rows in other_tables:
        lines += rows
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"all by default: {', '.join(SECTIONS)}")
    names = parser.parse_args().sections
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    machine = describe_machine()
    if split_page("machine")[1].strip() != machine:
        if names:
            parser.error("the page is from another machine or other versions; run all sections")
        for name in SECTIONS:  # a run that fails halfway must not leave the old figures
            write_block(name, "Not measured on this machine.")
        write_block("machine", machine)
    failed = []
    for name in names or SECTIONS:
        start = time.monotonic()
        try:
            write_block(name, run_section(name))
        except subprocess.CalledProcessError:
            failed.append(name)
        print(f"== {name}: {time.monotonic() - start:.0f} s", flush=True)
    if failed:
        sys.exit(f"These sections failed, and were not updated: {' '.join(failed)}")


if __name__ == "__main__":
    main()
