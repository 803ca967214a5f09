// Package writers checks that the Parquet, ORC and Arrow files of DuckDB, ClickHouse and pyarrow load
// with the values that went into them. PYTHON names an interpreter that has pyarrow:
//
//	PYTHON=python3 go test -C bench -tags writers ./internal/writers
package writers
