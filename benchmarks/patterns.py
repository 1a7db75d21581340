"""What slow patterns cost, and what the examples' cures and extensions gain: python benchmarks/patterns.py"""

import io
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path

import ml_dtypes
import numpy as np
from measurements import publish, table

import mtiac
import mtiac.language as tl

COMMAND = "python benchmarks/patterns.py"
EXAMPLES = Path(__file__).parents[1] / "examples"
ROWS, WIDTH = 64, 4096
X = np.random.default_rng(0).integers(-999, 999, (ROWS, WIDTH)).astype(np.float32)


@mtiac.jit
def by_row(x, out, WIDTH: tl.constexpr, KIND: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places)
    if KIND == "atomic_add":
        tl.atomic_add(out + places, row)
    elif KIND == "sort":
        tl.store(out + places, tl.sort(row))
    elif KIND == "argmax":
        tl.store(out + places, row + tl.argmax(row, 0))
    elif KIND == "max":
        tl.store(out + places, row + tl.max(row, 0))
    else:
        tl.store(out + places, row)


def rows_cycles(kind: str, answer: np.ndarray) -> int:
    out = np.zeros_like(X)
    cycles = by_row[(ROWS,)](X, out, WIDTH, kind).report.cycles
    np.testing.assert_array_equal(out, answer)
    return cycles


def product_cycles(dtype: type) -> int:
    size, matmul = 1024, runpy.run_path(str(EXAMPLES / "matmul.py"))["matmul"]
    a, b = np.random.default_rng(0).integers(-2, 3, (2, size, size)).astype(np.float32)
    out = np.empty((size, size), np.float16)
    run = matmul[size // 128, size // 128](a.astype(dtype), b.astype(dtype), out, size, size, size, 128, 128, 64)
    np.testing.assert_array_equal(out, a @ b)
    return run.report.cycles


def slow_patterns() -> None:
    copy, argmax = rows_cycles("copy", X), rows_cycles("argmax", X + X.argmax(1, keepdims=True))
    rows = [
        ("`tl.atomic_add`", rows_cycles("atomic_add", X), "`tl.store`", copy),
        ("`tl.sort`", rows_cycles("sort", np.sort(X)), "A copy", copy),
        ("`tl.argmax`", argmax, "`tl.max`", rows_cycles("max", X + X.max(1, keepdims=True))),
        ("`tl.dot` in FP8", product_cycles(ml_dtypes.float8_e4m3fn), "In FP16", product_cycles(np.float16)),
    ]
    method = f"""
        Some of [what is slow](porting.md#what-is-slow), each beside the nearest thing that is not. Each of {ROWS}
        programs takes a row of {WIDTH:,} FP32 elements. The product is 1024 cubed, and its FP8 is E4M3.
    """
    figures = table(("Pattern", "Cycles", "Beside", "Cycles", "Times"), [(*row, row[1] / row[3]) for row in rows])
    publish("Slow patterns", COMMAND, method, figures)


def printed_by(example: str) -> str:
    with redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(EXAMPLES / example), run_name="__main__")
    return printed.getvalue().strip()


def examples() -> None:
    sys.path.insert(0, str(EXAMPLES))
    method = "Each line of `examples/tuning.py` is one kernel before and after a change."
    publish("Habits and their cures", COMMAND, method, f"```\n{printed_by('tuning.py')}\n```")
    cases = {
        "reduction_network.py": "One number from each of 64 PEs is added up",
        "broadcast.py": "A 512-cubed product, and one that splits K",
        "slices.py": "A moving average of 24 taps",
        "hints.py": "An exponential, on two PEs",
    }
    rows = [
        (f"`{name}`", what, "<br>".join(printed_by(f"extensions/{name}").split("\n"))) for name, what in cases.items()
    ]
    method = "What the examples of [the MTIA extensions](extensions.md) print."
    publish("The extensions", COMMAND, method, table(("In `examples/extensions/`", "Kernel", "Result"), rows))


if __name__ == "__main__":
    slow_patterns()
    examples()
