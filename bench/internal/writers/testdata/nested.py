"""Usage: nested.py ROWS.json FOLDER. Writes nested rows in each of pyarrow's formats."""
import json
import sys

import pyarrow as pa
from pyarrow import orc, parquet

rows, folder = sys.argv[1:]
stop = pa.struct([("port", pa.string()), ("hours", pa.list_(pa.float64()))])
schema = pa.schema([("id", pa.int64()), ("grid", pa.list_(pa.list_(pa.int32()))), ("counts", pa.map_(pa.string(), pa.int64())),
                    ("stops", pa.list_(stop))])
with open(rows) as lines:
    table = pa.Table.from_pylist([json.loads(line) for line in lines], schema)

for version in "1.0", "2.0":
    parquet.write_table(table, f"{folder}/pyarrow-{version}.parquet", data_page_version=version, row_group_size=13000, data_page_size=9000)
for version in "0.11", "0.12":
    orc.write_table(table, f"{folder}/pyarrow-{version}.orc", file_version=version, stripe_size=1 << 18, compression="zstd",
                    dictionary_key_size_threshold=0.5)
with pa.ipc.new_stream(f"{folder}/pyarrow.arrow", schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
    writer.write_table(table, max_chunksize=13000)
