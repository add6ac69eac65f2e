"""Writes the files beside it. Most hold the table in people.csv.

pip install pandas pyarrow polars duckdb openpyxl cramjam fastparquet && python make.py
"""

import gzip
import io
import lzma
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import cramjam
import duckdb
import fastparquet
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

HERE = Path(__file__).parent
ROWS = range(40)


def column(value, kind, gap):
    return pa.array([None if row % gap == gap - 1 else value(row) for row in ROWS], kind)


start = datetime(2020, 3, 28, tzinfo=UTC)
table = pa.table(
    {
        "count": column(lambda row: row * 7 % 11 - 3, pa.int16(), 9),
        "id": column(lambda row: 2**63 + row, pa.uint64(), 99),
        "ratio": column(lambda row: row / 10, pa.float32(), 8),
        "cost": column(lambda row: Decimal(row * 37 - 500) / 100, pa.decimal128(9, 2), 7),
        "town": column(lambda row: ["York", "Bath", "Åre", "None"][row % 4], pa.string(), 6),
        "member": column(lambda row: row % 3 == 0, pa.bool_(), 5),
        "born": column(lambda row: date(1965 + row * 3 % 17, 2, 3), pa.date32(), 11),
        "seen": column(
            lambda r: start + timedelta(hours=r * 5 % 31), pa.timestamp("ns", "CET"), 13
        ),
        "wakes": column(lambda row: time(row % 5 + 6, 30), pa.time64("us"), 17),
        "price": column(lambda row: round(row * 1.1, 1), pa.float64(), 19),
    }
)
text = pl.DataFrame(table).write_csv().encode()
(HERE / "people.csv").write_bytes(text)
half = len(text) // 2
(HERE / "two-members.csv.gz").write_bytes(
    gzip.compress(text[:half], mtime=0) + gzip.compress(text[half:], mtime=0)
)
(HERE / "people.csv.xz").write_bytes(lzma.compress(text, preset=0))


class Pipe(io.BytesIO):
    """Makes an archive give sizes after the data."""

    def seek(self, *_):
        raise OSError


for name, file, method, entries in [
    ("macos.zip", Pipe(), zipfile.ZIP_DEFLATED, ["a/", "a/people.csv", "__MACOSX/a/._people.csv"]),
    ("stored.zip", io.BytesIO(), zipfile.ZIP_STORED, ["people.csv"]),
    ("two-files.zip", io.BytesIO(), zipfile.ZIP_DEFLATED, ["people.csv", "more.csv"]),
]:
    with zipfile.ZipFile(file, "w") as archive:
        for entry in entries:
            archive.writestr(zipfile.ZipInfo(entry), b"" if entry == "a/" else text, method)
    (HERE / name).write_bytes(file.getvalue())

small = {"store_schema": False, "write_statistics": False}
frame = table.to_pandas(types_mapper=pd.ArrowDtype).set_axis([row * row for row in ROWS])
pq.write_table(pa.table(frame), HERE / "pandas.parquet", row_group_size=25, **small)
pl.DataFrame(table).write_parquet(HERE / "polars.parquet", statistics=False)
duckdb.sql(
    f"copy (from \"table\") to '{HERE}/duckdb.parquet' (parquet_version v2, compression lz4)"
)
pq.write_table(
    table,
    HERE / "int96-deltas.parquet",
    compression="gzip",
    use_deprecated_int96_timestamps=True,
    data_page_version="2.0",
    use_dictionary=False,
    column_encoding={"town": "DELTA_BYTE_ARRAY", "count": "DELTA_BINARY_PACKED"},
    **small,
)
pq.write_table(table, HERE / "brotli.parquet", compression="brotli", **small)


def hadoop_lz4(page, *_):
    halves = [bytes(page)[:9], bytes(page)[9:]]
    blocks = [(half, bytes(cramjam.lz4.compress_block(half, store_size=False))) for half in halves]
    return b"".join(len(a).to_bytes(4) + len(b).to_bytes(4) + b for a, b in blocks if a)


def zstd_frames(page, *_):
    frames = [bytes(cramjam.zstd.compress(half)) for half in (bytes(page)[:9], bytes(page)[9:])]
    return b"\x50\x2a\x4d\x18\x01\0\0\0!".join(frames)


# The codec LZ4 has had three meanings, and a page of zstd may have several frames.
forms = iter(
    [
        hadoop_lz4,
        lambda page: bytes(cramjam.lz4.compress(page)),
        fastparquet.compression.compressions["LZ4"],
    ]
    * 9
)
fastparquet.compression.compressions |= {"LZ4": lambda page: next(forms)(page), "ZSTD": zstd_frames}
plain = table.to_pandas(date_as_object=False).assign(
    wakes=lambda own: [None if t is None else str(t) for t in own["wakes"]]
)
plain = plain.astype(
    {"cost": float, "member": "boolean", "town": object, "wakes": object, "born": "M8[ns]"}
)
codecs = {name: "ZSTD" if place % 2 else "LZ4" for place, name in enumerate(plain)}
fastparquet.write(str(HERE / "old-codecs.parquet"), plain, compression=codecs, stats=False)

book = openpyxl.Workbook()
book.active.title, book.active.sheet_state = "Hidden", "hidden"
people = book.create_sheet("People")
people.append(["People of the county"])
people.append([])
people.append(table.column_names)
for row in table.to_pylist():
    seen = row["seen"] and row["seen"].astimezone(UTC).replace(tzinfo=None)
    people.append(list((row | {"id": str(row["id"]), "seen": seen}).values()))
shown = book.create_sheet("Shown as")
for row in [
    ["share", "note", "wait", "price"],
    [0.125, "two\nlines", timedelta(hours=26), 2134],
    [0.07, 'a "b"', timedelta(minutes=1), 10001],
]:
    shown.append(row)
    shown.cell(shown.max_row, 1).number_format = "0.0%"
    shown.cell(shown.max_row, 4).number_format = "00000"
sums = book.create_sheet("Sums")
for row in [["town", "price"], ["two\nlines", 1], ["York", 2], ["Ely", 4], ["Total", 7]]:
    sums.append(row)
formulas = book.create_sheet("Formulas")
for row in [["price", "twice"], [1, "=2*A2"]]:
    formulas.append(row)
merged = book.create_sheet("Merged")
for row in [["town", "size", "price"], ["York", 1, 1], [None, 2, 2], ["Ely", 3, 3], [None, 4, 5]]:
    merged.append(row)
for cells in "A2:A3", "A4:A5":
    merged.merge_cells(cells)
book.active = 1
book.save(HERE / "people.xlsx")

nested = table.add_column(1, "tags", column(lambda row: [row], pa.list_(pa.int8()), 3))
nested = nested.add_column(0, "home", column(lambda row: {"x": row, "y": 1}, None, 3))
pq.write_table(
    nested,
    HERE / "nested.parquet",
    compression="none",
    use_dictionary=["born"],
    column_encoding={"town": "DELTA_LENGTH_BYTE_ARRAY"},
    **small,
)

# Types that only the Arrow schema tells.
SIZES = ["S", "M", "L", "XL"]
codes = ["1.1", "1.10", "01", "1"]
typed = pd.DataFrame(
    {
        "code": pd.Categorical(codes),
        "level": pd.Categorical([10, 9, 10, 9]),
        "wait": pd.to_timedelta(range(4), unit="s"),
        "size": pd.Categorical(["XL", "S", "M", "S"], SIZES, ordered=True),
        "region": ["EU", "NA", "AS", None],
        "price": pd.Categorical(codes),
    }
)
typed.assign(month=pd.period_range("2020-01", periods=4, freq="M")).to_parquet(
    HERE / "pandas-types.parquet", write_statistics=False
)
fastparquet.write(
    str(HERE / "indexed.parquet"), typed[["size", "price"]].iloc[[0, 3, 2]], stats=False
)
pl.DataFrame(typed.astype({"level": int})).with_columns(
    pl.col("price").cast(pl.String).cast(pl.Enum(codes)),
    pl.col("size").cast(pl.String).cast(pl.Enum(SIZES)),
).write_parquet(HERE / "polars-types.parquet", statistics=False)

# Every row is the header again, so that copies of this file can be joined.
row = b"x,price," + b" " * (1 << 16) + b"\n"
(HERE / "long-rows.xz").write_bytes(lzma.compress(row * 256, preset=0))
