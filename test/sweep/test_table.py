"""The CSV, which is a stored format."""

import pytest

from mtiac.sweep.table import CannotResume, Origin, Table

# As the first release that had sweeps wrote it. Never change it: a later format gets a sample of its own.
FORMAT_1 = """\
BLOCK,chip.rows,cycles,microseconds,grid,instructions,commands,busy.dma_in,busy.dma_out,busy.dpe,busy.se,busy.mlu,\
busy.re,busy.vector,bytes.sram,bytes.dram,error,source,arguments,setup,format
512,8,1351,1.001,10x1x1,4300,30,313,313,0,157,0,0,0,40000,0,,h0aa1a5ac937,h8bc93bd29aa,hde0ea4be5ec,1
1024,8,1476,1.093,5x1x1,3817,15,313,313,0,157,0,0,0,40000,0,,h0aa1a5ac937,h8bc93bd29aa,hde0ea4be5ec,1
"""
FAILED = '100,8,,,,,,,,,,,,,,,"größe.py:6:36: a block, of 100",hother,h8bc93bd29aa,hde0ea4be5ec,1\n'


def resumed(content, blocks=("512", "1024", "100")):
    points = [{"BLOCK": block, "chip.rows": "8"} for block in blocks]
    table = Table(points, Origin("h0aa1a5ac937", "h8bc93bd29aa", "hde0ea4be5ec"))
    table.resume(content.encode() if isinstance(content, str) else content)
    return table


@pytest.mark.parametrize(
    "saved", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n"), FORMAT_1.rstrip(), FORMAT_1 + "\n\n"]
)
def test_format_1_is_read_as_a_spreadsheet_saves_it_and_written_the_same(saved):
    table = resumed(saved)
    assert table.results({"BLOCK": "1024", "chip.rows": "8"})["cycles"] == "1476"
    assert table.text() == FORMAT_1


def test_a_last_line_that_is_cut_anywhere_is_dropped():
    header, first, last = FORMAT_1.splitlines(keepends=True)
    for line in (last.encode(), FAILED.encode()):
        for length in range(len(line) - 1):
            assert resumed((header + first).encode() + line[:length]).text() == header + first


def test_a_failed_row_is_dropped_whatever_made_it():
    assert resumed(FORMAT_1 + FAILED).text() == FORMAT_1


def test_the_rows_of_points_no_longer_asked_for_are_kept():
    assert resumed(FORMAT_1, blocks=["512"]).text() == FORMAT_1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FORMAT_1.replace(",1\n", ",2\n").replace("cycles", "ticks"), "has format 2, from a later mtiac"),
        (FORMAT_1.replace("BLOCK", "ROWS"), "sweeps ROWS, chip.rows, and this sweeps BLOCK, chip.rows"),
        (FORMAT_1.replace("1476", "many"), "damaged in row 3"),
        (FORMAT_1.replace("1351,", ""), "damaged in row 2"),
        (FORMAT_1.replace("h0aa", "h1aa"), "another version of the kernel's source"),
        (FORMAT_1.replace("h8bc", "h9bc"), "other arguments"),
        (FORMAT_1.replace("hde0", "hde1"), "another machine file"),
        ("name,age\nAda,36\n", "not the CSV of a sweep"),
        (b"\x7fELF\xff\x00", "not the CSV of a sweep"),
    ],
)
def test_another_file_is_refused(content, message):
    with pytest.raises(CannotResume, match=message):
        resumed(content)


def test_an_axis_may_have_the_name_of_a_column():
    table = Table([{"cycles": "3"}], Origin("a", "b", "c"))
    assert table.text().startswith("cycles_,cycles,")
