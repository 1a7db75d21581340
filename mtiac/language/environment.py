"""The environment variables of Triton's that we heed. A script may set them midway, so each use reads them afresh."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    name: str

    def get(self) -> str | None:
        return os.environ.get(self.name)


@dataclass(frozen=True)
class Switch:
    name: str

    def get(self) -> bool:
        return os.environ.get(self.name, "").lower() in ("1", "true", "on", "yes", "y")


DEBUG = Switch("TRITON_DEBUG")
PRINT_AUTOTUNING = Switch("TRITON_PRINT_AUTOTUNING")
ALLOW_NON_CONSTEXPR_GLOBALS = Switch("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")
F32_DEFAULT = Variable("TRITON_F32_DEFAULT")
