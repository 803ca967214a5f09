package small

import (
	"strings"

	"tidemark/bench/internal/engine"
)

// operation is a statement about one key.
type operation struct {
	setUp string // run once on each connection
	text  string
	// arguments has the column whose value replaces each question mark.
	arguments []int
	// send turns the model's row into the one whose values are sent, and apply into what is stored.
	// A lookup has neither.
	send, apply func(row) row
}

func unchanged(r row) row   { return r }
func nextVersion(r row) row { return row{version: r.version + 1, hits: r.hits} }
func nextHit(r row) row     { return row{version: r.version, hits: r.hits + 1} }

func insertRow(t *table) operation {
	op := operation{text: "INSERT INTO " + t.name + " VALUES (?" + strings.Repeat(", ?", len(t.columns)-1) + ")"}
	for column := range t.columns {
		op.arguments = append(op.arguments, column)
	}
	return op
}

func upsert(kind engine.Kind, t *table) operation {
	op := insertRow(t)
	op.send, op.apply = nextVersion, nextVersion
	if kind == engine.MariaDB {
		var assignments []string
		for _, name := range t.columns[hitsColumn:] {
			assignments = append(assignments, name+" = VALUES("+name+")")
		}
		op.text += " ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
	}
	return op
}

func lookup(_ engine.Kind, t *table) operation {
	return operation{text: "SELECT * FROM " + t.name + " WHERE id = ?", arguments: []int{keyColumn}}
}

func partial(kind engine.Kind, t *table) operation {
	op := operation{send: nextHit, apply: nextHit}
	if kind == engine.MariaDB {
		op.text, op.arguments = "UPDATE "+t.name+" SET hits = ? WHERE id = ?", []int{hitsColumn, keyColumn}
		return op
	}
	op.setUp = "SET enable_unique_key_partial_update = true"
	op.text, op.arguments = "INSERT INTO "+t.name+" (id, hits) VALUES (?, ?)", []int{keyColumn, hitsColumn}
	return op
}

// duplicate sends another version of the row, none of which may be stored.
func duplicate(_ engine.Kind, t *table) operation {
	op := insertRow(t)
	op.text += " ON DUPLICATE KEY UPDATE hits = hits + 1"
	op.send, op.apply = nextVersion, nextHit
	return op
}

func update(_ engine.Kind, t *table) operation {
	return operation{
		text:      "UPDATE " + t.name + " SET hits = hits + 1 WHERE id = ?",
		arguments: []int{keyColumn},
		send:      unchanged,
		apply:     nextHit,
	}
}
