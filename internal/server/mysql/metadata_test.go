package mysql

import (
	"slices"
	"testing"
)

func TestIdleClientIsDropped(t *testing.T) {
	s := startTestServer(t, defaultLimits)
	patient, hasty := s.dial(), s.dial()
	must(hasty.Execute("SET wait_timeout = 1"))
	eventually(t, "the idle connection to end", func() bool { return s.connectionCount() == 1 })
	if hasty.Ping() == nil || patient.Ping() != nil {
		t.Error("the wrong connection was closed")
	}
}

func TestPreparedListingsStayCurrent(t *testing.T) {
	db := startTestServer(t, defaultLimits).open("root", "d")
	texts := []string{"SHOW TABLES LIKE ?", "SELECT table_name FROM information_schema.tables WHERE table_schema = 'd' AND table_name LIKE ?"}
	for i, name := range []string{"first", "second"} {
		list := must(db.Prepare(texts[i]))
		defer list.Close()
		expect := func(want ...string) {
			t.Helper()
			rows := must(list.Query(name))
			defer rows.Close()
			if got := readRows(rows); !slices.Equal(got, want) || rows.Err() != nil {
				t.Errorf("%s gave %v, %v; want %v", texts[i], got, rows.Err(), want)
			}
		}
		expect()
		must(db.Exec("CREATE TABLE " + name + " (k INT)"))
		expect(name)
		must(db.Exec("DROP TABLE " + name))
		expect()
	}
}

func TestNestedColumnsAreText(t *testing.T) {
	conn := startTestServer(t, defaultLimits).dial()
	must(conn.Execute("CREATE TABLE t (k INT, a ARRAY<INT>, m MAP<INT,INT>, s STRUCT<x:INT>, j JSON, v VARIANT)"))
	result := must(conn.Execute("SELECT a, m, s, j, v FROM t"))
	for i, code := range []uint8{254, 254, 254, 245, 245} {
		if field := result.Fields[i]; field.Type != code || field.Charset != textCharset || field.ColumnLength == 0 {
			t.Errorf("%s has type %d, character set %d and length %d", field.Name, field.Type, field.Charset, field.ColumnLength)
		}
	}
}
