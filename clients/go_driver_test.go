package clients

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
)

func (s *server) openGoDriver(edit func(*mysql.Config)) *sql.DB {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName = "tcp", s.mysqlAddr, user, password, database
	if s.authority != "" {
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: s.host}
		config.TLS.RootCAs.AppendCertsFromPEM([]byte(s.read(s.authority)))
	}
	edit(config)
	connector, err := mysql.NewConnector(config)
	s.check(err)
	db := sql.OpenDB(connector)
	s.Cleanup(func() { db.Close() })
	return db
}

// writeAndReadInGo sends parameters of the types that it expects back.
func (s *server) writeAndReadInGo(db *sql.DB, id int64) {
	const name = "O'Neil \\ \"東京\" 🙂"
	full := []any{
		id, int64(1), int64(-128), int64(32767), int64(math.MinInt64), "170141183460469231731687303715884105727",
		float32(0.25), 1.5e300, "-12345678901234567890.1230",
		time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), time.Date(2031, 12, 31, 23, 59, 58, 123456000, time.UTC),
		"ab", name, "two\nlines; ?", `["a", "b"]`, `{"k":1}`, `{"x":1, "y":"up"}`, `{"a":[1,null]}`, `{"b":{"c":"é"}}`,
	}
	blank := make([]any, len(full))
	blank[0] = id + 1
	for _, want := range [][]any{full, blank} {
		_, err := db.Exec("INSERT INTO things VALUES (?"+strings.Repeat(", ?", len(want)-1)+")", want...)
		s.check(err)
		got, targets := make([]any, len(want)), make([]any, len(want))
		for i := range got {
			targets[i] = &got[i]
		}
		s.check(db.QueryRow("SELECT * FROM things WHERE id = ? AND name <=> ?", want[0], want[12]).Scan(targets...))
		for i, value := range got {
			if text, ok := value.([]byte); ok {
				got[i] = string(text)
			}
		}
		if !reflect.DeepEqual(got, want) {
			s.Errorf("\n got %#v\nwant %#v", got, want)
		}
	}
	var span string
	s.check(db.QueryRow("SELECT timediff(seen, '2031-12-31 22:00:00') FROM things WHERE id = ?", id).Scan(&span))
	s.expect("a TIME", span, "01:59:58.123456")
}

func TestGoDriver(t *testing.T) {
	withAndWithoutTLS(t, func(s *server) {
		err := s.openGoDriver(func(c *mysql.Config) { c.Passwd = "wrong" }).Ping()
		if refusal, ok := errors.AsType[*mysql.MySQLError](err); !ok || refusal.Number != 1045 {
			s.Errorf("a wrong password: %v", err)
		}
		db := s.openGoDriver(func(c *mysql.Config) { c.ParseTime = true })
		_, err = db.Exec(s.read("testdata/table.sql"))
		s.check(err)
		s.writeAndReadInGo(db, 1)
		s.writeAndReadInGo(s.openGoDriver(func(c *mysql.Config) {
			c.ParseTime, c.InterpolateParams, c.MaxAllowedPacket = true, true, 0
			c.Params = map[string]string{"time_zone": "'+00:00'", "autocommit": "1"}
			s.check(c.Apply(mysql.Charset("utf8mb4", "utf8mb4_general_ci")))
		}), 3)

		transaction, err := db.BeginTx(s.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		s.check(err)
		_, err = transaction.Exec("INSERT INTO things (id) VALUES (?)", 9)
		s.check(errors.Join(err, transaction.Rollback()))
		s.expectRows(db, "SELECT count(*) FROM things", "4")

		s.expectRows(db, "SELECT table_name FROM information_schema.tables WHERE table_schema = database()", "things")
		s.expectRows(db, `SELECT column_name, data_type FROM information_schema.columns
			WHERE table_schema = database() AND column_name IN ('flag', 'seen', 'body') ORDER BY ordinal_position`,
			"flag|tinyint", "seen|datetime", "body|varchar")
		rows, err := db.Query("SELECT * FROM things")
		s.check(err)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		s.check(errors.Join(err, rows.Err()))
		var names []string
		for _, column := range columns {
			names = append(names, column.DatabaseTypeName())
		}
		s.expect("the types", strings.Join(names, " "),
			"INT TINYINT TINYINT SMALLINT BIGINT CHAR FLOAT DOUBLE DECIMAL DATE DATETIME CHAR CHAR TEXT CHAR CHAR CHAR JSON JSON")
	})
}
