package function

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"tidemark/internal/types"
)

// The functions themselves are tested as SQL, in package expr.

func TestReciprocalsDivideExactly(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100000 {
		divisor := max(r.Int64()>>r.IntN(63), 1)
		multiple := r.Int64() / divisor * divisor
		for _, dividend := range []int64{0, math.MaxInt64, multiple, max(multiple-1, 0)} {
			if got := reciprocalOf(divisor).divide(dividend); got != dividend/divisor {
				t.Fatalf("%d / %d gives %d", dividend, divisor, got)
			}
		}
	}
}

func TestRememberedOffsetsFollowClockChanges(t *testing.T) {
	for _, name := range []string{"UTC", "-09:30", "Europe/Lisbon", "Australia/Lord_Howe", "Pacific/Apia"} {
		location, err := types.LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		z := zone{location: location}
		for _, year := range []int{2011, 2099, 1970} {
			start := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
			for at := start; at < start+400*types.SecondsPerDay; at += 1800 {
				if z.unix(at) != types.UnixSeconds(at, location) || z.local(at) != types.LocalSeconds(at, location) {
					t.Fatalf("%s is wrong at %d", name, at)
				}
			}
		}
	}
}

func TestEachNameIsDeclaredOnce(t *testing.T) {
	seen := make(map[string]bool)
	for _, doc := range Docs() {
		for _, name := range doc.Names {
			if seen[name] {
				t.Errorf("%s is declared twice", name)
			}
			seen[name] = true
		}
	}
}

var update = flag.Bool("update", false, "rewrite the table in docs/functions.md")

func TestTheManualListsEveryFunction(t *testing.T) {
	const path, header = "../../docs/functions.md", "| function | what it gives | example |\n| --- | --- | --- |\n"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(manual), header)
	want := []byte(introduction + header)
	for _, doc := range Docs() {
		want = fmt.Appendf(want, "| `%s%s` | %s | `%s` is `%s` |\n",
			strings.Join(doc.Names, "`, `"), doc.Signature, doc.Summary, doc.Example, doc.Gives)
	}
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(manual) != string(want) {
		t.Error("docs/functions.md is out of date: run go test ./internal/function -update")
	}
}
