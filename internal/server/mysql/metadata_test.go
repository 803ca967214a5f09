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
