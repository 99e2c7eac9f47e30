import gzip
import io
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from geoab_tasks.errors import DataError
from geoab_tasks.loading import read_rows
from geoab_tasks.loading.formats import delimited, sources
from tests.loading.support import (
    read_content,
    to_list,
)

HEADER = "order_id,location_id,ordered_at,amount\n"
BODY = "007,Jyväskylä,2026-01-31 14:30,1234.5\n008,NA,2026-02-01 00:00,-2\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "order_id": ["007", "008"],
    "location_id": ["Jyväskylä", "NA"],
    "ordered_at": [pd.Timestamp("2026-01-31 14:30Z"), pd.Timestamp("2026-02-01 00:00Z")],
    "amount": [1234.5, -2],
}
FILE_VARIANTS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.strip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '";"') + '"\n' for line in CLEAN.splitlines()),
    "title": 'Orders; by "date", 2026\r\n\r\n,,,\r\n' + CLEAN,
    "title that names the columns": "By order_id location_id ordered_at amount\n" + CLEAN,
    "concatenated files": CLEAN.replace("008", HEADER + "008"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header in words": "Order ID, Location Id ,ORDERED-AT,Amount\n" + BODY,
    "decomposed accents": CLEAN.replace("ä", "a\u0308"),
    "invisible characters": CLEAN.replace("NA", "\u00a0NA\x00"),
    "formula quoting": CLEAN.replace("007", '="007"'),
    "apostrophe quoting": CLEAN.replace("007", "'007"),
    "units under the id": HEADER + "no.,,,EUR\n" + BODY,
    "units, total and footer": HEADER + ",,,EUR\n" + BODY + "Total,,,1232.5\n(2 rows)\n",
}
SHEET = [
    ["Report"],
    [],
    HEADER.strip().split(","),
    ["007", "Jyväskylä", datetime(2026, 1, 31, 14, 30), 1234.5],
    ["008", "NA", date(2026, 2, 1), -2],
]


def to_columns(rows):
    return {name: to_list(column) for name, column in rows.frame.items()}


def build_workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_csv_variants_give_identical_rows(variant):
    assert to_columns(read_content("orders", FILE_VARIANTS[variant])) == EXPECTED


def test_gzip_file_with_glob_characters_in_name():
    content = gzip.compress(CLEAN.encode())
    assert to_columns(read_content("orders", content, name="örders [2] *.CSV.gz")) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_non_utf8_file_requires_encoding(encoding):
    with pytest.raises(DataError, match=r"utf-8.*--encoding"):
        read_content("orders", CLEAN.encode(encoding))
    assert to_columns(read_content("orders", CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_unknown_encoding_raises(encoding):
    with pytest.raises(DataError, match=f"--encoding {encoding} "):
        read_content("orders", CLEAN, encoding=encoding)


def test_invalid_utf8_is_detected_late_in_file():
    ascii_rows = "".join(f"{number},a,2026-01-31,1\n" for number in range(60_000))
    with pytest.raises(DataError, match="--encoding"):
        read_content("orders", (HEADER + ascii_rows + BODY).encode("cp1252"))


def test_workbook_sheet_is_selected_by_header():
    content = build_workbook(Notes=[["About"]], Data=SHEET)
    assert to_columns(read_content("orders", content, name="a.xlsx")) == EXPECTED


def test_ambiguous_sheets_require_sheet_option():
    content = build_workbook(January=SHEET[:-1], Both=SHEET)
    with pytest.raises(DataError, match=r"\['January', 'Both'\].*--sheet"):
        read_content("orders", content, name="a.xlsx")
    assert to_columns(read_content("orders", content, name="a.xlsx", sheet="Both")) == EXPECTED


@pytest.mark.parametrize("last_row", [[], ["C7", "a", date(2026, 1, 1), None]])
def test_workbook_numbers_need_no_decimal_mark(last_row):
    rows = [SHEET[2], [536365, 40010, date(2026, 1, 1), 1.234], last_row]
    first_row = read_content("orders", build_workbook(Data=rows), name="a.xlsx").frame.iloc[0]
    assert (first_row.order_id, first_row.location_id, first_row.amount) == (
        "536365",
        "40010",
        1.234,
    )


@pytest.mark.parametrize("other_id", [1, "C1"])
def test_rounded_workbook_id_raises(other_id):
    rows = [
        SHEET[2],
        *([order_id, "a", date(2026, 1, 1), 1] for order_id in (other_id, 1234567890123450)),
    ]
    with pytest.raises(DataError, match=r"'order_id' .* in row 3.*rounded"):
        read_content("orders", build_workbook(Data=rows), name="a.xlsx")


def test_header_below_title_is_used_for_suggestions():
    with pytest.raises(DataError, match="--column order_id=Invoice --column location_id=City"):
        read_content("orders", "Our report\nInvoice;City;Date\n1;a;2026-01-31")


def test_parquet_preserves_large_integer_ids():
    table = {
        "order_id": [2**62 + 1, 2],
        "location_id": pa.array(["007", None]).dictionary_encode(),
        "ordered_at": pa.array([0, 86_400], pa.timestamp("s", "Asia/Tokyo")),
        "amount": [Decimal("1.234"), None],
        "user_id": [2**62 + 1, None],
        "cancelled_at": pa.nulls(2),
    }
    pyarrow.parquet.write_table(pa.table(table), content := io.BytesIO())
    assert to_columns(read_content("orders", content.getvalue(), name="a.parquet")) == {
        "order_id": ["4611686018427387905", "2"],
        "location_id": ["007", None],
        "ordered_at": [pd.Timestamp("1970-01-01 00:00Z"), pd.Timestamp("1970-01-02 00:00Z")],
        "amount": [1.234, None],
        "user_id": ["4611686018427387905", None],
        "cancelled_at": [None, None],
    }


def test_frame_source_is_not_mutated():
    frame = pd.DataFrame(EXPECTED, index=[5, 5]).assign(order_id=["007 ", "008"])
    before = frame.copy()
    assert to_columns(read_rows("orders", frame, timezone="Asia/Tokyo")) == EXPECTED
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "a.csv is empty"),
        (HEADER, "a.csv", "no rows to load"),
        (HEADER.strip(), "a.csv", "no rows to load"),
        (CLEAN + "9,a,2026-01-31,12,5\n", "a.csv", "Row 4 has 5 cells and the header has 4"),
        (CLEAN + "9,a,2026-0", "a.csv", "Row 4 has 3 cells.*truncated"),
        (HEADER + '1,"a,2026-01-31,5\n' + BODY, "a.csv", "Row 2 has 2 cells.*unbalanced quote"),
        (HEADER + '1,a,2026-01-31,"5\n' + BODY, "a.csv", "quote near row 2"),
        (HEADER + '1,"a,2026-01-31,5\n' + BODY + '9,b",2026-01-31,5', "a.csv", "quote near row 2"),
        ("amount," + HEADER + "1,1,a,2026-01-31,5\n", "a.csv", "2 columns are named 'amount'"),
        (gzip.compress(CLEAN.encode())[:-20], "a.csv.gz", "a.csv.gz cannot be read"),
        (CLEAN, "a.xlsx", "a.xlsx cannot be read"),
        (CLEAN, "a.parquet", "a.parquet cannot be read"),
        (CLEAN, "a.zip", "a.zip is not CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_invalid_file_error_names_cause(content, name, message):
    with pytest.raises(DataError, match=message):
        read_content("orders", content, name=name)


def test_errors_use_spreadsheet_row_numbers():
    with pytest.raises(DataError, match="'oops' in row 8"):
        read_content(
            "orders", "Title\n" + HEADER + "\n  \n" + BODY + "A comment\n9,a,2026-01-31,oops\n"
        )


@pytest.mark.parametrize(("module", "unit"), [(delimited, "rows"), (sources, "columns")])
def test_exceeded_limit_raises(monkeypatch, module, unit):
    monkeypatch.setattr(module, f"MAX_{unit.upper()}", 1)
    with pytest.raises(DataError, match=f"limit of 1 {unit}"):
        read_content("orders", CLEAN)


def test_size_limit_counts_uncompressed_bytes(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_BYTES", 1000)
    with pytest.raises(DataError, match="limit of 1,000 bytes"):
        read_content("orders", gzip.compress((CLEAN + BODY * 100).encode()), name="a.csv.gz")


@pytest.mark.parametrize("column", [1, 2, 3])
def test_spreadsheet_error_raises_in_workbook_and_csv(column):
    row = [*SHEET[3][:column], "#REF!", *SHEET[3][column + 1 :]]
    with pytest.raises(DataError, match="'#REF!' in row 2"):
        read_content("orders", build_workbook(Data=[SHEET[2], row, SHEET[4]]), name="a.xlsx")
    with pytest.raises(DataError, match="'#REF!' in row 2"):
        read_content("orders", HEADER + ",".join(map(str, row)))


@pytest.mark.parametrize("padding", ["", ",,"])
def test_second_table_error_names_its_row(padding):
    second_table = f"Team,Lead{padding}\nNorth,Aalto{padding}\nSouth,Berg{padding}\n"
    with pytest.raises(DataError, match=r"second table.* row 5"):
        read_content("orders", f"{CLEAN}\n{second_table}")


def test_spark_parquet_directory_is_one_table_in_utc(tmp_path):
    for number, partition in enumerate(["007", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        directory = tmp_path / f"location_id={partition}"
        directory.mkdir()
        table = pa.table({"order_id": [number], "ordered_at": [datetime(2026, 1, 31, number)]})
        path = directory / "part-0.snappy.parquet"
        pyarrow.parquet.write_table(table, path, flavor="spark", store_schema=False)
        (directory / ".part-0.snappy.parquet.crc").write_text("checksum")
    (tmp_path / "_SUCCESS").touch()
    frame = read_rows("orders", tmp_path, timezone="Asia/Tokyo").frame.sort_values("order_id")
    assert to_list(frame["location_id"]) == ["007", "a/b", None]
    assert list(frame["ordered_at"]) == list(
        pd.date_range("2026-01-31", periods=3, freq="h", tz="UTC")
    )
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(DataError, match="_delta_log"):
        read_rows("orders", tmp_path, timezone="UTC")
