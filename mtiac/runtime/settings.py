"""What the command line asks of every compile and launch. Child processes inherit it through the environment."""

import json
import os
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mtiac.target.machine import Machine, default_machine, load_machine

if TYPE_CHECKING:
    from mtiac.passes.manager import Instruments

VARIABLE = "MTIAC_SETTINGS"


@dataclass(frozen=True)
class Settings:
    machine_file: str | None = None
    options: dict[str, str] = field(default_factory=dict)  # compiler options; a launch's keywords override them
    dram: list[str] = field(default_factory=list)  # kernel parameters to hold in DRAM
    print_after_all: bool = False
    print_after: list[str] = field(default_factory=list)
    dump_dir: str | None = None
    time_passes: bool = False
    log_file: str | None = None  # gets a line of JSON for each launch

    def machine(self) -> Machine:
        return _load_machine(self.machine_file) if self.machine_file else default_machine()

    def instruments(self, verify: bool = False) -> "Instruments":
        from mtiac.passes.manager import Instruments

        return Instruments(
            print_after_all=self.print_after_all,
            print_after=tuple(self.print_after),
            dump_dir=Path(self.dump_dir) if self.dump_dir else None,
            time_passes=self.time_passes,
            verify=verify,
        )

    def activate(self) -> None:
        os.environ[VARIABLE] = json.dumps(asdict(self))


def active_settings() -> Settings:
    return Settings(**json.loads(os.environ.get(VARIABLE, "{}")))


@cache
def _load_machine(file: str) -> Machine:
    return load_machine(Path(file))
