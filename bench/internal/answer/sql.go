package answer

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Query runs a statement on a database/sql connection and reads all its rows.
// It passes no arguments, so a MySQL connection uses the text protocol.
func Query(ctx context.Context, conn *sql.Conn, text string) (Rows, error) {
	cursor, err := conn.QueryContext(ctx, text)
	if err != nil {
		return nil, err
	}
	defer cursor.Close()
	columns, err := cursor.ColumnTypes()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var rows Rows
	for cursor.Next() {
		if err := cursor.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(columns))
		for i, value := range values {
			row[i] = cellText(value, columns[i])
		}
		rows = append(rows, row)
	}
	return rows, cursor.Err()
}

func cellText(value any, column *sql.ColumnType) string {
	switch value := value.(type) {
	case nil:
		return Null
	case []byte:
		return string(value)
	case time.Time:
		if column.DatabaseTypeName() == "DATE" {
			return value.Format(time.DateOnly)
		}
		return value.Format(time.DateTime)
	case bool:
		if value {
			return "1"
		}
		return "0"
	case float64:
		return withPoint(strconv.FormatFloat(value, 'f', -1, 64))
	default:
		if strings.HasPrefix(column.DatabaseTypeName(), "DECIMAL") {
			return withPoint(fmt.Sprint(value))
		}
		return fmt.Sprint(value)
	}
}

// withPoint marks a whole number as a fraction, which is how Check tells them.
func withPoint(number string) string {
	if strings.Contains(number, ".") {
		return number
	}
	return number + ".0"
}
