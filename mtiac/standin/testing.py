"""`triton.testing`: benchmarks in the simulator's time."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mtiac.language import dtypes
from mtiac.runtime.arguments.arrays import element_type, is_torch
from mtiac.runtime.bench import do_bench, notice
from mtiac.runtime.settings import active_settings
from mtiac.target.errors import MtiacError
from mtiac.target.writing import write_whole


def do_bench_cudagraph(
    fn: Callable[[], Any], rep: int = 20, grad_to_none: Any = None, quantiles: Any = None, return_mode: str = "mean"
) -> Any:
    return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Compare arrays or tensors. A tolerance may be a function of `x`'s type."""
    atol, rtol = (each(x.dtype) if callable(each) else each for each in (atol, rtol))
    actual, desired = (each.detach().double().numpy() if is_torch(each) else np.asarray(each, float) for each in (x, y))
    np.testing.assert_allclose(actual, desired, rtol or 0, 1e-2 if atol is None else atol, err_msg=err_msg)


def get_dram_gbps(device: Any = None) -> float:
    machine = active_settings().machine()
    return machine.dram.bytes_per_cycle * machine.chip.clock_ghz


def get_max_tensorcore_tflops(dtype: Any, clock_rate: float | None = None, device: Any = None) -> float:
    """The peak of `tl.dot` on the DPEs. `clock_rate` is in kHz, and is the machine's unless given."""
    element, dpe = element_type("dtype", dtype), active_settings().machine().dpe
    if element == dtypes.int8:
        return _tflops(2 * dpe.int8_macs_per_cycle, clock_rate)
    if element == dtypes.float32:  # three BF16 products, at the default precision
        return _tflops(2 * dpe.fp16_macs_per_cycle / 3, clock_rate)
    if element in (dtypes.float16, dtypes.bfloat16) or element.is_fp8():
        return _tflops(2 * dpe.fp16_macs_per_cycle, clock_rate)
    raise MtiacError(f"the DPE has no rate for {element}; it multiplies int8, FP8, fp16, bf16 and fp32")


def get_max_simd_tflops(dtype: Any, clock_rate: float | None = None, device: Any = None) -> float:
    """The peak of elementwise arithmetic on the SEs, at one operation for each element."""
    if (element := element_type("dtype", dtype)) not in (dtypes.float16, dtypes.bfloat16, dtypes.float32):
        raise MtiacError(f"the SE has no rate for {element}; its arithmetic is in fp16, bf16 and fp32")
    return _tflops(active_settings().machine().se.elements_per_cycle, clock_rate)


def _tflops(per_pe_and_cycle: float, kilohertz: float | None) -> float:
    chip = active_settings().machine().chip
    return per_pe_and_cycle * chip.pes * (chip.clock_ghz * 1e6 if kilohertz is None else kilohertz) * 1e-9


def nvsmi(attrs: Sequence[str]) -> list[int]:
    """Of what `nvidia-smi` tells, the clocks in MHz. The chip has only one."""
    for name in attrs:
        if not name.startswith("clocks."):
            raise MtiacError(f"nvsmi cannot give `{name}`: the simulated chip tells only its clock")
    return [round(active_settings().machine().chip.clock_ghz * 1e3)] * len(attrs)


@dataclass
class Benchmark:
    """A sweep: a row for each of `x_vals`, and a column for each of `line_vals`. The rest describes a plot."""

    x_names: Sequence[str]
    x_vals: Sequence[Any]
    line_arg: str
    line_vals: Sequence[Any]
    line_names: Sequence[str]
    plot_name: str
    args: Mapping[str, Any] = field(default_factory=dict)
    xlabel: str = ""
    ylabel: str = ""
    x_log: bool = False
    y_log: bool = False
    styles: Any = None


@dataclass
class Mark:
    fn: Callable[..., Any]
    benchmarks: Benchmark | Sequence[Benchmark]

    def run(
        self,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        *,
        diff_col: bool = False,
        save_precision: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Print each sweep's table or save it as CSV. No plot is drawn. Other keywords go to the function."""
        if not active_settings().benchmarks:
            notice(f"skipped the sweep {self.fn.__name__}, which may take long; mtiac run --benchmarks runs it")
            return None
        tables = []
        for sweep in [self.benchmarks] if isinstance(self.benchmarks, Benchmark) else self.benchmarks:
            table = [[*sweep.x_names, *sweep.line_names], *(self._row(sweep, x, kwargs) for x in sweep.x_vals)]
            if diff_col and len(sweep.line_names) == 2:
                table = [[*table[0], "Diff"], *([*row, row[-1] - row[-2]] for row in table[1:])]
            if print_data or show_plots:
                _print_table(sweep.plot_name, table)
            if save_path:
                _save_table(Path(save_path, f"{sweep.plot_name}.csv"), table, save_precision)
            tables.append(table)
        if not (return_df and find_spec("pandas")):
            return None
        frames = [import_module("pandas").DataFrame(rows, columns=header) for header, *rows in tables]
        return frames[0] if isinstance(self.benchmarks, Benchmark) else frames

    def _row(self, sweep: Benchmark, x: Any, kwargs: Mapping[str, Any]) -> list[Any]:
        point = list(x) if isinstance(x, list | tuple) else [x] * len(sweep.x_names)
        named = {**dict(zip(sweep.x_names, point, strict=True)), **sweep.args, **kwargs}
        results = [self.fn(**named, **{sweep.line_arg: line}) for line in sweep.line_vals]
        return point + [result[0] if isinstance(result, list | tuple) else result for result in results]


def perf_report(benchmarks: Benchmark | Sequence[Benchmark]) -> Callable[[Callable[..., Any]], Mark]:
    return lambda fn: Mark(fn, benchmarks)


def _save_table(path: Path, table: Sequence[Sequence[Any]], digits: int | None) -> None:
    text = io.StringIO()
    rows = [[f"{x:.{digits}f}" if isinstance(x, float) and digits is not None else x for x in row] for row in table]
    csv.writer(text).writerows(rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.getvalue().encode())


def _print_table(title: str, table: Sequence[Sequence[Any]]) -> None:
    cells = [[f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    print(f"{title}:", *("  ".join(map(str.rjust, row, widths)) for row in cells), sep="\n")
