package paths

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strconv"

	"tidemark/bench/internal/answer"
)

const (
	allKeys = 200
	// Every row has the first two keys: an amount, and one of a few groups.
	amountKey, groupKey = 0, 1
	// sparseKey is one of the others, of which a row has some.
	sparseKey = 117

	amounts, groups, otherValues = 100_000, 50, 1000
	chosenGroup                  = 7
)

func keyName(key int) string { return fmt.Sprintf("k%03d", key) }

// query is a statement in which {table} and {KEY}, such as {k000}, are still to be spelled.
type query struct{ name, text string }

var queries = []query{
	{"filter and sum a key of every row", "SELECT count(*), sum({k000}) FROM {table} WHERE {k000} > 50000"},
	{"filter and sum a key of some rows", "SELECT count(*), sum({k117}) FROM {table} WHERE {k117} > 500"},
	{"filter one key, sum another", "SELECT sum({k000}) FROM {table} WHERE {k001} = 7"},
	{"group by one key, sum another", "SELECT {k001} AS g, sum({k000}) FROM {table} GROUP BY g ORDER BY g"},
}

// model works out the answers to the queries.
type model struct {
	large, sparse struct{ count, sum int }
	byGroup       [groups]int
}

func (m *model) add(values *[allKeys]int) {
	if amount := values[amountKey]; amount > amounts/2 {
		m.large.count, m.large.sum = m.large.count+1, m.large.sum+amount
	}
	if value := values[sparseKey]; value > otherValues/2 {
		m.sparse.count, m.sparse.sum = m.sparse.count+1, m.sparse.sum+value
	}
	m.byGroup[values[groupKey]] += values[amountKey]
}

func (m *model) answers() []answer.Rows {
	var grouped answer.Rows
	for group, sum := range m.byGroup {
		grouped = append(grouped, []string{strconv.Itoa(group), strconv.Itoa(sum)})
	}
	return []answer.Rows{
		{{strconv.Itoa(m.large.count), strconv.Itoa(m.large.sum)}},
		{{strconv.Itoa(m.sparse.count), strconv.Itoa(m.sparse.sum)}},
		{{strconv.Itoa(m.byGroup[chosenGroup])}},
		grouped,
	}
}

const absent = -1

// generate writes JSON lines in which a row has so many keys on average. The keys that the queries read
// are there twice: in attrs, and beside it for the plain table.
func generate(w io.Writer, rows, keys int) ([]answer.Rows, error) {
	var m model
	var values [allKeys]int
	var names [allKeys]string
	for key := range names {
		names[key] = `"` + keyName(key) + `":`
	}
	out, random := bufio.NewWriterSize(w, 1<<20), rand.New(rand.NewPCG(1, 1))
	for id := range rows {
		for key := range values {
			if values[key] = absent; random.IntN(allKeys-2) < keys-2 {
				values[key] = random.IntN(otherValues)
			}
		}
		values[amountKey], values[groupKey] = random.IntN(amounts), random.IntN(groups)
		m.add(&values)
		line := strconv.AppendInt(append(out.AvailableBuffer(), `{"id":`...), int64(id), 10)
		member := func(key int, before byte) {
			if values[key] != absent {
				line = strconv.AppendInt(append(append(line, before), names[key]...), int64(values[key]), 10)
			}
		}
		for _, key := range queriedKeys {
			member(key, ',')
		}
		line = append(line, `,"attrs":`...)
		member(0, '{')
		for key := 1; key < allKeys; key++ {
			member(key, ',')
		}
		if _, err := out.Write(append(line, "}}\n"...)); err != nil {
			return nil, err
		}
	}
	return m.answers(), out.Flush()
}

var queriedKeys = []int{amountKey, groupKey, sparseKey}

func writeFile(path string, rows, keys int) ([]answer.Rows, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	answers, err := generate(file, rows, keys)
	return answers, errors.Join(err, file.Close())
}
