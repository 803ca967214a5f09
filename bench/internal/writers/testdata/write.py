"""Usage: write.py ROWS.tsv FOLDER 'name=type ...'. Writes the rows in each of pyarrow's formats and codecs."""
import sys

import pyarrow as pa
from pyarrow import csv, orc, parquet

rows, folder, columns = sys.argv[1:]
types = {}
for name, text in (column.split("=") for column in columns.split()):
    types[name] = pa.decimal128(*map(int, text.split(","))) if "," in text else pa.type_for_alias(text)
table = csv.read_csv(rows, csv.ReadOptions(column_names=list(types)), csv.ParseOptions(delimiter="\t"),
                     csv.ConvertOptions(column_types=types, null_values=["\\N"], strings_can_be_null=True))


def path(name):
    return f"{folder}/pyarrow-{name}"


def recast(casts):
    return table.cast(pa.schema((name, casts.get(name, old)) for name, old in types.items()))


for codec in "none", "snappy", "gzip", "zstd", "lz4":
    for version in "1.0", "2.0":
        parquet.write_table(table, path(f"{codec}-{version}.parquet"), compression=codec, data_page_version=version,
                            row_group_size=13000, data_page_size=20000, dictionary_pagesize_limit=30000)
parquet.write_table(table, path("int96.parquet"), use_deprecated_int96_timestamps=True, store_decimal_as_integer=True,
                    write_page_checksum=True)
numbers = [name for name in types if name not in ("flag", "kind", "note")]
deltas = {name: "DELTA_BINARY_PACKED" for name in numbers if name[0] not in "fd"}
deltas.update(flag="RLE", d38="DELTA_BYTE_ARRAY", kind="DELTA_BYTE_ARRAY", note="DELTA_LENGTH_BYTE_ARRAY")
for name, encodings in ("delta", deltas), ("split", dict.fromkeys(numbers, "BYTE_STREAM_SPLIT")):
    parquet.write_table(table, path(f"{name}.parquet"), use_dictionary=False, column_encoding=encodings, data_page_size=9000)

signed = recast(dict(u8=pa.int16(), u16=pa.int32(), u32=pa.int64(), u64=pa.decimal128(20, 0)))
for codec in "uncompressed", "zlib", "snappy", "zstd", "lz4":
    for version in "0.11", "0.12":
        orc.write_table(signed, path(f"{codec}-{version}.orc"), compression=codec, file_version=version,
                        stripe_size=1 << 20, dictionary_key_size_threshold=0.5)

varied = recast(dict(kind=pa.dictionary(pa.int8(), pa.string()), note=pa.string_view(), d9=pa.decimal32(9, 2),
                     d18=pa.decimal64(18, 4), d38=pa.decimal256(38, 10), on_day=pa.date64()))
for codec in None, "lz4", "zstd":
    for name, data in ("plain", table), ("varied", varied):
        with pa.ipc.new_stream(path(f"{codec}-{name}.arrow"), data.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
            writer.write_table(data)
