package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/storage"
)

// loadOf returns a request for table t, with options written as "name: value".
func (db *testDB) loadOf(options ...string) *LoadRequest {
	db.t.Helper()
	request := &LoadRequest{Database: "test", Table: "t", Options: load.NewOptions()}
	for _, option := range append([]string{"column_separator: ,"}, options...) {
		name, value, _ := strings.Cut(option, ": ")
		if known, err := request.Options.Set(name, value); !known || err != nil {
			db.t.Fatalf("%s: %v", option, err)
		}
	}
	return request
}

// expectLoad loads a body, and compares the error or else the table with want.
func (db *testDB) expectLoad(want, body string, options ...string) {
	db.t.Helper()
	_, err := db.session.Renewed().Load(db.t.Context(), db.loadOf(options...), load.Source{Stream: strings.NewReader(body)})
	if failure, fails := strings.CutPrefix(want, "error: "); fails || err != nil {
		if err == nil || !fails || !strings.Contains(err.Error(), failure) {
			db.t.Errorf("loading %q: got error %v, want %s", body, err, want)
		}
	} else if got := strings.Join(strings.Fields(db.answer("SELECT * FROM t ORDER BY 1")), " "); got != want {
		db.t.Errorf("loading %q:\n got %s\nwant %s", body, got, want)
	}
}

func TestFixedPartialLoads(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer(`CREATE TABLE t (k INT, a INT, b INT DEFAULT '5', ver INT) UNIQUE KEY(k) PROPERTIES ("function_column.sequence_col" = "ver");
		INSERT INTO t VALUES (1, 1, 1, 10), (2, 2, 2, 10)`)
	const partial = "partial_columns: true"
	db.expectLoad("1|8|1|10 2|2|2|10 3|9|5|NULL", "1,7\n1,8\n3,9", partial, "columns: k, a")
	db.expectLoad("1|8|1|10 2|2|0|11 3|9|5|NULL", "b,ver,k\n0,9,1\n0,11,2", partial, "format: csv_with_names")
	db.expectLoad("1|8|6|10 3|9|5|NULL", "1,6,u\n2,6,d\n4,6,d", partial, "columns: k, b, op", "merge_type: MERGE", "delete: op = 'd'",
		"partial_update_new_key_behavior: ERROR")
	db.expectLoad("error: no row with k = '2'", "1,0\n2,0", partial, "columns: k, a", "partial_update_new_key_behavior: ERROR")
	db.expectLoad("error: leaves out 'k'", "1", partial, "columns: a")
	db.expectLoad("error: Unknown column 'b'", "1,1", partial, "columns: k, a", "where: b > 0")
	db.expectLoad("error: UPSERT", "1,1", partial, "columns: k, a", "unique_key_update_mode: UPSERT")
}

func TestALoadLosesNoRowToAGeneratedKey(t *testing.T) {
	const given, generated = 400_000, 300_000
	var numbered strings.Builder
	for id := 1; id <= given; id++ {
		fmt.Fprintf(&numbered, "%d,1\n", id)
	}
	unnumbered := strings.Repeat("\\N,2\n", generated)
	db := openTestDB(t, storage.Tuning{})
	loadAnew := func(body string) error {
		db.answer("DROP TABLE IF EXISTS t FORCE; CREATE TABLE t (id BIGINT NOT NULL AUTO_INCREMENT, v INT) UNIQUE KEY(id)")
		_, err := db.session.Renewed().Load(t.Context(), db.loadOf(), load.Source{Stream: strings.NewReader(body)})
		return err
	}
	for range 8 { // the workers race
		if err := loadAnew(numbered.String() + unnumbered); err != nil {
			t.Fatal(err)
		}
		if got, want := strings.TrimSpace(db.answer("SELECT count(*) FROM t")), fmt.Sprint(given+generated); got != want {
			t.Fatalf("got %s rows, want %s", got, want)
		}
	}
	if err := loadAnew(unnumbered + numbered.String()); err == nil || !strings.Contains(err.Error(), "was generated for another") {
		t.Errorf("giving keys that were generated: got error %v", err)
	}
}

func TestMessagesWithAPrecedingFilter(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (k INT NOT NULL, v INT) DUPLICATE KEY(k)")
	request := db.loadOf("columns: kind, k, v", "where: v > 0", "max_filter_ratio: 1")
	request.Options.Rules.Preceding, _ = parse.Expr(sql.Mode{}, "kind = 'row'")
	run := func() (LoadResult, error) {
		chunks := []format.Messages{
			{[]byte("row,1,1\nrow,2,0"), []byte("note,not a number,1"), nil},
			{[]byte(`note,\N,1`), []byte("row,x,1"), []byte("row,3,3")},
		}
		return db.session.Renewed().Load(t.Context(), request, load.Source{Messages: func() (next format.Messages, err error) {
			if len(chunks) == 0 {
				return nil, io.EOF
			}
			next, chunks = chunks[0], chunks[1:]
			return next, nil
		}})
	}
	request.Options.MaxFilterRatio = 0.3
	if _, err := run(); !errors.As(err, new(*load.RejectedError)) {
		t.Errorf("got %v", err)
	}
	request.Options.MaxFilterRatio = 0.4
	result, err := run()
	if err != nil || result.Loaded != 2 || result.Rejected != 1 || result.Unselected != 3 || !strings.HasPrefix(result.FirstReject, "message 5: column 'k'") {
		t.Errorf("got %+v and %v", result, err)
	}
	if got := db.answer("SELECT count(*), sum(v) FROM t"); got != "2|4" {
		t.Errorf("got %s", got)
	}
}

func TestAnIdleLoadHoldsNoMemoryAndNoLock(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.engine.loadIdleTime = time.Millisecond
	db.answer("CREATE TABLE t (k INT, v STRING) UNIQUE KEY(k)")
	reserved := func() int64 { // asking for everything empties the cache
		budget := db.engine.budget
		budget.Charge(budget.Limit())
		defer budget.Release(budget.Limit())
		return budget.Used() - budget.Limit()
	}
	before := reserved()
	body, client := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := db.session.Renewed().Load(t.Context(), db.loadOf(), load.Source{Stream: body})
		done <- err
	}()
	const rows = 60_000
	var text []byte
	for k := range rows {
		text = fmt.Appendf(text, "%d,%0100d\n", k, k)
	}
	if _, err := client.Write(text); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); reserved()-before > 1<<20; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the load still holds %d bytes", reserved()-before)
		}
	}
	db.answer(`INSERT INTO t VALUES (-1, ''); DELETE FROM t WHERE v != ''; ALTER TABLE t ENABLE FEATURE "UPDATE_FLEXIBLE_COLUMNS"`)
	_, err := io.WriteString(client, "0,last\n")
	if err := errors.Join(err, client.Close(), <-done); err != nil {
		t.Fatal(err)
	}
	if got := db.answer("SELECT count(*), max(v) FROM t"); got != fmt.Sprint(rows+1, "|last") {
		t.Errorf("got %s", got)
	}
}

func TestErrorLogsAreTheirUsersAndExpire(t *testing.T) {
	var logs errorLogs
	start, one := time.Now(), []load.Rejection{{Unit: "line", Line: 1, Source: strings.Repeat("x", 1<<10)}}
	accounts, _ := access.Initial.Apply(&access.Change{Action: access.CreateUser, User: access.Identity{Name: "ann", Host: "%"}})
	accounts, _ = accounts.Apply(&access.Change{Action: access.CreateUser, User: access.Identity{Name: "bob", Host: "%"}})
	rightsOf := func(user string) *access.Rights { return accounts.RightsOf(accounts.Match(user, "127.0.0.1")) }
	ann := rightsOf("ann")
	id := logs.add(ann.User.Principal, one, 1, start)
	for user, may := range map[string]bool{"ann": true, "root": true, "bob": false} {
		if _, found := logs.find(rightsOf(user), id, start); found != may {
			t.Errorf("%s: got %v", user, found)
		}
	}
	if _, found := logs.find(ann, id, start.Add(errorLogRetention+1)); found {
		t.Error("the log has not expired")
	}
	for range allErrorLogBytes/maxErrorLogBytes + 5 {
		id = logs.add(ann.User.Principal, slices.Repeat(one, 300), 300, start)
	}
	if _, found := logs.find(ann, id, start); !found || logs.bytes > allErrorLogBytes {
		t.Errorf("the logs have %d bytes, and the last is there: %v", logs.bytes, found)
	}
}
