"""Runs whole models from examples/pytorch on a device, and writes their section of docs/measurements.md.

python benchmarks/models/run.py [NAME...] [--results FILE]

With a file, the models that it already holds are not run again, unless they are named.
An example checks itself, and leaves what is to be measured in `profile`, or by name in `profiles`.
"""

import argparse
import json
import multiprocessing
import resource
import runpy
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

from mtiac.profile.wording import rounded

sys.path.insert(0, str(Path(__file__).parents[1]))
from measurements import publish, table

EXAMPLES = Path(__file__).parents[2] / "examples" / "pytorch"
CASES = {  # a description, and the example with its arguments
    "decoder": ("Two layers of Llama 3.2 1B, 127 tokens", "decoder.py"),
    "llama-2-7b": ("Llama 2 7B, timing only", "decoder.py llama-2-7b --unfilled"),
    "llama-3-8b": ("Llama 3 8B, timing only", "decoder.py llama-3-8b --unfilled"),
    "resnet": ("ResNet-50, 4 images", "resnet.py"),
    "vit": ("ViT-B/16, 2 images", "vit.py"),
    "experts": ("Two layers of 8 experts, 256 tokens", "experts.py"),
    "dlrm": ("A DLRM with 1 GB of tables, 512 samples", "large_tables.py"),
}
HEADS = ("Model", "Launches", "Microseconds", "FLOPs", "Of the DPEs' peak", "DRAM bytes", "Of DRAM's rate", "Bound")
METHOD = """
    Each is an example in `examples/pytorch/`, in BF16 under `strict`, so nothing runs on the host. It is checked
    against eager PyTorch, and its second call is measured. Those that are timing only have weights that were never
    filled, so they check no result, and their one call decodes the 128th token. The bound is that of most of the
    cycles. The last two columns are what the whole example costs the host, with the compile, every call and the check.
    Of the experts' tokens nine in ten must agree, since a rounding may route a near tie otherwise.
"""


def measure(description, command):
    """In a process of its own, so that its time and memory are its own."""
    sys.argv = command.split()
    with redirect_stdout(sys.stderr):
        left = runpy.run_path(str(EXAMPLES / sys.argv[0]), run_name="__main__")
    cost = round(time.process_time()), f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f}"
    profiles = left.get("profiles") or {"": left["profile"]}
    return [(description + f": {part}" * bool(part), *figures(each), *cost) for part, each in profiles.items()]


def figures(profile):
    assert profile.chip_share == 1, profile.headline()
    machine, modules = profile.machine, profile.modules
    flops, dram = sum(each.flops for each in modules), sum(each.dram_bytes for each in modules)
    of_peak = flops / profile.cycles / (2 * machine.dpe.fp16_macs_per_cycle * machine.chip.pes)
    of_rate = dram / profile.cycles / machine.dram.bytes_per_cycle
    work = rounded(flops), f"{of_peak:.1%}", rounded(dram), f"{of_rate:.1%}"
    return len(profile.launches), round(profile.microseconds), *work, next(iter(profile.bounds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--results", type=Path)
    flags = parser.parse_args()
    if unknown := set(flags.names) - set(CASES):
        parser.error(f"there is no {', '.join(unknown)}; the models are {', '.join(CASES)}")
    results = json.loads(flags.results.read_text()) if flags.results and flags.results.exists() else {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for name in flags.names or [each for each in CASES if each not in results]:
            results[name] = processes.submit(measure, *CASES[name]).result()
            if flags.results:
                flags.results.write_text(json.dumps(results))
    rows = table((*HEADS, "CPU seconds", "GiB of RAM"), [row for name in CASES for row in results.get(name, ())])
    publish("Whole models", "python benchmarks/models/run.py", METHOD, rows, whole=results.keys() >= CASES.keys())
