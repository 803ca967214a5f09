package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/storage"
)

// heldRow is a row of (k, a, b, s), whose sequence s may be NULL. It ranks by rank, which is -1 for NULL.
type heldRow struct {
	k, a    int
	b       string
	s, rank int
	dead    bool
}

// writeModel is a Unique table as a map, to which rows are applied one at a time.
type writeModel struct {
	rows      map[int]heldRow
	sequenced bool
}

func (m writeModel) live(k int) (heldRow, bool) {
	r, held := m.rows[k]
	return r, held && !r.dead
}

func (m writeModel) put(r heldRow) bool {
	if stored, held := m.rows[r.k]; held && m.sequenced && r.rank < stored.rank {
		return false
	}
	m.rows[r.k] = r
	return true
}

// insert returns the affected rows of an INSERT whose rule for a live row is onLive.
func (m writeModel) insert(rows []heldRow, onLive func(stored, incoming heldRow) (heldRow, bool)) (affected int) {
	for _, r := range rows {
		count := 1
		if stored, live := m.live(r.k); live {
			if r, live = onLive(stored, r); !live {
				continue
			}
			count = 2
		}
		if m.put(r) {
			affected += count
		}
	}
	return affected
}

// partial writes k and a, and s if the sequence is listed.
func (m writeModel) partial(rows []heldRow, listsSequence bool) {
	winners := writeModel{rows: map[int]heldRow{}, sequenced: m.sequenced && listsSequence}
	for _, r := range rows {
		winners.put(r)
	}
	for k, r := range winners.rows {
		next, live := m.live(k)
		if !live {
			rank := -1
			if _, held := m.rows[k]; held {
				rank = next.rank
			}
			next = heldRow{k: k, b: "new", s: -1, rank: rank}
		}
		if next.a = r.a; listsSequence {
			next.s, next.rank = r.s, r.s
		}
		m.put(next)
	}
}

func (m writeModel) text(keep func(k int) bool) string {
	var lines []string
	for _, k := range slices.Sorted(maps.Keys(m.rows)) {
		if r, live := m.live(k); live && keep(k) {
			lines = append(lines, strings.Replace(fmt.Sprintf("%d|%d|%s|%d", k, r.a, r.b, r.s), "|-1", "|NULL", 1))
		}
	}
	return strings.Join(lines, "\n")
}

// modelWrite is a statement, and what it does to the model, which returns its affected rows.
type modelWrite struct {
	sql   string
	apply func(writeModel) int
}

func randomWrite(random *rand.Rand, onWrite, keyed bool) modelWrite {
	rows := make([]heldRow, []int{1, 1, 1, 3, 1 + random.IntN(150)}[random.IntN(5)])
	for i := range rows {
		s := random.IntN(6)
		rows[i] = heldRow{k: random.IntN(40), a: random.IntN(3), b: fmt.Sprint("b", random.IntN(3)), s: s, rank: s}
	}
	values := func(format string) string {
		texts := make([]string, len(rows))
		for i, r := range rows {
			texts[i] = fmt.Sprintf(format, r.k, r.a, r.b, r.s)
		}
		return " VALUES " + strings.Join(texts, ", ")
	}
	whole, first := values("(%d, %d, '%s', %d)"), rows[0]
	inserting := func(sql string, onLive func(stored, incoming heldRow) (heldRow, bool)) modelWrite {
		return modelWrite{sql, func(m writeModel) int { return m.insert(rows, onLive) }}
	}
	changing := func(sql string, change func(*heldRow)) modelWrite {
		return modelWrite{sql, func(m writeModel) int {
			r, live := m.live(first.k)
			if !live {
				return 0
			}
			change(&r)
			m.put(r)
			return 1
		}}
	}
	switch kind := random.IntN(10); {
	case kind == 0:
		return inserting("INSERT IGNORE INTO t"+whole, func(stored, _ heldRow) (heldRow, bool) { return stored, false })
	case kind == 1:
		return inserting("REPLACE INTO t"+whole, func(_, incoming heldRow) (heldRow, bool) { return incoming, true })
	case kind == 2:
		return inserting("INSERT INTO t"+whole+" ON DUPLICATE KEY UPDATE a = (2 * a + VALUES(a)) % 101, b = concat('a', a)",
			func(stored, incoming heldRow) (heldRow, bool) {
				next := stored
				next.a = (2*stored.a + incoming.a) % 101
				next.b = fmt.Sprint("a", next.a)
				return next, next != stored
			})
	case kind == 3:
		return inserting("INSERT INTO t"+whole+" ON DUPLICATE KEY UPDATE s = VALUES(s)", func(stored, incoming heldRow) (heldRow, bool) {
			next := stored
			next.s, next.rank = incoming.s, incoming.s
			return next, next != stored
		})
	case kind < 6 && onWrite:
		sql := "INSERT INTO t (k, a)" + values("(%[1]d, %[2]d)")
		if kind == 5 {
			sql = "INSERT INTO t (k, a, s)" + values("(%[1]d, %[2]d, %[4]d)")
		}
		return modelWrite{sql, func(m writeModel) int { m.partial(rows, kind == 5); return len(rows) }}
	case kind == 6 && keyed:
		return changing(fmt.Sprintf("UPDATE t SET a = a + %d WHERE k = %d", first.a, first.k), func(r *heldRow) { r.a += first.a })
	case kind < 9 && keyed:
		return changing(fmt.Sprint("DELETE FROM t WHERE k = ", first.k), func(r *heldRow) { r.dead = true })
	}
	return modelWrite{"INSERT INTO t" + whole, func(m writeModel) int {
		for _, r := range rows {
			m.put(r)
		}
		return len(rows)
	}}
}

// TestWritesMatchTheModel runs random writes that depend on stored rows, alone and in transactions
// that others overtake.
func TestWritesMatchTheModel(t *testing.T) {
	for variant := range 8 {
		onWrite, sequenced, tuning := variant&1 == 0, variant&2 == 0, storage.TinyTuning()
		if variant&4 == 0 {
			tuning.BlockRows, tuning.SegmentRows, tuning.LooseRows, tuning.WaitingRows = 16, 64, 100, 200
			tuning.SmallCommitBytes, tuning.CheckpointBytes = 8<<10, 256<<10
		}
		t.Run(fmt.Sprint(variant), func(t *testing.T) {
			t.Parallel()
			db, random := openTestDB(t, tuning), rand.New(rand.NewPCG(uint64(variant), 5))
			properties := fmt.Sprintf("'enable_unique_key_merge_on_write' = '%t'", onWrite)
			if sequenced {
				properties += ", 'function_column.sequence_col' = 's'"
			}
			db.mustRun("CREATE TABLE t (k INT, a INT, b VARCHAR(8) DEFAULT 'new', s INT) UNIQUE KEY(k) PROPERTIES (" + properties + ")")
			model := writeModel{rows: map[int]heldRow{}, sequenced: sequenced}
			for range 3 {
				db.runModelWrites(random, model, onWrite)
				db.close()
				db.open()
				db.expectRows("SELECT * FROM t ORDER BY k", model.text(func(int) bool { return true }))
			}
		})
	}
}

func (db *testDB) runModelWrites(random *rand.Rand, model writeModel, onWrite bool) {
	other := db.startSession(2)
	for _, session := range []*testDB{db, other} {
		session.mustRun("SET enable_unique_key_partial_update = true")
	}
	for range 60 {
		switch k := random.IntN(40); random.IntN(8) {
		case 0:
			db.mustRun("BEGIN")
			writes := make([]modelWrite, 1+random.IntN(6))
			trial := writeModel{rows: maps.Clone(model.rows), sequenced: model.sequenced}
			for i := range writes {
				writes[i] = randomWrite(random, onWrite, false)
				db.expectWrite(writes[i], trial)
			}
			other.expectWrite(randomWrite(random, onWrite, true), model)
			db.mustRun("COMMIT")
			for _, write := range writes {
				write.apply(model)
			}
		case 1:
			db.expectRows("SELECT * FROM t ORDER BY k", model.text(func(int) bool { return true }))
		case 2:
			db.expectRows(fmt.Sprint("SELECT * FROM t WHERE k = ", k), model.text(func(key int) bool { return key == k }))
		default:
			db.expectWrite(randomWrite(random, onWrite, true), model)
		}
	}
}

func (db *testDB) expectWrite(write modelWrite, model writeModel) {
	db.t.Helper()
	sink, err := db.run(write.sql)
	if want := write.apply(model); err != nil || sink.result.AffectedRows != int64(want) {
		db.t.Fatalf("%s\naffected %d rows and gave %v, want %d", write.sql, sink.result.AffectedRows, err, want)
	}
}

func (db *testDB) expectRows(query, want string) {
	db.t.Helper()
	if got := db.mustRun(query); got != want {
		db.t.Fatalf("%s gave\n%s\nwant\n%s", query, got, want)
	}
}
