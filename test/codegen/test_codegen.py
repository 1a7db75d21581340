"""Code generation and linking, judged by readers that are not ours: pyelftools, binutils and QEMU."""

import io
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

from mtiac.codegen.backend import assembly, build_elf
from mtiac.target.errors import CompileError
from mtiac.target.machine import default_machine
from mtiac.target.metadata import SECTION, Entry, Metadata, Parameter
from mtiac.target.registers import CODE_BASE, SCALAR_CORE, VECTOR_CORE

ENTRIES = (Entry(SCALAR_CORE, "first", 0, 1024), Entry(VECTOR_CORE, "second", 1024, 1024))
METADATA = Metadata("both", (Parameter("x", "*fp32"),), ENTRIES, 2048)

BOTH_CORES = """
@table = internal constant [4 x i64] [i64 3, i64 1, i64 4, i64 15]

define void @square(ptr %p) noinline {
  %x = load <32 x float>, ptr %p, align 4
  %y = fmul <32 x float> %x, %x
  store <32 x float> %y, ptr %p, align 4
  ret void
}
define void @first(ptr %p, i64 %pe) !dbg !3 {
  call void @square(ptr %p), !dbg !5
  %at = getelementptr i64, ptr @table, i64 %pe, !dbg !6
  %n = load i64, ptr %at, !dbg !6
  call void @llvm.memset.p0.i64(ptr %p, i8 7, i64 %n, i1 false), !dbg !6
  ret void, !dbg !6
}
define void @second(ptr %p, i64 %pe) !dbg !4 {
  call void @square(ptr %p), !dbg !7
  store volatile i64 %pe, ptr inttoptr (i64 -2048 to ptr), !dbg !8
  ret void, !dbg !8
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_Python, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "kernel.py", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "first", file: !1, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "second", file: !1, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 11, column: 5, scope: !3)
!6 = !DILocation(line: 12, column: 5, scope: !3)
!7 = !DILocation(line: 21, column: 5, scope: !4)
!8 = !DILocation(line: 22, column: 5, scope: !4)
!9 = !DISubroutineType(types: !{})
"""


def build(text, entries=ENTRIES[:1]):
    return build_elf(text, replace(METADATA, entries=entries), default_machine())


@pytest.fixture(scope="module")
def image():
    return build(BOTH_CORES, ENTRIES)


def functions(image):
    symbols = ELFFile(io.BytesIO(image)).get_section_by_name(".symtab").iter_symbols()
    return [symbol for symbol in symbols if symbol["st_info"]["type"] == "STT_FUNC"]


def binutils(tool, *flags, image, folder):
    if not shutil.which(f"riscv64-linux-gnu-{tool}"):
        pytest.skip("needs binutils-riscv64-linux-gnu")
    (folder / "kernel.elf").write_bytes(image)
    done = subprocess.run([f"riscv64-linux-gnu-{tool}", *flags, folder / "kernel.elf"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_it_is_an_executable_at_the_code_address_with_its_metadata(image):
    elf = ELFFile(io.BytesIO(image))
    assert (elf["e_type"], elf["e_machine"]) == ("ET_EXEC", "EM_RISCV")
    assert [segment["p_flags"] for segment in elf.iter_segments("PT_LOAD")] == [5, 4]
    assert elf.get_segment(0)["p_vaddr"] == CODE_BASE % 2**64
    stored = Metadata.from_json(elf.get_section_by_name(SECTION).data().decode())
    assert stored.machine and replace(stored, machine=()) == METADATA
    assert sorted(symbol.name for symbol in functions(image)) == ["first", "memset", "second", "square", "square"]


def test_the_line_table_gives_each_core_its_own_lines(image):
    dwarf = ELFFile(io.BytesIO(image)).get_dwarf_info()
    rows = [row.state for unit in dwarf.iter_CUs() for row in dwarf.line_program_for_CU(unit).get_entries()]
    lines = {
        symbol.name: {row.line for row in rows if row and 0 <= row.address - symbol["st_value"] < symbol["st_size"]}
        for symbol in functions(image)
    }
    assert {11, 12} <= lines["first"] and not {21, 22} & lines["first"]
    assert {21, 22} <= lines["second"]


def test_readelf_has_no_complaint(image, tmp_path):
    text = binutils("readelf", "--all", "--debug-dump", image=image, folder=tmp_path)
    assert "kernel.py" in text and "corrupt" not in text.lower()


def test_objdump_decodes_every_instruction_and_finds_its_line(image, tmp_path):
    text = binutils("objdump", "-dl", image=image, folder=tmp_path)
    assert "kernel.py:12" in text and "kernel.py:22" in text and "vfmul.vv" in text
    assert re.search(r"\bj(al)?r\b.*<memset>", text)
    assert not re.search(r"\.(4byte|word|insn)", text)
    assert {len(word) for word in re.findall(r"^f{8}\w{8}:\t(\w+)", text, re.MULTILINE)} == {8}  # none compressed


def test_only_the_vector_core_gets_vector_instructions_even_from_a_shared_function():
    def has_vectors(entry):
        text = assembly(BOTH_CORES, replace(METADATA, entries=(entry,)), default_machine())
        return bool(re.search(r"^\tv\w+", text, re.MULTILINE))

    assert [has_vectors(entry) for entry in ENTRIES] == [False, True]


def test_the_vector_length_comes_from_the_machine():
    machine = default_machine()
    narrow = replace(machine, vector=replace(machine.vector, register_bytes=16))
    assert "e32, m2" in assembly(BOTH_CORES, METADATA, machine)
    assert "e32, m8" in assembly(BOTH_CORES, METADATA, narrow)


def test_a_loop_stays_one_loop_and_calls_nothing():
    text = """define void @first(ptr %p) {
    entry:
      br label %loop
    loop:
      %i = phi i64 [0, %entry], [%next, %loop]
      %at = getelementptr i32, ptr %p, i64 %i
      store i32 0, ptr %at
      %next = add i64 %i, 1
      %more = icmp ult i64 %next, 4096
      br i1 %more, label %loop, label %done
    done:
      ret void
    }"""
    code = assembly(text, replace(METADATA, entries=(Entry(VECTOR_CORE, "first", 0, 1024),)), default_machine())
    assert code.count("\tsw\t") == 1 and "memset" not in code


@pytest.mark.parametrize(
    ("globals_", "body", "message"),
    [
        ("declare void @printf()", "call void @printf()", "needs printf"),
        ("", 'call void asm sideeffect "nop", ""()', "inline assembly"),
        ("@count = global i64 0", "store volatile i64 1, ptr @count", "writable globals"),
        ("", "%x = add i64 %y, 1", "LLVM rejects"),
    ],
)
def test_what_cannot_be_built_is_an_error_and_no_abort(globals_, body, message):
    with pytest.raises(CompileError, match=message):
        build(f"{globals_}\ndefine void @first() {{\n{body}\nret void\n}}")
