package dataset

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cache"
)

// Positions of the fields that the tests read.
const (
	keyField      = 0
	customerField = 1
	dateField     = 2
	statusField   = 3
	channelField  = 4
	quantityField = 5
	amountField   = 6
	versionField  = 10
	deletedField  = 11
	regionField   = 2 // of a customer
)

var small = Config{Keys: 20_000, Rounds: 3, Events: 10_000, Seed: 7}

func generate(t *testing.T, c Config) *Dataset {
	t.Helper()
	data, err := Open(cache.Dir(t.TempDir()), c)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readCSV(t *testing.T, paths ...string) [][]string {
	t.Helper()
	var rows [][]string
	for _, path := range paths {
		for line := range strings.Lines(readText(t, path)) {
			rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), ","))
		}
	}
	return rows
}

func number(t *testing.T, field string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.Replace(field, ".", "", 1))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestTheSeedDecidesEveryByte(t *testing.T) {
	digest := func(c Config) string {
		data := generate(t, c)
		text := readText(t, data.CustomerFile) + readText(t, data.OrderFiles[0])
		for _, round := range data.Rounds {
			text += readText(t, round.BatchFile) + fmt.Sprint(round.Lookups, round.RecentSince, round.Recent, round.Joined)
		}
		return fmt.Sprintf("revision %d: %.8x", revision, sha256.Sum256([]byte(text)))
	}
	const want = "revision 1: d72dc21a9191fdc6"
	if got := digest(small); got != want {
		t.Errorf("got %q, want %q; a change to the data must raise the revision, or caches go stale", got, want)
	}
	other := small
	other.Seed++
	if digest(other) == want {
		t.Error("another seed gave the same data")
	}
}

// replay is the table as the plainest reading of the files leaves it.
type replay map[string][]string

func (r replay) live(key string) answer.Rows {
	if row := r[key]; row != nil && row[deletedField] == "0" {
		return answer.Rows{row[:deletedField]}
	}
	return nil
}

// groupBy leaves out the rows whose group is "".
func (r replay) groupBy(t *testing.T, group func(row []string) string, withMean bool) answer.Rows {
	sums := map[string]totals{}
	for _, row := range r {
		if name := group(row); name != "" && row[deletedField] == "0" {
			sum := sums[name]
			sum.add(totals{rows: 1, quantity: number(t, row[quantityField]), amount: number(t, row[amountField])})
			sums[name] = sum
		}
	}
	var rows answer.Rows
	for name, sum := range sums {
		line := fmt.Sprintf("%s,%d,%d.%02d", name, sum.rows, sum.amount/100, sum.amount%100)
		if withMean {
			line += fmt.Sprintf(",%f", float64(sum.quantity)/float64(sum.rows))
		}
		rows = append(rows, strings.Split(line, ","))
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func TestAnswersMatchAReplayOfTheFiles(t *testing.T) {
	variant := small
	variant.Uniform, variant.StringKeys, variant.Shuffled = true, true, true
	for _, c := range []Config{small, variant} {
		data := generate(t, c)
		customers := readCSV(t, data.CustomerFile)
		table := replay{}
		for _, row := range readCSV(t, data.OrderFiles...) {
			table[row[keyField]] = append(row, "0")
		}
		if len(table) != c.Keys {
			t.Fatalf("%+v: the base has %d keys", c, len(table))
		}
		for i, round := range data.Rounds {
			check := func(got, want answer.Rows) {
				t.Helper()
				if err := answer.Check(got, want); err != nil {
					t.Errorf("%+v, round %d: %v", c, i+1, err)
				}
			}
			for _, row := range readCSV(t, round.BatchFile) {
				stored := table[row[keyField]]
				if stored == nil || number(t, row[versionField]) > number(t, stored[versionField]) {
					table[row[keyField]] = row
				}
			}
			for _, lookup := range round.Lookups {
				check(lookup.Row, table.live(lookup.Key))
			}
			check(round.Recent, table.groupBy(t, func(row []string) string {
				if row[dateField] < round.RecentSince {
					return ""
				}
				return row[statusField] + "," + row[channelField]
			}, true))
			check(round.Joined, table.groupBy(t, func(row []string) string {
				return customers[number(t, row[customerField])-1][regionField]
			}, false))
		}
	}
}

func TestMixOfEvents(t *testing.T) {
	for _, uniform := range []bool{false, true} {
		c := Config{Keys: 100_000, Rounds: 2, Events: 5_000, Seed: 1, Uniform: uniform}
		data := generate(t, c)
		base := readCSV(t, data.OrderFiles...)
		newestTenth := base[c.Keys*9/10][dateField]
		versions := map[string][]int{}
		for _, row := range base {
			versions[row[keyField]] = []int{number(t, row[versionField])}
		}

		counts := map[string]int{}
		tally := func(kind string, is bool) {
			if is {
				counts[kind]++
			}
		}
		for _, round := range data.Rounds {
			inBatch := map[string]bool{}
			for _, row := range readCSV(t, round.BatchFile) {
				key, version := row[keyField], number(t, row[versionField])
				earlier := versions[key]
				if slices.Contains(earlier, version) {
					t.Fatalf("key %s has version %d twice", key, version)
				}
				tally("new", earlier == nil)
				tally("late", earlier != nil && version < slices.Max(earlier))
				tally("deleting", row[deletedField] == "1")
				tally("repeated", inBatch[key])
				tally("recent update", earlier != nil && row[dateField] >= newestTenth)
				versions[key], inBatch[key] = append(earlier, version), true
			}
		}

		expect := func(kind string, low, high float64) {
			t.Helper()
			if percent := 100 * float64(counts[kind]) / float64(c.Rounds*c.Events); percent < low || percent > high {
				t.Errorf("uniform %t: %.1f%% of events are %s, want %g to %g", uniform, percent, kind, low, high)
			}
		}
		expect("new", 9, 11)
		expect("late", 9, 11)
		expect("deleting", 1.4, 2.4)
		expect("repeated", 3, 35)
		if uniform {
			expect("recent update", 8, 12)
		} else {
			expect("recent update", 48, 55)
		}
	}
}

func TestBaseOrder(t *testing.T) {
	for _, keys := range []int{1, 2, 17, chunkOrders, 10_000} {
		for _, shuffled := range []bool{false, true} {
			var numbers []int
			for chunk := range newShop(Config{Keys: keys, Shuffled: shuffled}).baseChunks() {
				numbers = append(numbers, chunk...)
			}
			moved := 0
			for i, n := range slices.Sorted(slices.Values(numbers)) {
				if n != i || len(numbers) != keys {
					t.Fatalf("%d keys, shuffled %t: not a permutation", keys, shuffled)
				}
				if numbers[i] != i {
					moved++
				}
			}
			percent := 100 * moved / keys
			if keys >= chunkOrders && (shuffled && percent < 99 || !shuffled && (percent < 1 || percent > 2)) {
				t.Errorf("%d keys, shuffled %t: %d%% of the rows are out of place", keys, shuffled, percent)
			}
		}
	}
}

func TestBaseFilesKeepUnderTheLimitAndKeysGrowWithDates(t *testing.T) {
	const limit = 1 << 20
	dir := t.TempDir()
	if err := newShop(small).writeBase(dir, limit); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(dir, "orders-*"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if size := len(readText(t, file)); size > limit {
			t.Errorf("%s has %d bytes", file, size)
		}
	}
	rows := readCSV(t, files...)
	if len(rows) != small.Keys {
		t.Fatalf("%d rows in %d files", len(rows), len(files))
	}
	slices.SortFunc(rows, slices.Compare)
	if !slices.IsSortedFunc(rows, func(a, b []string) int { return strings.Compare(a[dateField], b[dateField]) }) {
		t.Error("dates do not grow with keys")
	}
}

func TestDatesBeyondThePeersRangeAreRefused(t *testing.T) {
	if _, err := Open(cache.Dir(t.TempDir()), Config{Keys: 10, Rounds: 1, Events: 10_000}); err == nil {
		t.Error("no error for 200 years of new orders")
	}
}
