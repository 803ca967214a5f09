package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/load"
)

// simOp is one atomic operation, and what it does to the model. Unless it has run, its text is SQL.
type simOp struct {
	text   string
	change func(*simModel)
	run    func() error
}

func creates(text string, objects ...string) simOp {
	return simOp{text: text, change: func(m *simModel) {
		for _, name := range objects {
			m.objects[name] = true
		}
	}}
}

func drops(text, object string) simOp {
	return simOp{text: text, change: func(m *simModel) { m.objects[object] = false }}
}

// and returns the operation with one more effect.
func (op simOp) and(change func(*simModel)) simOp {
	first := op.change
	op.change = func(m *simModel) {
		first(m)
		change(m)
	}
	return op
}

func (s *simulation) createTables() {
	k, properties := s.model.simKind, `"replication_num" = "1"`
	if k.onRead {
		properties += `, "enable_unique_key_merge_on_write" = "false"`
	}
	if k.bySequence {
		properties += `, "function_column.sequence_col" = "ver"`
	}
	s.insist(creates(fmt.Sprintf("CREATE TABLE t (id INT, part INT, sub INT, tag VARCHAR(8)%s, n INT%s, ver INT%s) %s KEY (id, part, sub) "+
		"PARTITION BY LIST (part) (PARTITION p0 VALUES IN (0), PARTITION p1 VALUES IN (1)) DISTRIBUTED BY HASH (id) BUCKETS %d PROPERTIES (%s)",
		k.merged("REPLACE_IF_NOT_NULL"), k.merged("SUM"), k.merged("MAX"), k.model, 1+s.IntN(2), properties), "table t", "partition p0", "partition p1"))
	s.insist(creates("CREATE TABLE journal (day INT, n INT) AUTO PARTITION BY LIST (day) () DISTRIBUTED BY HASH (n) BUCKETS 1", "table journal"))
}

func (s *simulation) key() simKey { return simKey{id: s.IntN(6), part: s.IntN(2), sub: 9 + s.IntN(2)} }

func (s *simulation) rows() []simRow {
	rows := make([]simRow, 1+s.IntN(1<<s.IntN(6)))
	for i := range rows {
		rows[i] = simRow{simKey: s.key(), tag: s.pick("NULL", "a", "b", "long one"), n: s.IntN(9) - 3, ver: s.IntN(20), spare: simSpare}
	}
	return rows
}

// distinct keeps the first row of each key.
func distinct(rows []simRow) (kept []simRow) {
	for _, r := range rows {
		if !slices.ContainsFunc(kept, func(k simRow) bool { return k.simKey == r.simKey }) {
			kept = append(kept, r)
		}
	}
	return kept
}

// spelled gives each row in a format whose arguments are simColumns, the spare column and the delete sign.
func spelled(rows []simRow, format, separator string) string {
	texts := make([]string, len(rows))
	for i, r := range rows {
		texts[i] = fmt.Sprintf(format, r.id, r.part, r.sub, r.tag, r.n, r.ver, r.spare, r.dead)
	}
	return strings.NewReplacer("'NULL'", "NULL", ",NULL,", `,\N,`).Replace(strings.Join(texts, separator))
}

const simValues = "(%d, %d, %d, '%s', %d, %[6]d"

func intoT(rows []simRow) string {
	return "t (" + simColumns + ") VALUES " + spelled(rows, simValues+")", ", ")
}

func (s *simulation) insert() simOp {
	rows := s.rows()
	op := simOp{text: "INSERT INTO " + intoT(rows), change: func(m *simModel) { m.put(rows...) }}
	if s.model.objects["column spare"] {
		for i := range rows {
			rows[i].spare = s.IntN(10)
		}
		op.text = "INSERT INTO t (" + simColumns + ", spare) VALUES " + spelled(rows, simValues+", %d)", ", ")
	}
	return op
}

func (s *simulation) note() simOp {
	day, n := s.IntN(3), s.IntN(100)
	return simOp{
		text:   fmt.Sprintf("INSERT INTO journal VALUES (%d, %d)", day, n),
		change: func(m *simModel) { m.journal = append(m.journal, fmt.Sprint(day, "|", n)) },
	}
}

// condition names only keys in an Aggregate table.
func (s *simulation) condition() (string, func(simRow) bool) {
	key, choices := s.key(), 5
	if s.model.model == "AGGREGATE" {
		choices = 3
	}
	switch s.IntN(choices) {
	case 0:
		return fmt.Sprintf("id = %d AND part = %d AND sub = '%d'", key.id, key.part, key.sub), func(r simRow) bool { return r.simKey == key }
	case 1:
		return fmt.Sprint("id = ", key.id), func(r simRow) bool { return r.id == key.id }
	case 2:
		return "sub = '9' AND id > 2", func(r simRow) bool { return r.sub == 9 && r.id > 2 }
	case 3:
		return "tag = 'b'", func(r simRow) bool { return r.tag == "b" }
	}
	return "n < 0", func(r simRow) bool { return r.n < 0 }
}

func (s *simulation) delete() simOp {
	condition, matches := s.condition()
	return simOp{text: "DELETE FROM t WHERE " + condition, change: func(m *simModel) {
		if m.unique() {
			m.update(matches, func(r *simRow) { r.dead = true })
		} else {
			m.erase(matches)
		}
	}}
}

// keyedWrite is one that only a Unique table takes.
func (s *simulation) keyedWrite() simOp {
	rows := s.rows()
	addUp := func(m *simModel) { m.putOnto(rows, func(stored *simRow, r simRow) { stored.n += r.n }) }
	switch s.IntN(6) {
	case 0:
		condition, matches := s.condition()
		return simOp{text: "UPDATE t SET n = n + 1 WHERE " + condition, change: func(m *simModel) { m.update(matches, func(r *simRow) { r.n++ }) }}
	case 1:
		return simOp{text: "INSERT IGNORE INTO " + intoT(rows), change: func(m *simModel) { m.putOnto(rows, func(*simRow, simRow) {}) }}
	case 2:
		return simOp{text: "REPLACE INTO " + intoT(rows), change: func(m *simModel) { m.put(rows...) }}
	case 3:
		return simOp{text: "INSERT INTO " + intoT(rows) + " ON DUPLICATE KEY UPDATE n = n + VALUES(n)", change: addUp}
	case 4:
		rows = distinct(rows[:min(len(rows), 3)])
		source := spelled(rows, "SELECT %d AS id, %d AS part, %d AS sub, '%s' AS tag, %d AS n, %[6]d AS ver", " UNION ALL ")
		return simOp{change: addUp, text: "MERGE INTO t USING (" + source + ") d ON t.id = d.id AND t.part = d.part AND t.sub = d.sub " +
			"WHEN MATCHED THEN UPDATE SET n = t.n + d.n WHEN NOT MATCHED THEN INSERT (" + simColumns + ") VALUES (d.id, d.part, d.sub, d.tag, d.n, d.ver)"}
	}
	for i := range rows {
		rows[i].dead = s.IntN(2) == 0
	}
	return simOp{
		text:   "INSERT INTO t (" + simColumns + ", __DORIS_DELETE_SIGN__) VALUES " + spelled(rows, simValues+", %[8]t)", ", "),
		change: func(m *simModel) { m.put(rows...) },
	}
}

// load is a Stream Load under a new label, of whole rows or of some columns, in one phase or the first of two.
func (s *simulation) load() simOp {
	rows, label, twoPhase := s.rows(), fmt.Sprint("load", len(s.labels)), s.IntN(2) == 0
	s.labels = append(s.labels, label)
	body, options := spelled(rows, "%d,%d,%d,%s,%d,%[6]d", "\n"), []string{"columns: " + simColumns}
	apply := func(m *simModel) { m.put(rows...) }
	if s.model.unique() && !s.model.onRead && s.IntN(2) == 0 {
		rows = distinct(rows)
		for i := range rows {
			rows[i].tag = "NULL"
		}
		body, options = spelled(rows, "%d,%d,%d,%[5]d,%[6]d", "\n"), []string{"columns: id, part, sub, n, ver", "partial_columns: true"}
		apply = func(m *simModel) {
			m.putOnto(rows, func(stored *simRow, r simRow) { stored.n, stored.ver = r.n, r.ver })
		}
	}
	return simOp{
		text: fmt.Sprintf("load %s, two phases %t, %q: %q", label, twoPhase, options, body),
		run: func() error {
			request := s.loadOf(options...)
			request.Label, request.TwoPhase = label, twoPhase
			_, err := s.session.Renewed().Load(s.t.Context(), request, load.Source{Stream: strings.NewReader(body)})
			return err
		},
		change: func(m *simModel) {
			if m.parked[label] = apply; !twoPhase {
				m.decide(label, true)
			}
		},
	}
}

func (m *simModel) decide(label string, commit bool) {
	if commit {
		m.parked[label](m)
		m.visible[label] = true
	}
	delete(m.parked, label)
}

// decideLoads ends those that are pre-committed.
func (s *simulation) decideLoads() {
	decision := func(label string, commit bool) simOp {
		return simOp{
			text: fmt.Sprintf("end %s, commit %t", label, commit),
			run:  func() error { return s.endLoad(label, commit) }, change: func(m *simModel) { m.decide(label, commit) },
		}
	}
	for _, label := range slices.Sorted(maps.Keys(s.model.parked)) {
		if s.IntN(4) == 0 || !s.attempt(decision(label, true)) {
			s.insist(decision(label, false))
		}
	}
}

func (s *simulation) emptying() simOp {
	part, rows := s.IntN(2), s.rows()
	all := func(simRow) bool { return true }
	switch s.IntN(3) {
	case 0:
		return simOp{text: "TRUNCATE TABLE t", change: func(m *simModel) { m.erase(all) }}
	case 1:
		return simOp{text: "INSERT OVERWRITE TABLE " + intoT(rows), change: func(m *simModel) {
			m.erase(all)
			m.put(rows...)
		}}
	}
	return simOp{text: fmt.Sprintf("TRUNCATE TABLE t PARTITION (p%d)", part), change: func(m *simModel) {
		m.erase(func(r simRow) bool { return r.part == part })
	}}
}

func (s *simulation) write() simOp {
	switch choice := s.IntN(20); {
	case choice < 3:
		return s.delete()
	case choice < 7:
		return s.load()
	case choice < 9:
		first, second, third := s.insert(), s.note(), s.insert()
		text := strings.Join([]string{"BEGIN", first.text, second.text, third.text}, "; ")
		if s.IntN(4) == 0 {
			return simOp{text: text + "; ROLLBACK"}
		}
		return simOp{text: text + "; COMMIT", change: first.and(second.change).and(third.change).change}
	case choice == 9:
		return s.emptying()
	case choice == 10:
		return simOp{text: "INSERT INTO journal SELECT part, n FROM t WHERE id = 1", change: func(m *simModel) {
			for _, r := range m.shown() {
				if r.id == 1 {
					m.journal = append(m.journal, fmt.Sprint(r.part, "|", r.n))
				}
			}
		}}
	case choice < 16 && s.model.unique():
		return s.keyedWrite()
	}
	return s.insert()
}

// toggle drops an object if it exists, and else creates it.
func (s *simulation) toggle(object, create, drop string) simOp {
	if s.model.objects[object] {
		return drops(drop, object)
	}
	return creates(create, object)
}

func (s *simulation) toggleView() simOp {
	served := s.model.served()
	switch s.IntN(3) {
	case 0:
		return s.toggle("rollup by_part", "ALTER TABLE t ADD ROLLUP by_part (part, sub, id, n, ver)", "ALTER TABLE t DROP ROLLUP by_part")
	case 1:
		return s.toggle("rollup by_id", "CREATE MATERIALIZED VIEW by_id AS "+served["by_id"].sql, "DROP MATERIALIZED VIEW by_id ON t")
	}
	return s.toggle("table by_sub", "CREATE MATERIALIZED VIEW by_sub "+s.pick("REFRESH ON COMMIT ", "")+"PARTITION BY (part) AS "+served["by_sub"].sql,
		"DROP MATERIALIZED VIEW by_sub")
}

// retype rewrites the table. A load that is pre-committed before it keeps the job waiting under the next steps.
func (s *simulation) retype() {
	schema, to := s.database().Tables["t"].Schema, "VARCHAR(12)"
	if schema.Columns[schema.Find("sub")].Type.Kind.IsString() {
		to = "INT"
	}
	if s.attempt(simOp{text: "ALTER TABLE t MODIFY COLUMN sub " + to + " KEY" + s.pick("", " AFTER id", " AFTER part")}) {
		s.rewrites = schema.Rewrites + 1
	}
}

func (s *simulation) changePartition() {
	part := s.IntN(2)
	name, inside := fmt.Sprint("p", part), func(r simRow) bool { return r.part == part }
	if s.IntN(3) == 0 {
		rows := s.rows()
		for i := range rows {
			rows[i].part = part
		}
		s.insist(creates(fmt.Sprintf("ALTER TABLE t ADD TEMPORARY PARTITION fresh VALUES IN (%d)", part), "partition fresh"))
		label := fmt.Sprint("fill", len(s.labels))
		s.labels = append(s.labels, label)
		s.insist(simOp{
			text:   "INSERT INTO " + strings.Replace(intoT(rows), "t ", "t TEMPORARY PARTITION (fresh) WITH LABEL "+label+" ", 1),
			change: func(m *simModel) { m.visible[label] = true },
		})
		s.insist(drops("ALTER TABLE t REPLACE PARTITION ("+name+") WITH TEMPORARY PARTITION (fresh)", "partition fresh").and(func(m *simModel) {
			m.erase(inside)
			m.put(rows...)
		}))
		return
	}
	s.insist(drops("ALTER TABLE t DROP PARTITION "+name, "partition "+name))
	if s.IntN(2) == 0 {
		s.retype()
		s.calm()
	}
	if s.IntN(3) > 0 {
		s.insist(creates("RECOVER PARTITION "+name+" FROM t", "partition "+name))
	} else {
		s.insist(creates(fmt.Sprintf("ALTER TABLE t ADD PARTITION %s VALUES IN (%d)", name, part), "partition "+name).and(func(m *simModel) { m.erase(inside) }))
	}
}

func (s *simulation) define() {
	s.calm()
	switch choice := s.IntN(12); {
	case choice < 3:
		s.attempt(s.toggleView())
	case choice == 3:
		s.attempt(s.toggle("column spare", fmt.Sprintf("ALTER TABLE t ADD COLUMN spare INT%s DEFAULT '%d' AFTER tag", s.model.merged("MAX"), simSpare),
			"ALTER TABLE t DROP COLUMN spare").and(func(m *simModel) {
			m.update(func(simRow) bool { return true }, func(r *simRow) { r.spare = simSpare })
		}))
	case choice == 4:
		s.attempt(s.toggle("index on_id", "ALTER TABLE t ADD INDEX on_id (id)", "ALTER TABLE t DROP INDEX on_id"))
	case choice < 7:
		s.attempt(s.load())
		s.retype()
	case choice < 9:
		s.changePartition()
	case choice == 9:
		s.insist(drops("ALTER TABLE t RENAME away", "table t").and(func(m *simModel) { m.objects["table away"] = true }))
		s.insist(drops("DROP TABLE away", "table away"))
		s.insist(creates("RECOVER TABLE away AS t", "table t"))
	default:
		s.attempt(s.toggle("table copied", "CREATE TABLE copied DISTRIBUTED BY HASH (id) BUCKETS 1 AS SELECT id, n FROM t", "DROP TABLE copied FORCE").
			and(func(m *simModel) {
				m.copied = nil
				for _, r := range m.shown() {
					m.copied = append(m.copied, fmt.Sprint(r.id, "|", r.n))
				}
			}))
	}
}

func (s *simulation) step() {
	switch choice := s.IntN(40); {
	case choice < 7:
		s.define()
	case choice < 10:
		s.attempt(simOp{text: "ADMIN COMPACT TABLE t"})
	case choice < 12:
		s.attempt(simOp{text: "cut the log", run: func() error { return s.engine.node.Log().Cut() }})
	case choice < 14:
		s.decideLoads()
	case choice == 14:
		s.attempt(simOp{text: "fill the store's memory table", run: s.padLog})
	case choice == 15 && s.model.objects["table by_sub"]:
		s.attempt(simOp{text: "REFRESH MATERIALIZED VIEW by_sub " + s.pick("AUTO", "COMPLETE")})
	case choice == 16:
		s.heal()
	default:
		s.attempt(s.write())
	}
}
