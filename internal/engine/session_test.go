package engine

import (
	"testing"
	"time"

	"tidemark/internal/storage"
	"tidemark/internal/vector"
)

func TestSessionsKeepTheirOwnVariables(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	if _, err := db.run("SET @mine = 1, time_zone = '+01:00'"); err != nil {
		t.Fatal(err)
	}
	db.session = db.engine.NewSession("root", "127.0.0.1")
	sink, err := db.run("SELECT @mine, @@time_zone")
	if got := sink.table(nil); err != nil || got != "NULL|UTC" {
		t.Errorf("got %q, %v", got, err)
	}
}

type panickingSink struct{ textSink }

func (*panickingSink) Rows(*vector.Batch) error { panic("broken sink") }

func TestPanicFailsOnlyItsStatement(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	const query = `SELECT count(DISTINCT number) FROM numbers("number" = "100000")`
	statements, err := db.session.Parse(query)
	if err != nil {
		t.Fatal(err)
	}
	before := db.engine.budget.Used()
	if _, err := db.session.Execute(t.Context(), statements[0], &panickingSink{}); err == nil {
		t.Error("the statement succeeded")
	}
	if after := db.engine.budget.Used(); after != before {
		t.Errorf("%d bytes stay reserved", after-before)
	}
	if sink, err := db.run(query); err != nil || sink.table(nil) != "100000" {
		t.Errorf("the next statement got %q, %v", sink.table(nil), err)
	}
}

func TestAnInteractiveSessionWaitsForItsOwnTimeout(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.mustRun("SET GLOBAL interactive_timeout = 90, GLOBAL wait_timeout = 30")
	typed, program := db.as("root").session, db.as("root").session
	if typed.MarkInteractive(); typed.Timeouts().Idle != 90*time.Second || program.Timeouts().Idle != 30*time.Second {
		t.Errorf("they wait for %s and %s", typed.Timeouts().Idle, program.Timeouts().Idle)
	}
}
