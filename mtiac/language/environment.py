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
    default: str = "0"

    def get(self) -> bool:
        return os.environ.get(self.name, self.default).lower() in ("1", "true", "on", "yes", "y")


DEBUG = Switch("TRITON_DEBUG")
PRINT_AUTOTUNING = Switch("TRITON_PRINT_AUTOTUNING")
ALLOW_NON_CONSTEXPR_GLOBALS = Switch("TRITON_ALLOW_NON_CONSTEXPR_GLOBALS")
FP_FUSION = Switch("TRITON_DEFAULT_FP_FUSION", default="1")
NO_FP_FUSION = Switch("TRITON_FORCE_DISABLE_FP_FUSION")
ALWAYS_COMPILE = Switch("TRITON_ALWAYS_COMPILE")
CACHE_AUTOTUNING = Switch("TRITON_CACHE_AUTOTUNING")
F32_DEFAULT = Variable("TRITON_F32_DEFAULT")


def read_by_compiles() -> tuple[object, ...]:
    """Those that the frontend reads itself. The rest reach a compile as its options."""
    return F32_DEFAULT.get(), ALLOW_NON_CONSTEXPR_GLOBALS.get()
