package listing_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/vector"
)

// only offers one listing under every name.
type only struct{ listing.Listing }

func (o only) SystemTable(_, _ string) (plan.Lister, error) { return o.Listing, nil }

func (o only) TableFunction(*sql.TableFunction) (plan.Lister, error) { return o.Listing, nil }

// read runs the listing under a query, and nothing that is above it.
func read(t *testing.T, source listing.Listing, text string, emit func(*vector.Batch) error) (err error) {
	t.Helper()
	syntax, err := parse.Query(sql.Mode{}, text)
	if err != nil {
		t.Fatal(err)
	}
	query, err := bind.Select(&plan.Env{Listers: only{source}}, syntax)
	if err != nil {
		t.Fatal(err)
	}
	plan.Walk(query.Root, func(node plan.Node) {
		if list, ok := node.(*plan.Listing); ok {
			err = source.List(t.Context(), list, emit)
		}
	})
	return err
}

func numerals() (all []string) {
	for i := range 3000 {
		all = append(all, strconv.Itoa(i))
	}
	return all
}

func TestOnlyWhatIsWantedIsComputed(t *testing.T) {
	source := listing.From([]listing.Column[string]{
		listing.Text("costly", func(string) string { panic("an unused column was computed") }),
		listing.Text("name", func(name string) string { return name }),
		listing.Int("size", func(name string) int { return len(name) }),
	}, func(scan *listing.Scan) []string { return scan.Narrow("name", numerals()) })
	for condition, want := range map[string][]string{
		"name = '7'":                      {"7"},
		"name LIKE '%999' AND size > 3":   {"999", "1999", "2999"},
		"reverse(name) IN ('21', '0052')": {"12", "2500"},
		"name = '7' OR size = 2":          numerals(),
	} {
		var got []string
		err := read(t, source, "SELECT name FROM things() WHERE "+condition, func(batch *vector.Batch) error {
			for row := range batch.Len {
				got = append(got, string(batch.Columns[0].Bytes(row)))
			}
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s listed %d rows, %v; want %d", condition, len(got), err, len(want))
		}
	}
}

func TestAFailingReaderGetsNoMore(t *testing.T) {
	source := listing.Of([]listing.Column[string]{listing.FixedInt[string]("one", 1)}, numerals()...)
	enough, batches := errors.New("enough"), 0
	err := read(t, source, "SELECT * FROM things()", func(*vector.Batch) error {
		batches++
		return enough
	})
	if !errors.Is(err, enough) || batches != 1 {
		t.Errorf("got %v after %d batches", err, batches)
	}
}
