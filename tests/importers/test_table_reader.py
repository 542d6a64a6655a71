# ruff: noqa: E501
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubevec.errors import InputError, LimitError
from cubevec.importers.tables import read_table
from cubevec.report.csv_text import csv_text

OWN = "m,n,k,time_us,备注\n16,4096,512,12.5,注意力投影层\n"
PROFILE = '''OP Type,Task Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,aicore_time(us),aic_mac_ratio
MatMulV2,10\t,"""8,64;64,32""",DT_BF16;DT_BF16,ND;ND,"""8,32""",DT_BF16,9,0.5
QuantBatchMatmulV3,10,"""8,64;4,4,16,32""",INT8;INT8,ND;FRACTAL_NZ,"""8,128""",FLOAT16,900,0.5
GroupedMatmul,10,"""6,64;3,32,64""",DT_BF16;DT_BF16,ND;ND,"""6,32""",DT_BF16,N/A,N/A
Cast,2,"""2,3,64""",FLOAT,ND,"""2,3,64""",DT_BF16,0,0
RmsNorm,3,,,,,,0,0
'''
CUTLASS = """CSV Results:

Provider,Operation,m,n,k,A,B,C,cta_m,cluster_m,Runtime
CUTLASS,gemm_128x128x64_2x1x1_0_tnn,64,32,16,f16:row,f16:column,f32:column,128,1,0.0125
"""
CONV = "Layer name, IFMAP Width, IFMAP Width, FH, FW, Channels, Filters, Strides,\nStem\nC1, 224, 224, 7, 7, 3, 64, 2, #x\nDP1,5,5,3,3,2,1,1"
GEMM = "Layer,M,N,K,\nfc,1,2,3,2:4,\nTotal,1,2,3,\n"
SHAPES = "shapes\n16x4,096x512\n\n1 X 2 X 3\n4x5\n"


def read(folder, content):
    path = folder / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path)


def sizes(table):
    return [tuple(row.settings.get(key) for key in "mnk") for row in table.rows]


@pytest.mark.parametrize(
    "content",
    [
        OWN,
        *(OWN.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "gbk")),
        'My "runs\n\nM;N;K;Time (us)\n;;;\n16;4.096;512;12,5\n',
        "m\tn\tk\ttime_ms\n1.6e1\t4,096\t512.0\t0.0125\n# done\n",
        "| m | n | k | time_us |\n|---|---|---|---|\n| 16 | 4 096 | 512 | 12.5 |\n",
    ],
)
def test_however_it_was_saved(tmp_path, content):
    table = read(tmp_path, content)
    assert (sizes(table), table.rows[0].time_us) == ([(16, 4096, 512)], 12.5)


def test_an_ambiguous_number_is_refused_until_the_file_settles_it(tmp_path):
    with pytest.raises(InputError, match="line 2: time_us: '1,234'"):
        read(tmp_path, "m;time_us\n1;1,234\n")
    assert read(tmp_path, "m;time_us\n1;1,234\n2;0,5\n").rows[0].time_us == 1.234
    stray_point = "m;time_us;start;a;b;c;d\n1;1,234;17.25;0,1;0,2;0,3;0,4\n"
    assert read(tmp_path, stray_point).rows[0].time_us == 1.234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("m;n;time_us\n16;512;1.234\n16;1.024;2\n", "line 2: time_us: '1.234' may be 1234 or 1.234"),
        ("m;n;time_us\n16;4,096;12,5\n", "line 2: n: '4,096' may be 4096 or 4.096"),
        ("m,n,tokens\n1,2,8.000\n", "tokens: '8.000' may be 8000 or 8"),
        ("m,n,k,time_us\n16,4,096,512\n", "one number 4096, or the two values 4 and 96"),
        ("m,n,k,note\n16,512,4,096\n", "line 2: k: '4,096' may be"),
        ('n,group_counts\n8,"512, 1,024"\n', "line 2: group_counts: '1,024'"),
        (f"m,n,k\n1,2,3\n{PROFILE}", "line 3: another kind of table"),
    ],
)
def test_what_reads_two_ways_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_columns_that_are_no_settings(tmp_path):
    table = read(tmp_path, "m,k,run,\n16,512,007,x\n")
    assert table.rows[0].settings == {"m": 16, "k": 512, "run": "007"}
    assert table.notes == ("a column has values but no name, so they were not used",)


def test_a_later_header_may_reorder_and_add_columns(tmp_path):
    table = read(tmp_path, "m,n,k\n1,2,3\n# m, n\n\nK,tile_m,N,M\n6,16,5,4\nm,n,k\n7,8,9\n")
    assert table.columns == ("m", "n", "k", "tile_m")
    assert [row.cells for row in table.rows] == [
        ("1", "2", "3", ""),
        ("4", "5", "6", "16"),
        ("7", "8", "9", ""),
    ]


def test_a_row_named_like_a_comment_or_total_is_kept_and_skipped_rows_are_named(tmp_path):
    rows = [
        "0,9,9,9",
        "name,m,n,k,note",
        "#1,1,2,3",
        "total,4,5,6",
        "# slow, rerun",
        "Total,5,7,9",
        "Total:,,,,3",
    ]
    table = read(tmp_path, "\n".join(rows))
    assert [(row.name, len(row.notes)) for row in table.rows] == [("#1", 1), ("total", 1)]
    assert table.notes == ("skipped as a title, comment or total: line 1, 5, 6, 7",)


@pytest.mark.parametrize(("unit", "encoding"), [("\u00b5s", "cp1252"), ("\u03bcs", "gbk")])
def test_an_unsure_encoding_is_named_with_both_readings(tmp_path, caplog, unit, encoding):
    read(tmp_path, f"m,n,k,time ({unit})\n16,512,512,12.5\n".encode(encoding))
    assert all(part in caplog.text for part in (f"time ({unit})", "GBK", "Windows-1252", "save it as UTF-8"))


def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(LimitError, match="2,000,000 lines"):
        read(tmp_path, "1x1x1\n" * 2_000_001)
    monkeypatch.setattr("cubevec.importers.tables.grid.MAX_TABLE_CELLS", 8)
    with pytest.raises(LimitError, match="8 cells"):
        read(tmp_path, "m,n,k\n1\n1\n1\n")


def test_a_wide_row_takes_little_more_memory_than_its_text(tmp_path):
    header, row = PROFILE.split("\n")[:2]
    lines = [header + ",x" * 40, *(row + f",{number}.125" * 40 for number in range(1000, 3000))]
    tracemalloc.start()
    table = read(tmp_path, "\n".join(lines))
    held_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held_bytes / len(table.rows) < 1200  # a string for each cell would take 3,000


def test_counts_are_not_thousands_and_shifted_cells_fail(tmp_path):
    counts, shifted = read(tmp_path, "n,group_counts\n8,1 100 200\n4,096,1\n").rows
    assert counts.settings["group_counts"] == "1 100 200"
    assert "3 cells under 2 columns" in shifted.failure


def test_a_profile(tmp_path):
    table = read(tmp_path, PROFILE)
    plain, impossible, grouped = table.rows[:3]
    assert sizes(table)[:4] == [(8, 32, 64), (8, 128, 64), (6, 32, 64), (6, 64, None)]
    assert [row.settings["w_layout"] for row in table.rows[:3]] == ["kn", "nz", "nk"]
    assert (plain.time_us, plain.pipe_ratios, impossible.pipe_ratios) == (10, {"mac": 0.5}, {})
    assert grouped.settings["group_counts"] == "2 2 2"
    assert table.other_ops == {"RmsNorm": 1}


def test_cutlass(tmp_path):
    (row,) = read(tmp_path, CUTLASS).rows
    assert (row.line, row.time_us) == (4, 12.5)
    assert (
        row.settings.items() >= {"tile_m": 128, "cluster_m": 2, "w_layout": "nk", "out_dtype": "fp32"}.items()
    )


def test_topologies_and_lists(tmp_path):
    assert sizes(read(tmp_path, CONV)) == [(110 * 110, 64, 147), (18, 1, 9)]
    assert sizes(read(tmp_path, GEMM)) == [(1, 2, 3)]
    assert sizes(read(tmp_path, SHAPES)) == [(16, 4096, 512), (1, 2, 3), (None, None, None)]


def test_written_text_stays_text_and_is_read_back(tmp_path):
    notes = ["=1+1", "@x", "-2+3", " +a", "'=1", "'a", '"a",\nb', "-1.5"]
    text = csv_text(["m", "n", "=note"], [(-1, 2, note) for note in notes])
    assert text.startswith("m,n,'=note\n-1,2,'=1+1\n-1,2,'@x\n-1,2,'-2+3\n")
    assert text.endswith("-1,2,-1.5\n")
    assert [row.cells[2] for row in read(tmp_path, text).rows] == notes


PIECES = [b"", b'"', b",", b";", b"\n", b"\0", b"\xff", b"0", b"-", b"#", b"1e999", b"9" * 30, b".000"]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(
    st.sampled_from([OWN, PROFILE, CUTLASS, CONV, GEMM, SHAPES]),
    st.lists(st.tuples(st.integers(0, 500), st.integers(0, 6), st.sampled_from(PIECES)), max_size=4),
)
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, text, edits):
    content = text.encode()
    for position, length, piece in edits:
        start = position % (len(content) + 1)
        content = content[:start] + piece + content[start + length :]
    try:
        table = read(tmp_path_factory.mktemp("table"), content)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert all(len(row.cells) == len(table.columns) for row in table.rows)
