"""The CSV, which is a stored format."""

import re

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
    table = Table(points, Origin("h0aa1a5ac937", "h8bc93bd29aa", "hde0ea4be5ec"), variables=["BLOCK", "WIDTH"])
    table.resume(content.encode() if isinstance(content, str) else content)
    return table


SAVED = {
    "as it was": FORMAT_1,
    "by Excel": "\ufeff" + FORMAT_1.replace("\n", "\r\n"),
    "with no last line end": FORMAT_1.rstrip(),
    "with empty rows": "\n" + FORMAT_1.replace("\n", "\n,,,\n\n"),
    "in German": "sep=;\n" + re.sub(r"(?<=\d)\.(?=\d)", ",", FORMAT_1.replace(",", ";")).replace("40000", "40.000"),
    "as Unicode text": FORMAT_1.replace(",", "\t").encode("utf-16"),
    "with thousands marked": FORMAT_1.replace("1476", '"1,476"').replace("1024", '"1,024"'),
    "as floats": FORMAT_1.replace("1476", "1476.0").replace(",8,", ",8.00,").replace(",1\n", ",1.0\n"),
    "with a header in capitals": FORMAT_1.replace("BLOCK,chip.rows,cycles", "Block,CHIP.ROWS,Cycles"),
    "with spaces": FORMAT_1.replace(",", " , "),
    "with empty columns": FORMAT_1.replace("\n", ",,\n"),
    "with its columns and rows in another order": "".join(
        ",".join(FORMAT_1.splitlines()[row].split(",")[::-1]) + "\n" for row in (0, 2, 1)
    ),
    "joined to itself": FORMAT_1 * 2,
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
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
        (FORMAT_1.replace("\n", ",4\n").replace("format,4", "format,WIDTH"), "sweeps BLOCK, chip.rows, WIDTH, and"),
        (FORMAT_1.replace("busy.dpe", "DPE"), "no column busy.dpe"),
        (FORMAT_1.replace("format", "format,cycles"), "two columns named cycles"),
        (FORMAT_1.replace("1024,", "512,"), "different results for one point in rows 2 and 3"),
        (FORMAT_1.replace("40000", "4.1E+04"), "row 2: bytes.sram is '4.1E"),
        (f"Größen\n{FORMAT_1}".encode("cp1252"), "save it as 'CSV UTF-8'"),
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


def test_a_title_notes_and_remarks_are_kept():
    header, first, second = FORMAT_1.replace(",", ";").splitlines()
    table = resumed(f"Tuesday;;\n\nNotes;{header}\nbest, so far;{first}\n;{second}\n;;Mean;1413,5\n")
    table.add({"BLOCK": "100", "chip.rows": "8"}, {"error": "no"})
    lines = table.text().splitlines()
    assert lines[:2] == ["Tuesday", header.replace(";", ",") + ",Notes"]
    assert lines[2].endswith(',1,"best, so far"') and lines[3].endswith(",1,") and lines[4].endswith(",1,")
    assert lines[5].startswith(',Mean,"1413,5"')
    assert resumed(table.text()).text().splitlines() == lines[:4] + lines[5:]


def with_block(cell):
    return FORMAT_1.replace("512,", f'"{cell}",')


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("True", "TRUE"),
        ("False", "FALSCH"),
        ("1.0", "1"),
        ("64", "\uff16\uff14"),
        ("0.5", "0,5"),
        ("1e-05", "1.00E-05"),
        ("1e-05", "0.00001"),
        ("137438953472", "1.37439E+11"),
        ("0.08838834764831845", "0.088388348"),
        ("=1+1", "=1+1"),
    ],
)
def test_a_point_is_known_by_its_value(value, cell):
    table = resumed(with_block(cell), blocks=[value, "1024", "0.088"])
    assert [(point["BLOCK"], row["cycles"]) for point, row in table.measured()] == [(value, "1351"), ("1024", "1476")]


def test_a_cell_that_may_be_either_of_two_points_is_refused():
    with pytest.raises(CannotResume, match=r"BLOCK = 1.37E\+11, which may be 137000000001 or 137000000002"):
        resumed(with_block("1.37E+11"), blocks=["137000000001", "137000000002"])


def test_an_integer_and_a_float_stay_two_points():
    saved = with_block("1024.0")
    assert resumed(saved, blocks=["1024.0"]).text() == saved.replace('"', "")


@pytest.mark.parametrize(
    ("value", "cell"),
    [("=1+1", "'=1+1"), ("@a", "'@a"), ("-inf", "'-inf"), ("+a", "'+a"), ("'=a", "''=a"), ("-1.5", "-1.5")],
)
def test_text_stays_text_in_a_spreadsheet(value, cell):
    point, table = {"BLOCK": value, "chip.rows": "8"}, resumed(FORMAT_1, blocks=[value])
    assert ",'=a.py: no," in table.line(point, {"error": "=a.py: no"})
    table.add(point, table.measured()[0][1])
    assert table.text().splitlines()[1].startswith(f"{cell},8,1351")
    assert resumed(table.text(), blocks=[value]).results(point)["cycles"] == "1351"
