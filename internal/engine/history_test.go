package engine

import (
	"strings"
	"testing"

	"tidemark/internal/load"
	"tidemark/internal/storage"
)

func TestLoadsAreListedToTheirUsers(t *testing.T) {
	root := openTestDB(t, storage.Tuning{})
	root.mustRun("CREATE TABLE t (k INT NOT NULL); CREATE USER ann; GRANT LOAD_PRIV ON test.t TO ann")
	ann := root.as("ann")
	send := func(db *testDB, label, body string, twoPhase bool, options ...string) {
		request := db.loadOf(options...)
		request.Label, request.TwoPhase = label, twoPhase
		_, _ = db.session.Renewed().Load(t.Context(), request, load.Source{Stream: strings.NewReader(body)})
	}
	send(root, "mixed", "1\n2\nx\n9", false, "max_filter_ratio: 0.5", "where: k < 5")
	send(ann, "bad", "1\nx", false)
	send(ann, "pending", "3", true)
	root.mustRun("REVOKE LOAD_PRIV ON test.t FROM ann")
	send(ann, "denied", "4", false)

	const list = `SELECT user, db, table_name, label, state, loaded_rows, rejected_rows, unselected_rows, error_message IS NULL
		FROM information_schema.loads`
	const own = "ann|test|t|bad|FAILED|0|1|0|0\nann|test|t|pending|PRECOMMITTED|1|0|0|1\nann|test|t|denied|FAILED|0|0|0|0"
	if got := ann.mustRun(list); got != own {
		t.Errorf("a user sees\n%s", got)
	}
	if got := root.mustRun(list); got != "root|test|t|mixed|COMMITTED|2|1|1|1\n"+own {
		t.Errorf("root sees\n%s", got)
	}
}

func TestAUserSeesOnlyItsOwnConnections(t *testing.T) {
	root, nobody := withNobody(t)
	nobody.session.Attach(8, func() {})
	const list = "SELECT id, user FROM information_schema.processlist"
	if own, all := nobody.mustRun(list), root.mustRun(list); own != "8|nobody" || all != "7|root\n8|nobody" {
		t.Errorf("the user sees %q, and root %q", own, all)
	}
}
