"""Writes the samples in this folder with pyarrow, and in want.tsv their values as a load in New York shows them."""
import datetime as dt
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyarrow import orc, parquet

moments = [dt.datetime(1931, 5, 6, 7, 8, 9, 123456), dt.datetime(1969, 12, 31, 23, 59, 58, 500), dt.datetime(2026, 1, 15, 3),
           dt.datetime(2026, 7, 15, 3, 0, 0, 250000)]
texts = ["ebb", "", "大潮と小潮", "a string that is too long to lie within its view, and longer than a block too"]
data = {}  # name: type, values, and the text of each


def add(name, arrow_type, values, show=str):
    values = [None if row % 5 == 3 else values[row % len(values)] for row in range(11)]
    data[name] = arrow_type, values, ["NULL" if value is None else show(value) for value in values]


def clock(digits):
    return lambda value: value.isoformat(timespec="microseconds").replace("T", " ")[:digits - 6 or None].rstrip(".")


add("flag", pa.bool_(), [True, False, False], lambda value: str(int(value)))
for bits in 8, 16, 32, 64:
    add(f"i{bits}", pa.type_for_alias(f"int{bits}"), [-2 ** (bits - 1), 2 ** (bits - 1) - 1, -1, 7])
    add(f"u{bits}", pa.type_for_alias(f"uint{bits}"), [0, 2 ** bits - 1, 2 ** (bits - 1), 7])
for bits in 16, 32, 64:
    add(f"f{bits}", pa.type_for_alias(f"float{bits}"), [1.5, -0.25, 100.125])
for precision in 9, 18, 38:
    nines = "9" * (precision - 2) + ".99"
    add(f"d{precision}", pa.decimal128(precision, 2), [Decimal(text) for text in (nines, "-" + nines, "-0.07", "12.50")])
add("day", pa.date32(), [dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(9999, 12, 31)])
add("ms", pa.timestamp("ms"), [m.replace(microsecond=m.microsecond // 1000 * 1000) for m in moments], clock(3))
add("us", pa.timestamp("us"), moments, clock(6))
add("ns", pa.timestamp("ns"), moments, clock(6))
add("instant", pa.timestamp("us", "UTC"), [m.replace(tzinfo=dt.UTC) for m in moments],
    lambda value: clock(6)(value.astimezone(ZoneInfo("America/New_York")).replace(tzinfo=None)))
add("time", pa.time64("us"), [m.time() for m in moments], clock(6))
add("text", pa.string(), texts)
add("bytes", pa.binary(), [b"\xff\x01", b"", b"x"], lambda value: value.decode(errors="surrogateescape"))
add("fixed", pa.binary(2), [b"ab", b"cd"], bytes.decode)
add("nothing", pa.null(), [None])
add("uuid", pa.uuid(), [uuid.UUID(int=2 ** 127 + 255).bytes], lambda value: str(uuid.UUID(bytes=value)))

flat = list(data)


def shown(value):
    """A list of pairs is a map."""
    if isinstance(value, list) and not any(isinstance(item, tuple) for item in value):
        return "[" + ", ".join(map(shown, value)) + "]"
    if isinstance(value, (list, dict)):
        return "{" + ", ".join(f"{shown(key)}:{shown(item)}" for key, item in dict(value).items()) + "}"
    return "null" if value is None else f'"{value}"' if isinstance(value, (str, dt.date)) else str(value)


ship = pa.struct([("Name", pa.string()), ("built", pa.date32())])
add("nested", pa.list_(pa.struct([("a", pa.int64()), ("b", pa.string())])), [[{"a": 1, "b": "x"}] * n for n in range(3)], shown)
add("grid", pa.list_(pa.list_(pa.int16())), [[[1, None], [], None, [-2]], [], [[]], [None], [list(range(40))]], shown)
add("pair", pa.list_(pa.string()), [["a", None], ["b", "a"]], shown)
add("record", pa.struct([("sum", pa.decimal128(30, 2)), ("ship", ship)]),
    [{"sum": Decimal("-1.50"), "ship": None}, {"sum": None, "ship": {"Name": None, "built": dt.date(1999, 2, 3)}}], shown)
add("fleets", pa.map_(pa.int32(), pa.list_(ship)),
    [[(1, []), (2, [{"Name": "neap", "built": None}])], [(3, None)], [(4, None), (4, [None])], [(5, [])]], shown)
add("json", pa.json_(), ['{"b": [1.50], "a": null}', '"x"'], lambda value: value.replace(" ", ""))

with open("want.tsv", "w", errors="surrogateescape") as want:
    for name, (_, _, cells) in data.items():
        print(name, *cells, sep="\t", file=want)


def table(without=(), names=("nested", *flat), **casts):
    """A nested column comes first, so that a reader must step over it to find the others."""
    columns = {}
    for name in names:
        if name not in without:
            arrow_type, values, _ = data[name]
            columns[name] = pa.array(values, arrow_type).cast(casts.get(name, arrow_type))
    return pa.table(columns)


def write_parquet(name, rows, **options):
    parquet.write_table(rows, name + ".parquet", store_schema=False, write_statistics=False, **options)


write_parquet("dictionary", table())
deltas = {name: "DELTA_BINARY_PACKED" for name in ("i8", "i32", "u32", "i64", "u64", "us")}
splits = {name: "BYTE_STREAM_SPLIT" for name in ("i16", "f16", "f32", "f64", "d18")}
arrays = dict(text="DELTA_BYTE_ARRAY", d38="DELTA_BYTE_ARRAY", bytes="DELTA_LENGTH_BYTE_ARRAY", flag="RLE")
write_parquet("encodings", table(), use_dictionary=False, column_encoding=deltas | splits | arrays, data_page_version="2.0",
              compression="none")
write_parquet("int96", table().select(["instant", "d9", "d18"]), use_deprecated_int96_timestamps=True,
              store_decimal_as_integer=True, compression="gzip", write_page_checksum=True, row_group_size=4)

signed = table(("u8", "u16", "u32", "u64", "f16", "ms", "time", "nothing", "uuid"))
orc.write_table(signed, "v11.orc", file_version="0.11", compression="zlib")
orc.write_table(signed, "v12.orc", file_version="0.12", dictionary_key_size_threshold=1)


def write_arrow(name, rows, new=pa.ipc.new_stream, **options):
    with new(name + ".arrow", rows.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(rows)


write_arrow("plain", table(["uuid"]))
varied = table(text=pa.string_view(), bytes=pa.large_binary(), day=pa.date64(), d9=pa.decimal32(9, 2), d38=pa.decimal256(38, 2))
write_arrow("varied", varied.select(["nested", "text", "bytes", "day", "d9", "d38"]), compression="zstd")
write_arrow("file", table().select(["i32", "text"]), pa.ipc.new_file, compression="lz4")

deep = table(names=[name for name in data if name not in flat])
write_parquet("nested", deep, compression="none")
write_parquet("paged", deep, data_page_version="2.0", use_dictionary=False, data_page_size=1, write_batch_size=9, row_group_size=7,
              use_compliant_nested_type=False)
orc.write_table(deep.drop_columns("json"), "nested.orc", dictionary_key_size_threshold=1)
write_arrow("nested", deep)
views = dict(grid=pa.large_list_view(pa.list_view(pa.int16())), pair=pa.list_(pa.dictionary(pa.int8(), pa.string()), 2),
             nested=pa.large_list(data["nested"][0].value_type))
write_arrow("views", pa.table({name: pa.array(data[name][1], arrow_type) for name, arrow_type in views.items()}), compression="lz4")
odd = pa.struct([("text", pa.list_(pa.string())), ("wait", pa.month_day_nano_interval())])
write_arrow("odd", pa.table({"odd": pa.array([{"text": ["x"]}], odd), "i8": [7]}))


def coded(name, start, end):
    """The dictionary grows with the rows, and has NULL as an entry."""
    arrow_type, values, _ = data[name]
    entries = list(dict.fromkeys(values[:end]))
    return pa.DictionaryArray.from_arrays(pa.array([entries.index(v) for v in values[start:end]], pa.uint8()), pa.array(entries, arrow_type))


batches = [pa.record_batch({name: coded(name, *rows) for name in ("text", "i64")}) for rows in ((0, 2), (2, 11))]
write_arrow("deltas", pa.Table.from_batches(batches), emit_dictionary_deltas=True)
write_arrow("replaced", pa.Table.from_batches(batches), use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4)
