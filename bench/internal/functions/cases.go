package functions

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tidemark/bench/internal/engine"
)

//go:embed cases.txt
var caseFile string

// checkedRows is how many rows a case's check compares one by one.
const checkedRows = 2000

// A trial is one case: an expression in one form.
type trial struct {
	form, reduction string
	table           string
	expressions     map[engine.Kind]string // DuckDB's is empty if it has none
	inexact         bool                   // the engines' values differ by design
}

func readTrials() (trials []trial) {
	var heading []string
	for line := range strings.Lines(caseFile) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			heading = strings.Fields(strings.Trim(line, "[]"))
		case strings.Contains(line, "<unit>"):
			for unit := range strings.FieldsSeq("year quarter month week day hour minute second") {
				trials = append(trials, newTrial(heading[0], heading[1], strings.ReplaceAll(line, "<unit>", unit)))
			}
		case heading[0] == "aggregate":
			trials = append(trials, newTrial("aggregate", heading[1], line), newTrial("groups", heading[1], line))
		default:
			t := newTrial(heading[0], heading[1], line)
			if len(heading) > 2 {
				t.table = heading[2]
			}
			trials = append(trials, t)
		}
	}
	return trials
}

func newTrial(form, reduction, line string) trial {
	ours, theirs, differs := strings.Cut(line, " => ")
	theirs, inexact := strings.CutPrefix(theirs, "~ ")
	if !differs {
		theirs = ours
	} else if theirs == "-" {
		theirs = ""
	}
	return trial{form, reduction, "samples", map[engine.Kind]string{engine.Tidemark: ours, engine.DuckDB: theirs}, inexact}
}

func (t trial) name() string {
	if t.form == "groups" {
		return t.expressions[engine.Tidemark] + " GROUP BY part"
	}
	return t.expressions[engine.Tidemark]
}

// values selects the expression as v, over some rows.
func (t trial) values(kind engine.Kind, where string) string {
	e := t.expressions[kind]
	switch {
	case t.form == "groups":
		return fmt.Sprintf("SELECT %s AS v FROM %s%s GROUP BY part", e, t.table, where)
	case t.form == "generator" && t.reduction == "json" && kind == engine.Tidemark:
		return fmt.Sprintf("SELECT CAST(v AS STRING) AS v FROM %s LATERAL VIEW %s%s", t.table, e, where)
	case t.form == "generator" && kind == engine.Tidemark:
		return fmt.Sprintf("SELECT v FROM %s LATERAL VIEW %s%s", t.table, e, where)
	default:
		return fmt.Sprintf("SELECT %s AS v FROM %s%s", e, t.table, where)
	}
}

// query is what is timed. It reduces the values of all rows to one, as cheaply as it can.
func (t trial) query(kind engine.Kind) string {
	length := map[engine.Kind]string{engine.Tidemark: "length", engine.DuckDB: "strlen"}[kind]
	switch t.reduction {
	case "condition":
		return "SELECT count(*) FROM " + t.table + " WHERE " + t.expressions[kind]
	case "text", "json":
		return fmt.Sprintf("SELECT sum(%s(v)) FROM (%s) s", length, t.values(kind, ""))
	case "time":
		return fmt.Sprintf("SELECT max(v) FROM (%s) s", t.values(kind, ""))
	default:
		return fmt.Sprintf("SELECT sum(v) FROM (%s) s", t.values(kind, ""))
	}
}

// check lists the values of a few rows, since a reduction can hide a wrong one.
func (t trial) check(kind engine.Kind) string {
	return fmt.Sprintf("SELECT v FROM (%s) s WHERE v IS NOT NULL ORDER BY v", t.values(kind, fmt.Sprint(" WHERE id < ", checkedRows)))
}

// readsAnew reports whether the case names a column that is not yet marked as read, and marks it.
func (t trial) readsAnew(kind engine.Kind, read map[string]bool) (cold bool) {
	words := regexp.MustCompile(`\w+`).FindAllString(t.query(kind), -1)
	for _, name := range columnNames() {
		if key := t.table + "." + name; !read[key] && slices.Contains(words, name) {
			read[key], cold = true, true
		}
	}
	return cold
}
