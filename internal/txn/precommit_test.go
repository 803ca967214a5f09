package txn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
)

func (c counting) Encode() []byte { return []byte{byte(c.column)} }

func (counting) MayRefuse() bool { return true }

func decodeCounting(_ *catalog.Table, encoded []byte) (Rule, error) {
	return counting{column: int(encoded[0])}, nil
}

func (n testNode) precommit(t *testing.T, label string, s statement) uint64 {
	t.Helper()
	tx, err := n.BeginLoad(n.database(), label, Load{Table: n.table().ID, Timeout: time.Hour}, nil)
	must(t, err)
	must(t, n.add(tx, s))
	must(t, tx.Precommit(t.Context()))
	return tx.ID
}

func (n testNode) commitByID(id uint64) error {
	return n.CommitByID(context.Background(), n.database(), id, decodeCounting)
}

func (n testNode) expectRecord(t *testing.T, id uint64, status Status, reason string) {
	t.Helper()
	record, err := n.RecordByID(n.database(), id)
	if must(t, err); record == nil || record.Status != status || !strings.Contains(record.Reason, reason) {
		t.Fatalf("transaction %d has the record %+v, want %s %s", id, record, status, reason)
	}
}

// expectNothingWaits also closes the node, which finishes the deleting of files.
func (n testNode) expectNothingWaits(t *testing.T) {
	t.Helper()
	if claims := n.ledger.allClaims(); len(claims) > 0 {
		t.Errorf("%d claims remain", len(claims))
	}
	waiting, err := n.db.NewIter(&pebble.IterOptions{LowerBound: []byte{openPrefix}, UpperBound: []byte{'p' + 1}})
	if must(t, err); waiting.First() {
		t.Errorf("the record %q remains", waiting.Key())
	}
	must(t, errors.Join(waiting.Close(), n.Close()))
}

// twoPhaseHistory is a history's two-phase loads.
type twoPhaseHistory struct {
	loads []*twoPhaseLoad
	begun int
	// labels has those of the commits that were second phases.
	labels map[int]string
	// unsure is the load that the last step moved on from a status, perhaps after the power was lost.
	unsure *twoPhaseLoad
	from   Status
}

type twoPhaseLoad struct {
	statement
	id     uint64
	label  string
	status Status
}

func (h *history) precommit(schema *catalog.Schema, rows []row) {
	p := &h.twoPhase
	p.begun++
	load := &twoPhaseLoad{statement: statement{rows: rows}, label: fmt.Sprint("load-", p.begun), status: Precommitted}
	if schema.Model == catalog.Unique && h.random.IntN(2) == 0 {
		load.rule = counting{column: 5}
	}
	load.id = h.node.precommit(h.t, load.label, load.statement)
	p.loads, p.unsure, p.from = append(p.loads, load), load, Aborted
}

// decide commits or aborts some load that waits.
func (h *history) decide() {
	p := &h.twoPhase
	waiting := slices.DeleteFunc(slices.Clone(p.loads), func(load *twoPhaseLoad) bool { return load.status != Precommitted })
	if len(waiting) == 0 {
		return
	}
	load := waiting[h.random.IntN(len(waiting))]
	if p.unsure, p.from = load, Precommitted; h.random.IntN(4) == 0 {
		load.status = Aborted
		must(h.t, h.node.AbortByID(h.node.database(), load.id))
		return
	}
	next := h.latest().with(load.rows)
	if rule, counts := load.rule.(counting); counts {
		next = h.latest().counted(rule, load.rows)
	}
	if p.labels == nil {
		p.labels = make(map[int]string)
	}
	load.status, p.labels[len(h.models)] = Visible, load.label
	h.commit(next, func(string) error { return h.node.commitByID(load.id) })
}

// status takes a label that the node does not know for aborted.
func (h *history) status(label string) Status {
	record, err := h.node.RecordByLabel(h.node.database(), label)
	if must(h.t, err); record == nil {
		return Aborted
	}
	return record.Status
}

// checkTwoPhase follows a power loss, which must have kept every acknowledged status.
func (h *history) checkTwoPhase() {
	p := &h.twoPhase
	for _, load := range p.loads {
		status := h.status(load.label)
		if status != load.status && (load != p.unsure || status != p.from) {
			h.t.Fatalf("%s was %s, and is %s after the power loss", load.label, load.status, status)
		}
		load.status = status
	}
	maps.DeleteFunc(p.labels, func(commit int, _ string) bool { return commit > h.acknowledged })
}

func TestRivalsAgreeOnOneOutcome(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), counterSchema(), 2)
	random, want := rand.New(rand.NewPCG(1, 2)), model{schema: counterSchema()}
	for round := range 60 {
		load := statement{rows: randomRows(random, n.table().Schema, 1+round), rule: counting{1}}
		id := n.precommit(t, fmt.Sprint("round-", round), load)
		var errs [4]error
		var rivals sync.WaitGroup
		for _, rival := range random.Perm(len(errs)) {
			rivals.Go(func() {
				if rival < 2 {
					errs[rival] = n.commitByID(id)
					return
				}
				time.Sleep(time.Duration(round%6) * 200 * time.Microsecond)
				errs[rival] = n.AbortByID(n.database(), id)
			})
		}
		rivals.Wait()
		winner, outcome := slices.Index(errs[:], nil), Aborted
		if winner < 2 {
			want, outcome = want.counted(counting{1}, load.rows), Visible
		}
		for rival, err := range errs {
			if rival != winner && (err == nil || !strings.Contains(strings.ToUpper(err.Error()), "IS ALREADY "+outcome.String())) {
				t.Fatalf("two commits and two aborts gave %v", errs)
			}
		}
		n.expectRecord(t, id, outcome, "")
		n.expect(t, want.visible(func(row) bool { return true })...)
	}
	n.expectNothingWaits(t)
}

func TestAbortingAnOpenTransaction(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), counterSchema(), 1)
	for name, end := range map[string]func(*Txn) error{
		"commit":     func(tx *Txn) error { _, err := tx.Commit(t.Context()); return err },
		"pre-commit": func(tx *Txn) error { return tx.Precommit(t.Context()) },
	} {
		ctx, interrupt := context.WithCancelCause(t.Context())
		tx, err := n.BeginLoad(n.database(), name, Load{Table: n.table().ID, Timeout: time.Hour}, interrupt)
		must(t, err)
		must(t, n.add(tx, statement{rows: []row{ints(1, 0, 0, 0)}}))
		must(t, n.AbortByID(n.database(), tx.ID))
		successor, err := n.Begin(n.database(), name)
		must(t, err)
		if err := end(tx); ctx.Err() == nil || err == nil || !strings.Contains(err.Error(), "User Abort") {
			t.Errorf("the %s gave %v, with the context's %v", name, err, ctx.Err())
		}
		if _, taken := errors.AsType[*LabelError](n.write(name)); !taken {
			t.Error("the aborted transaction freed its successor's label")
		}
		successor.Abort()
	}
	n.expect(t)
	n.expectNothingWaits(t)
}

func TestEveryAbortFreesTheFiles(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.TinyTuning()), counterSchema(), 2)
	load := statement{rows: randomRows(rand.New(rand.NewPCG(3, 4)), counterSchema(), 300)}
	const brief = 500 * time.Millisecond
	aborted, dropped := n.precommit(t, "aborted", load), n.precommit(t, "dropped", load)
	open, err := n.stage("open", load.rows)
	must(t, err)
	late := n.precommit(t, "late", load)
	shortened, err := n.ledger.claimOf(n.database(), late) // only now, since staging may be slow
	must(t, err)
	shortened.record.Timeout = time.Since(shortened.record.Began) + brief
	must(t, n.enter(shortened, Precommitted, nil))
	if len(n.segmentFiles(t)) == 0 {
		t.Fatal("the loads are too small for files")
	}

	n = n.reopen(t)
	n.expectRecord(t, open.ID, Aborted, "the server stopped")
	for deadline := time.Now().Add(time.Minute); len(n.ledger.allClaims()) > 2 && time.Now().Before(deadline); {
		time.Sleep(brief / 20)
	}
	n.expectRecord(t, late, Aborted, "timeout by txn manager")
	must(t, n.AbortByID(n.database(), aborted))
	n.expectRecord(t, dropped, Precommitted, "")
	must(t, n.Alter(t.Context(), catalog.Change{Action: catalog.DropTable, Database: "d", Name: "t"}))
	n.expectRecord(t, dropped, Aborted, "the table was dropped")
	n.expectNothingWaits(t)
	must(t, n.Close()) // which waits for the removals that are under way, and starts none
	if files := n.segmentFiles(t); len(files) > 0 {
		t.Errorf("files %v remain", files)
	}
}

func TestExpiryKeepsWaitingLoadsAndLaterHolders(t *testing.T) {
	n := createNode(t, testConfig(vfs.NewMem(), storage.Tuning{}), counterSchema(), 1)
	first := n.precommit(t, "a", statement{})
	must(t, n.AbortByID(n.database(), first))
	second := n.precommit(t, "a", statement{})
	must(t, n.ledger.expire(t.Context(), time.Now().Add(time.Minute)))
	if err := n.commitByID(first); err == nil || !strings.HasSuffix(err.Error(), "not found") {
		t.Errorf("committing an expired transaction gave %v", err)
	}
	if clash, _ := errors.AsType[*LabelError](n.write("a")); clash == nil || *clash != (LabelError{Label: "a", TxnID: second, Status: Precommitted}) {
		t.Errorf("reusing the label gave %v", clash)
	}
	must(t, n.commitByID(second))
	n.expectNothingWaits(t)
}
