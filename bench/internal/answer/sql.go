package answer

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Request is a statement, and how its result is to be read.
type Request struct {
	SQL string
	// Prepared makes a MySQL connection use the binary protocol.
	Prepared bool
	// Sampled reads every value, but keeps only the rows that start with a multiple of sampleStride.
	// A last row holds the count of all.
	Sampled bool
	// Repeats, unless 0, is how often to run a statement of one parameter, with scattered numbers below Keys. The
	// answer is the sum of the first column. Appends, unless 0, is how many rows an appender gives the table that SQL names.
	Repeats, Keys, Appends int
}

const sampleStride = 10007

// Query runs a statement on a database/sql connection and reads all its rows.
func Query(ctx context.Context, conn *sql.Conn, request Request) (Rows, error) {
	query := func() (*sql.Rows, error) { return conn.QueryContext(ctx, request.SQL) }
	if request.Prepared {
		statement, err := conn.PrepareContext(ctx, request.SQL)
		if err != nil {
			return nil, err
		}
		defer statement.Close()
		query = func() (*sql.Rows, error) { return statement.QueryContext(ctx) }
	}
	cursor, err := query()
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
	count := 0
	for ; cursor.Next(); count++ {
		if err := cursor.Scan(targets...); err != nil {
			return nil, err
		}
		if first, _ := values[0].(int64); request.Sampled && first%sampleStride != 0 {
			continue
		}
		row := make([]string, len(columns))
		for i, value := range values {
			row[i] = cellText(value, columns[i])
		}
		rows = append(rows, row)
	}
	if request.Sampled {
		rows = append(rows, []string{strconv.Itoa(count)})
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
