package small

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"tidemark/bench/internal/engine"
)

// Every table starts with the key and a counter. Its other columns cycle through valueTypes.
const (
	keyColumn  = 0
	hitsColumn = 1
	keyStride  = 7919
)

var valueTypes = []string{"INT", "DECIMAL(12,2)", "VARCHAR(32)", "DATETIME"}

// row is all that decides the contents of a key's row.
type row struct {
	version uint32
	hits    int64
}

// table is a table and a model of what it holds.
type table struct {
	name    string
	columns []string
	rows    []row
}

func newTable(name string, columns, keys int) *table {
	t := &table{name: name, columns: []string{"id", "hits"}, rows: make([]row, keys)}
	for len(t.columns) < columns {
		t.columns = append(t.columns, "c"+strconv.Itoa(len(t.columns)))
	}
	return t
}

func keyOf(index int) int64 { return int64(index) * keyStride }

func columnType(column int) string {
	if column <= hitsColumn {
		return "BIGINT"
	}
	return valueTypes[(column-hitsColumn-1)%len(valueTypes)]
}

// cell is a value: an integer, unless it has a text.
type cell struct {
	number int64
	text   []byte
	quoted bool
}

// cellOf makes one value of a row, with any text in buffer.
func cellOf(buffer []byte, index int, r row, column int) cell {
	noise := (uint64(index)<<32 | uint64(r.version)<<8 | uint64(column)) * 0x9e3779b97f4a7c15
	noise = (noise ^ noise>>29) * 0xbf58476d1ce4e5b9 >> 16
	switch column {
	case keyColumn:
		return cell{number: keyOf(index)}
	case hitsColumn:
		return cell{number: r.hits}
	}
	switch columnType(column) {
	case "INT":
		return cell{number: int64(noise % 1000)}
	case "DECIMAL(12,2)":
		text := strconv.AppendUint(buffer[:0], noise/100%100_000, 10)
		return cell{text: append(text, '.', '0'+byte(noise/10%10), '0'+byte(noise%10))}
	case "DATETIME":
		const start, span = 1_700_000_000, 60_000_000
		return cell{text: time.Unix(start+int64(noise%span), 0).UTC().AppendFormat(buffer[:0], time.DateTime), quoted: true}
	default:
		return cell{text: strconv.AppendUint(append(buffer[:0], "name-"...), noise, 36), quoted: true}
	}
}

func (c cell) appendText(dst []byte) []byte {
	if c.text == nil {
		return strconv.AppendInt(dst, c.number, 10)
	}
	return append(dst, c.text...)
}

// appendLine appends a row as a line of tab-separated values.
func (t *table) appendLine(dst []byte, index int, r row) []byte {
	var buffer [32]byte
	for column := range t.columns {
		dst = append(cellOf(buffer[:], index, r, column).appendText(dst), '\t')
	}
	dst[len(dst)-1] = '\n'
	return dst
}

func (t *table) writeFile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for index := range t.rows {
		_, _ = out.Write(t.appendLine(out.AvailableBuffer(), index, row{})) // Flush reports the error.
	}
	return errors.Join(out.Flush(), file.Close())
}

// load creates the table and fills it with the first version of each row.
func (t *table) load(e *engine.Engine, options engine.Options) error {
	dir, err := options.Cache.Ensure(fmt.Sprintf("small1-columns%d-keys%d", len(t.columns), len(t.rows)), func(dir string) error {
		return t.writeFile(filepath.Join(dir, "rows.tsv"))
	})
	if err != nil {
		return err
	}
	file := filepath.Join(dir, "rows.tsv")
	definitions := make([]string, len(t.columns))
	for column, name := range t.columns {
		definitions[column] = name + " " + columnType(column) + " NOT NULL"
	}
	create := "CREATE TABLE " + t.name + " (" + strings.Join(definitions, ", ")
	if e.Kind == engine.MariaDB {
		_, err = e.Run(engine.SQL(create+", PRIMARY KEY (id))", "LOAD DATA INFILE "+engine.Quote(file)+" INTO TABLE "+t.name)...)
		return err
	}
	_, err = e.Run(
		engine.Statement{SQL: create + ") UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2"},
		engine.Statement{Load: &engine.StreamLoad{Table: t.name, File: file}},
		engine.Statement{SQL: "ADMIN COMPACT TABLE " + t.name})
	return err
}

// lineReader reads result rows in the form of appendLine.
type lineReader struct {
	values  []sql.RawBytes
	targets []any
	line    []byte
}

func newLineReader(t *table) *lineReader {
	r := &lineReader{values: make([]sql.RawBytes, len(t.columns))}
	for i := range r.values {
		r.targets = append(r.targets, &r.values[i])
	}
	return r
}

func (r *lineReader) read(rows *sql.Rows) ([]byte, error) {
	if err := rows.Scan(r.targets...); err != nil {
		return nil, err
	}
	r.line = r.line[:0]
	for _, value := range r.values {
		r.line = append(append(r.line, value...), '\t')
	}
	r.line[len(r.line)-1] = '\n'
	return r.line, nil
}

var lineSeed = maphash.MakeSeed()

func digest(line []byte) uint64 { return maphash.Bytes(lineSeed, line) }

// check compares the whole table with the model. The keys in unanswered may also hold the rows given there.
func (t *table) check(db *sql.DB, unanswered map[int]row) error {
	rows, err := db.QueryContext(context.Background(), "SELECT * FROM "+t.name+" ORDER BY id")
	if err != nil {
		return err
	}
	defer rows.Close()
	reader, index := newLineReader(t), 0
	var want []byte
	for ; rows.Next() && index < len(t.rows); index++ {
		got, err := reader.read(rows)
		if err != nil {
			return err
		}
		if other, ok := unanswered[index]; ok && string(got) == string(t.appendLine(nil, index, other)) {
			continue
		}
		if want = t.appendLine(want[:0], index, t.rows[index]); string(got) != string(want) {
			return fmt.Errorf("table %s holds %q, want %q", t.name, got, want)
		}
	}
	// Next has closed the rows only if there were no more.
	if _, closed := rows.Columns(); rows.Err() == nil && (index < len(t.rows) || closed == nil) {
		return fmt.Errorf("table %s does not hold exactly %d rows", t.name, len(t.rows))
	}
	return rows.Err()
}
