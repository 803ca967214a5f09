package worker

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
)

// ServeSQL is Serve for an engine that has a database/sql driver, and an appender to which it passes each Row.
func ServeSQL(ctx context.Context, conn *sql.Conn, appendTo func(table string, rows int) error) error {
	return Serve(func(request answer.Request) (answer.Rows, error) {
		switch {
		case request.Appends > 0:
			return nil, appendTo(request.SQL, request.Appends)
		case request.Repeats > 0:
			return repeat(ctx, conn, request)
		}
		return answer.Query(ctx, conn, request)
	})
}

func repeat(ctx context.Context, conn *sql.Conn, request answer.Request) (answer.Rows, error) {
	statement, err := conn.PrepareContext(ctx, request.SQL)
	if err != nil {
		return nil, err
	}
	var sum, value int64
	for i := 0; i < request.Repeats && err == nil; i++ {
		if key := i * 104729 % request.Keys; strings.HasPrefix(request.SQL, "SELECT") {
			err = statement.QueryRowContext(ctx, key).Scan(&value)
		} else {
			_, err = statement.ExecContext(ctx, key)
		}
		sum += value
	}
	return answer.Rows{{strconv.FormatInt(sum, 10)}}, errors.Join(err, statement.Close())
}

// Row returns the values of row n of an appended table.
func Row(n int64) (id int64, quantity int32, price int64, ratio float64, day, moment time.Time, name string) {
	const start, secondsPerDay = 1577836800, 86400 // 2020-01-01
	day, moment = time.Unix(start+n*31%2000*secondsPerDay, 0).UTC(), time.Unix(start+n*13, 0).UTC()
	return n, int32(n * 7919 % 1000), n * 104729 % 10000000, float64(n) / 7, day, moment, "customer-" + strconv.FormatInt(n*15485863%1000000007, 10)
}
