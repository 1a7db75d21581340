"""What the command line asks of every compile and launch. Child processes inherit it through the environment."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mtiac.passes.options import OPTION_NAMES, Options
from mtiac.runtime.hooks import on_machine_read
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, default_machine, load_machine, with_keys

if TYPE_CHECKING:
    from mtiac.passes.manager import Instruments

VARIABLE = "MTIAC_SETTINGS"
TILE_KEYWORDS = ("tile_height", "tile_width", "base_pe")
# A launch may set these.
SIMULATION_KEYWORDS = ("dram", "check", "profile", "timing_only", "jitter", "cycle_limit", *TILE_KEYWORDS)
# Options that tune the code for NVIDIA's or AMD's GPUs. All are accepted, and only enable_fp_fusion is heeded.
GPU_OPTIONS = (
    *("num_warps", "num_stages", "num_ctas", "maxnreg", "warp_size", "cluster_dims", "min_shared_mem", "clc"),
    *("enable_fp_fusion", "enable_reflect_ftz", "allow_flush_denorm", "sanitize_overflow", "instrumentation_mode"),
    *("launch_cooperative_grid", "launch_pdl", "extern_libs", "ir_override", "ptx_version", "ptx_options", "sched4reg"),
    *("num_buffers_warp_spec", "num_consumer_groups", "reg_dec_producer", "reg_inc_consumer", "stream"),
    *("waves_per_eu", "matrix_instr_nonkdim", "kpack", "schedule_hint", "llvm_fn_attrs", "wgp_cu_mode"),
    *("arch", "backend_name", "supported_fp8_dtypes", "max_num_imprecise_acc_default", "fpsan_homomorphic_casts"),
)


@dataclass(frozen=True)
class Settings:
    machine_file: str | None = None  # or the name of a built-in machine
    machine_keys: dict[str, float] = field(default_factory=dict)  # such as `chip.rows`, laid over the file
    options: dict[str, str] = field(default_factory=dict)  # compiler options; a launch's keywords override them
    dram: list[str] = field(default_factory=list)  # kernel parameters to hold in DRAM
    device: bool = False  # launches outside every `Device` share the process's own
    check: bool = False
    profile: bool = False
    timing_only: bool = False
    debugger: bool = False  # only `first_process` heeds it
    jitter: int | None = None
    cycle_limit: int | None = None
    tile_height: int | None = None
    tile_width: int | None = None
    base_pe: int | None = None
    trace_file: str | None = None
    first_process: int | None = None  # the id of the one that writes `trace_file`; others write files beside it
    print_after_all: bool = False
    print_after: list[str] = field(default_factory=list)
    dump_dir: str | None = None
    time_passes: bool = False
    benchmarks: bool = False  # run `perf_report` sweeps
    as_cuda: bool = False  # PyTorch and Triton answer as if the chip were a CUDA device
    cuda_capability: str = "8.9"  # which it then claims
    log_file: str | None = None  # gets a line of JSON for each launch
    jobs: int | None = None  # the most local processes for trials
    scheduler: str | None = None  # the address of a Dask cluster for them

    def machine(self) -> Machine:
        on_machine_read()
        return _machine(self.machine_file, tuple(self.machine_keys.items()))

    def capability(self) -> tuple[int, int]:
        if not (parts := re.fullmatch(r"([0-9]{1,2})\.([0-9])", self.cuda_capability)):
            raise MtiacError(f"a CUDA capability is written as 8.9 or 10.0, not '{self.cuda_capability}'")
        return int(parts[1]), int(parts[2])

    def workers(self) -> tuple[int | None, str | None]:
        """`jobs` and `scheduler`. Without either, the environment gives them."""
        if self.jobs or self.scheduler:
            return self.jobs, self.scheduler
        jobs = os.environ.get("MTIAC_JOBS", "").strip()
        if jobs and not (jobs.isascii() and jobs.isdigit() and int(jobs)):
            raise MtiacError(f"MTIAC_JOBS must be a number of processes, 1 or more, not '{jobs}'")
        return int(jobs) if jobs else None, os.environ.get("MTIAC_SCHEDULER", "").strip() or None

    def instruments(self, verify: bool = False) -> "Instruments":
        from mtiac.passes.manager import Instruments

        return Instruments(
            print_after_all=self.print_after_all,
            print_after=tuple(self.print_after),
            dump_dir=Path(self.dump_dir) if self.dump_dir else None,
            time_passes=self.time_passes,
            verify=verify,
        )

    def compiler_options(self, keywords: Mapping[str, object]) -> Options:
        """The options in force for a launch with these keywords."""
        flags = {name: value for name, value in self.options.items() if name not in GPU_OPTIONS}
        if self.check:
            flags.setdefault("check", "1")
        if not self._fuses(keywords.get("enable_fp_fusion")):
            flags["fuse_arithmetic"] = "0"
        own = {name: keywords[name] for name in OPTION_NAMES if name in keywords}
        if callable(own.get("pid_mapping")):  # it becomes part of the kernel
            del own["pid_mapping"]
        return Options.parse(flags | own)

    def _fuses(self, asked: object) -> bool:
        """What becomes of `enable_fp_fusion`, the one GPU option that changes results."""
        from mtiac.language import environment  # the language is slow to load

        asked = self.options.get("enable_fp_fusion") if asked is None else asked
        if isinstance(asked, str):
            asked = Options.parse({"fuse_arithmetic": asked}).fuse_arithmetic
        return bool(environment.FP_FUSION.get() if asked is None else asked) and not environment.NO_FP_FUSION.get()

    def validate(self) -> None:
        """Refuse a mistaken flag now, and not at the first launch."""
        self.machine()
        self.capability()
        self.compiler_options({})
        if scheduler := self.workers()[1]:
            from mtiac.runtime.tuning.workers import check_address

            check_address(scheduler)
        if self.print_after:
            from mtiac.dialects import mlir_context
            from mtiac.passes.manager import parse_pipeline

            with mlir_context():
                parse_pipeline(",".join(self.print_after), self.machine())
        if self.dump_dir:
            try:
                os.makedirs(self.dump_dir, exist_ok=True)
            except OSError as error:
                raise MtiacError(f"cannot make the folder {self.dump_dir}: {error.strerror}") from None

    def activate(self) -> None:
        """Put them in force, here and in the processes started from now on."""
        _in_force()[0] = self
        os.environ[VARIABLE] = json.dumps(asdict(self))


def active_settings() -> Settings:
    return _in_force()[0]


@cache
def _in_force() -> list[Settings]:
    """Holds the process's one `Settings`, which are at first those that it inherited."""
    return [Settings(**json.loads(os.environ.get(VARIABLE, "{}")))]


@cache
def _machine(file: str | None, keys: tuple[tuple[str, float], ...]) -> Machine:
    if keys:
        return with_keys(_machine(file, ()), dict(keys))
    return load_machine(file) if file else default_machine()
