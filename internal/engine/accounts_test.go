package engine

import (
	"context"
	"errors"
	"strings"
	"testing"

	"tidemark/internal/access"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// loginAs returns the account that a login leads to, or "" if it is refused.
func (db *testDB) loginAs(user, password, host string) string {
	db.t.Helper()
	session, err := db.engine.Login(db.t.Context(), user, host, access.PasswordProof(password))
	if err == nil {
		return (&testDB{t: db.t, session: session}).mustRun("SELECT current_user()")
	}
	if sqlerr.CodeOf(err) != sqlerr.AccessDenied {
		db.t.Error(err)
	}
	return ""
}

func TestTheMostSpecificAccountDecidesALogin(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun(`CREATE USER u IDENTIFIED BY 'any'; CREATE USER u@'192.0.%' IDENTIFIED BY 'wide'; CREATE USER u@'192.0.2._' IDENTIFIED BY 'narrow';
		CREATE USER u@'192.0.2.1' IDENTIFIED BY PASSWORD '*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19'; CREATE USER u@localhost;
		CREATE USER u@'2001:DB8:0::1' IDENTIFIED BY 'six'`)
	for _, attempt := range [][4]string{
		{"root", "", "127.0.0.1", "'root'@'%'"}, {"root", "", "::1", "'root'@'%'"}, {"root", "x", "127.0.0.1"}, {"root", "", "192.0.2.1"},
		{"root", "", "localhost"}, {"root"}, {"admin", "", "127.0.0.1"}, {"ROOT", "", "127.0.0.1"}, {"", "", "127.0.0.1"},
		{"u", "any", "198.51.100.1", "'u'@'%'"}, {"u", "", "198.51.100.1"}, {"u", "any", "192.0.2.20"},
		{"u", "wide", "192.0.2.20", "'u'@'192.0.%'"}, {"u", "narrow", "192.0.2.2", "'u'@'192.0.2._'"},
		{"u", "password", "192.0.2.1", "'u'@'192.0.2.1'"}, {"u", "narrow", "192.0.2.1"},
		{"u", "", "::1", "'u'@'localhost'"}, {"u", "any", "127.0.0.1"}, {"u", "six", "2001:db8::1", "'u'@'2001:db8::1'"},
	} {
		if got := db.loginAs(attempt[0], attempt[1], attempt[2]); got != attempt[3] {
			t.Errorf("%q: got %q", attempt, got)
		}
	}
}

func TestRootsPasswordIsGivenOnceUnlessReset(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	for _, password := range []string{"first", "second"} {
		db.close()
		db.config.RootPassword = access.HashOf(password)
		db.open()
		if db.loginAs("root", "first", "192.0.2.1") == "" || db.loginAs("root", "", "127.0.0.1") != "" {
			t.Errorf("after a start with %s, root's password is not the first", password)
		}
	}
	db.config.ResetRootPassword = true
	if db.restart(); db.loginAs("root", "second", "192.0.2.1") == "" || db.loginAs("root", "first", "192.0.2.1") != "" {
		t.Error("a reset has not replaced root's password")
	}
}

func TestFailedLoginsMakeTheNextWait(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun("CREATE USER u IDENTIFIED BY 'right'")
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	var err error
	for tries := 0; !errors.Is(err, context.Canceled); tries++ {
		if _, err = db.engine.Login(impatient, "u", "192.0.2.1", access.PasswordProof("wrong")); tries > 100 {
			t.Fatalf("no try has had to wait: %v", err)
		}
	}
	if _, err := db.engine.Login(impatient, "u", "192.0.2.2", access.PasswordProof("right")); err != nil {
		t.Errorf("from another address: %v", err)
	}
}

func TestPasswordsAppearNowhere(t *testing.T) {
	db := openTestDB(t, storage.Tuning{}).startSession(1)
	for _, text := range []string{
		"CREATE USER u IDENTIFIED BY 'hunter2'", "ALTER USER u IDENTIFIED BY 'hunter2'", "SET PASSWORD FOR u = PASSWORD('hunter2')",
		"CREATE USER v IDENTIFIED BY hunter2", "CREATE USER v IDENTIFED BY 'hunter2'", "create user v'hunter2'", "SET PASSWORD = 'hunter2'",
		"CREATE USER v IDENTIFIED BY PASSWORD 'hunter2'", "CREATE USER v IDENTIFIED BY 'a'hunter2'", "SET PASWORD = PASSWORD ('hunter2')",
		"GRANT ALL ON *.* TO u IDENTIFIED BY 'hunter2'", "CREATE /* a */ USER v@'%' 'hunter2", "CREATE USER v IDENTIFIED WITH 'hunter2'",
	} {
		_, err := db.run(text)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
		sink := &textSink{} // the session still has the text, which the process list shows as this runs
		statements, _ := parse.Statements(db.session.Mode(), "SHOW FULL PROCESSLIST")
		if _, err := db.session.Execute(t.Context(), statements[0], sink); err != nil || !strings.HasSuffix(sink.table(nil), "******") ||
			strings.Contains(sink.table(nil), "hunter2") {
			t.Errorf("%s: the process list has %s, %v", text, sink.table(nil), err)
		}
	}
	if log := db.mustRun("SELECT * FROM information_schema.recent_queries"); !strings.Contains(log, "CREATE USER u ******") || strings.Contains(log, "hunter2") {
		t.Errorf("the history has %s", log)
	}
}
