"""A core's stack is as large as its code needs."""

import numpy as np
import pytest

from mtiac.codegen.backend import build_elf, metadata_in
from mtiac.codegen.c.clang import CKernel
from mtiac.codegen.stacks import StacksDoNotFit
from mtiac.runtime.launching.executable import Executable
from mtiac.runtime.settings import active_settings
from mtiac.sim.launch import simulate
from mtiac.target.machine import default_machine, with_keys
from mtiac.target.metadata import Entry, Metadata

METADATA = Metadata("k", (), (Entry(0, "main", 0, 1024),), 5000)
ONE_PE = with_keys(default_machine(), {"chip.rows": 1, "chip.columns": 1})


def with_frame(size, alignment=8):
    text = f"""define void @main(ptr %launch, i64 %pe) {{
      %frame = alloca [{size} x i8], align {alignment}
      %byte = getelementptr i8, ptr %frame, i64 %pe
      store volatile i8 1, ptr %byte
      ret void
    }}"""
    return build_elf(text, METADATA, ONE_PE)


def test_a_stack_that_is_large_enough_stays():
    assert metadata_in(with_frame(900)).entries == METADATA.entries


@pytest.mark.parametrize(("size", "alignment"), [(1100, 8), (4000, 8), (8192, 8), (70_001, 8), (200_000, 1024)])
def test_one_that_is_not_moves_past_the_buffers(size, alignment):
    (entry,) = metadata_in(elf := with_frame(size, alignment)).entries
    assert entry.stack_offset >= METADATA.local_bytes and size <= entry.stack_bytes < 1.4 * size
    assert simulate(elf, (1, 1, 1), [], [], ONE_PE).instructions


def test_one_that_local_memory_cannot_hold_is_refused():
    with pytest.raises(StacksDoNotFit, match=r"k needs 500,\d+ bytes of stack"):
        with_frame(400_000)


@pytest.mark.parametrize(
    "keys",
    [{"local.bytes": 65_536, "vector.register_bytes": 512}, {"local.bytes": 50_000, "vector.register_bytes": 1024}],
)
def test_the_buffers_or_the_vectors_shrink_to_make_room(keys, define, use_settings, clang, tmp_path):
    use_settings(machine_keys=keys | {"chip.rows": 1, "chip.columns": 1})
    body = "i = tl.arange(0, 16384); v = tl.load(x + i); tl.store(x + i, libdevice.pow(v, v + 1))"
    x = np.linspace(1, 2, 16384, dtype=np.float32)
    compiled = define(body, "x")[(1,)](direct := x.copy())
    np.testing.assert_allclose(direct, x ** (x + 1), rtol=1e-6)

    (file := tmp_path / "k.c").write_text(compiled.asm["c"], encoding="utf-8")
    built = CKernel(str(file), active_settings().machine())
    Executable(built.elf, built.metadata)[(1,)](x)
    np.testing.assert_array_equal(x, direct)
    assert '{ key = "dpe.tile", value = 32 }' in compiled.asm["c"] and "register_bytes" not in compiled.asm["c"]
