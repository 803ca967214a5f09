package tidemark

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"

	"tidemark/internal/engine"
	"tidemark/internal/types"
)

// rows is the reader's end of a query's stream.
type rows struct {
	conn    *conn
	columns []engine.Column
	names   []string

	piece *piece
	left  []driver.Value // of piece
	// end is io.EOF, or the query's error, once the last message has come.
	end error
}

// query returns with the first rows, so that an early error is a plain error.
func (c *conn) query(ctx context.Context, request request) (driver.Rows, error) {
	if c.rowsOpen {
		return nil, errRowsOpen
	}
	if c.stream == nil {
		c.stream = startStream(c)
	}
	c.stream.begin(ctx, request)
	r := &rows{conn: c}
	if r.receive(); r.end != nil && r.end != io.EOF { //nolint:errorlint // a query's error may wrap io.EOF
		return nil, r.end
	}
	r.columns, c.rowsOpen = c.stream.columns, true
	return r, nil
}

func (r *rows) receive() {
	r.piece.recycle()
	r.left = nil
	if r.piece, r.end = r.conn.stream.next(); r.piece != nil {
		r.left = r.piece.values
	}
}

func (r *rows) Next(dest []driver.Value) error {
	for len(r.left) == 0 {
		if r.end != nil {
			return r.end
		}
		r.receive()
	}
	r.left = r.left[copy(dest, r.left):]
	return nil
}

func (r *rows) Close() error {
	if r.end == nil {
		r.conn.session.Interrupt()
	}
	for r.end == nil {
		r.receive()
	}
	r.piece.recycle()
	r.piece, r.left, r.conn.rowsOpen = nil, nil, false
	return nil
}

func (r *rows) Columns() []string {
	if r.names == nil {
		r.names = make([]string, len(r.columns))
		for i, column := range r.columns {
			r.names[i] = column.Name
		}
	}
	return r.names
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return r.columns[i].Type.Kind.String() }

func (r *rows) ColumnTypeNullable(i int) (nullable, known bool) {
	return r.columns[i].Nullable || formOf(r.columns[i].Type) == nullForm, true
}

func (r *rows) ColumnTypeLength(i int) (length int64, has bool) {
	t := r.columns[i].Type
	return int64(t.Length), t.Kind.IsString()
}

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, has bool) {
	t := r.columns[i].Type
	return int64(t.Precision), int64(t.Scale), t.Kind == types.Decimal
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	scan := scanTypes[formOf(r.columns[i].Type)]
	if r.columns[i].Nullable {
		return scan.nullable
	}
	return scan.plain
}
