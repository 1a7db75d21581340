"""Writes a case, with the reference's results, as a script that needs only mtiac; and runs that script."""

import base64
import io
import re
import runpy
import tempfile
import textwrap
import traceback
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from .case import HELPERS

TEMPLATE = """\
import base64
import io
import tempfile

import ml_dtypes
import numpy as np

import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice
from mtiac.runtime.settings import Settings

{helpers}
@mtiac.jit
def kernel({parameters}):
{body}


def main(data):
    arrays = {{name: data[name].view(dtype).copy() for name, dtype in {dtypes}.items()}}
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as machine:
        print({machine!r}, file=machine, flush=True)
        # Races are always looked for. The use of masked-off lanes is, if the launch says `check=True`.
        Settings(machine_file=machine.name, check=True, options={{"check": "0"}}).activate()
        kernel[{grid}]({arguments})
    for name, found in arrays.items():
        expected, error = data[name + "_after"].view(found.dtype), data[name + "_error"]
        with np.errstate(all="ignore"):
            close = (error > 0) & (abs(found.astype(float) - expected.astype(float)) <= error)
            right = (found == expected) | ((found != found) & (expected != expected)) | close | (error == np.inf)
        wrong = np.flatnonzero(~right)[:8]
        assert right.all(), f"wrong results\\n{{name}}{{wrong}} is {{found[wrong]}}, not {{expected[wrong]}}"
"""
# Each array before and after the launch, and how far each element may be from the latter.
ENDING = """

DATA = {data!r}

if __name__ == "__main__":
    main(np.load(io.BytesIO(base64.b64decode(DATA))))
"""
PROGRAM = "tl.program_id(0) + tl.num_programs(0) * (tl.program_id(1) + tl.num_programs(1) * tl.program_id(2))"
CYCLE_LIMIT = 50_000_000


@dataclass(frozen=True)
class Failure:
    kind: str  # alike for failures that probably have one cause
    details: str


def _source(case, outcomes):
    """The kernel first moves each pointer so that the lowest element that it touches is the array's first."""
    arguments, prologue = {name: repr(each) for name, each in case.used(case.numbers).items()}, []
    for name, array in case.used(case.arrays).items():
        owner = array.alias_of or name
        rows, pitch = outcomes[owner].before.shape
        origin = array.start - outcomes[owner].low
        skipped = origin if array.alias_of and 0 < origin < pitch and owner in case.used(case.arrays) else 0
        arguments[name] = f"arrays[{owner!r}]" + (f"[{skipped}:]" if skipped else "")
        if origin != skipped:
            arguments[f"{name}_origin"] = repr(origin - skipped)
            prologue.append(f"{name} += {name}_origin")
        if rows > 1:
            prologue.append(f"{name} += program * {pitch}")
    if any("program" in line for line in prologue):
        prologue.insert(0, f"program = {PROGRAM if len(case.grid) > 1 else 'tl.program_id(0)'}")
    keywords = case.keywords | {"cycle_limit": CYCLE_LIMIT}
    if "dram" in keywords:
        keywords["dram"] = [name for name in keywords["dram"] if name in arguments]
    spelled = [f"{name}={each if str(each) in HELPERS else repr(each)}" for name, each in keywords.items()]
    return TEMPLATE.format(
        helpers="".join(f"\n@mtiac.jit\n{each}\n\n" for each in case.used(HELPERS).values()),
        parameters=", ".join(arguments),
        body=textwrap.indent("\n".join([*prologue, case.body]), "    "),
        dtypes={name: each.before.dtype.name for name, each in outcomes.items()},
        machine="\n".join(f"{key} = {value}" for key, value in case.machine.items()),
        grid=case.grid,
        arguments=", ".join([*arguments.values(), *spelled]),
    )


def _data(outcomes):
    data = {}
    for name, each in outcomes.items():
        data[name], data[f"{name}_after"] = each.before.ravel().view(np.uint8), each.after.ravel().view(np.uint8)
        data[f"{name}_error"] = each.error.ravel()
    return data


def standalone(case, outcomes):
    packed = io.BytesIO()
    np.savez_compressed(packed, **_data(outcomes))
    return _source(case, outcomes) + ENDING.format(data=base64.b64encode(packed.getvalue()).decode())


def check(case, outcomes):
    """Compiles and simulates the case. Gives a `Failure`, or None if the results are the reference's."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict("os.environ", MTIAC_CACHE="off"):
        path = Path(folder, "kernel.py")
        path.write_text(_source(case, outcomes))
        try:
            # A pass that fails saves its input in a temporary file, which should go with the folder.
            with mock.patch("tempfile.tempdir", folder):
                runpy.run_path(str(path))["main"](_data(outcomes))
        except Exception as error:
            line = str(error).partition("\n")[0].rpartition("error: ")[2]
            kind = f"{type(error).__name__}: {re.sub(r'-?(0x)?[0-9][0-9a-f,]*', 'N', line)[:100]}"
            return Failure(kind, "".join(traceback.format_exception(error, limit=-6)))
    return None
