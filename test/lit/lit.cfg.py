"""Runs the RUN lines of every .mlir and .py file here, with `mtiac`, `filecheck` and `not` from lit's environment."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path

import lit.formats

config = globals()["config"]  # lit supplies it
config.name = "mtiac"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py"]
config.excludes = ["lit.cfg.py", "Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(__file__).parents[2] / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), config.environment["PATH"]])
config.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")  # as pytest sees it
config.environment["MTIAC_CACHE"] = "off"  # the user's is left alone, and every pass runs
config.substitutions.append((r"\bFileCheck\b", "filecheck"))
lower = [sys.executable, Path(__file__).parent / "Inputs" / "lower.py"]
config.substitutions.append(("%lower", " ".join(shlex.quote(str(each)) for each in lower)))
