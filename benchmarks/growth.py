"""How compile time grows when a kernel is made ten times longer, in several ways."""

import os
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
from measurements import publish, table

KERNEL = """\
import mtiac
import mtiac.language as tl

@mtiac.jit
def kernel(x, out, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    v = tl.load(x + i, mask=i < n)
{}
    tl.store(out + i, v, mask=i < n)
"""
STEPS = {
    "Float arithmetic": "    v = v * 1.5 + {}.0",
    "Integer arithmetic": "    v = ((v.to(tl.int32) ^ {}) * 3).to(tl.float32)",
    "Loads and stores": "    tl.store(out + i + {0} * n, tl.load(x + i + {0} * n, mask=i < n) + v, mask=i < n)",
    "Branches": "    if n > {0}:\n        v = v * 2 + {0}.0",
    "Loops": "    for t in range(n):\n        v += tl.load(x + i + t + {}, mask=i < n)",
}
SHORT, LONG = 20, 200


def seconds(step: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.py")
        file.write_text(KERNEL.format("\n".join(map(step.format, range(count)))))
        kernel, start = runpy.run_path(str(file))["kernel"], time.process_time()
        kernel.warmup(np.zeros(4, np.float32), np.zeros(4, np.float32), 3, grid=(1,))
        return time.process_time() - start


def main() -> None:
    os.environ["MTIAC_CACHE"] = "off"
    seconds(STEPS["Loops"], 1)  # which imports the compiler
    times = {name: (seconds(step, SHORT), seconds(step, LONG)) for name, step in STEPS.items()}
    rows = [(name, short, long, f"{long / short:.0f}") for name, (short, long) in times.items()]
    method = f"""
        A kernel repeats one step {SHORT} or {LONG} times, and is compiled to an ELF with no cache. These are seconds of
        CPU time. With many branches or loops, LLVM's own time grows faster than the kernel.
    """
    figures = table(("Steps of", f"{SHORT} steps, s", f"{LONG} steps, s", "Growth"), rows)
    publish("Compiling a longer kernel", "python benchmarks/growth.py", method, figures)


if __name__ == "__main__":
    main()
