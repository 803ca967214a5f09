package randsql

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// text is one piece of SQL in both dialects.
type text struct{ tidemark, duckDB string }

func same(sql string) text { return text{sql, sql} }

func samef(format string, args ...any) text { return same(fmt.Sprintf(format, args...)) }

// fill puts args in place of $1, $2 and so on. A pattern in two parts, "Tidemark's => DuckDB's",
// differs between the dialects.
func fill(pattern string, args ...text) text {
	ours, theirs, _ := strings.Cut(pattern, " => ")
	var tidemark, duckDB []string
	for i, arg := range args {
		place := "$" + strconv.Itoa(i+1)
		tidemark, duckDB = append(tidemark, place, arg.tidemark), append(duckDB, place, arg.duckDB)
	}
	return text{strings.NewReplacer(tidemark...).Replace(ours), strings.NewReplacer(duckDB...).Replace(cmp.Or(theirs, ours))}
}

// joined leaves out of each dialect the texts that are empty in it.
func joined(separator string, texts []text) (all text) {
	for _, t := range texts {
		all = text{extend(all.tidemark, separator, t.tidemark), extend(all.duckDB, separator, t.duckDB)}
	}
	return all
}

func extend(list, separator, item string) string {
	if list == "" || item == "" {
		return list + item
	}
	return list + separator + item
}

// clause appends a keyword and its list, unless the list is empty.
func (t text) clause(keyword, separator string, list ...text) text {
	items := joined(separator, list)
	if items.tidemark != "" {
		t.tidemark += " " + keyword + " " + items.tidemark
	}
	if items.duckDB != "" {
		t.duckDB += " " + keyword + " " + items.duckDB
	}
	return t
}
