package http

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// fetch returns the status and the text of a GET.
func (f *fixture) fetch(url, user string) (int, string) {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, url, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	if user != "" {
		request.SetBasicAuth(user, "")
	}
	response, err := f.server.Client().Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if kind := response.Header.Get("Content-Type"); err != nil || !strings.HasPrefix(kind, "text/plain") {
		f.t.Fatalf("got %s and %v", kind, err)
	}
	return response.StatusCode, string(text)
}

func (f *fixture) counts(reply loadReply, loaded, filtered, unselected int) {
	f.t.Helper()
	f.succeeds(reply)
	got := fmt.Sprint(reply.NumberLoadedRows, reply.NumberFilteredRows, reply.NumberUnselectedRows, reply.NumberTotalRows)
	if want := fmt.Sprint(loaded, filtered, unselected, loaded+filtered+unselected); got != want || (reply.ErrorURL != "") != (filtered > 0) {
		f.t.Errorf("got the counts %s and ErrorURL %q, want %s", got, reply.ErrorURL, want)
	}
}

func TestTheErrorLog(t *testing.T) {
	f := newFixture(t, plainRows)
	body := "1,a,1\n\n2,\"x\ny\x1b\",<b>\n3\n,c,1\n4,\xff,1\n5,e,1\n"
	reply := f.load(body, commas, `enclose: "`)
	f.fails(reply, `^line 3: column 'fee': .*4 of 6, where max_filter_ratio is 0\)$`)
	status, log := f.fetch(reply.ErrorURL, "root")
	want := `^Reason: line 3: column 'fee': '<b>' .*\. src line \[2,"x\\ny\\x1b",<b>\]; \n` +
		`Reason: line 5: expected 3 fields .*\[3\]; \nReason: line 6: Column 'id' cannot be null.*\[,c,1\]; \n` +
		`Reason: line 7: .*UTF-8.*\[4,\\xff,1\]; \n$`
	if status != http.StatusOK || !regexp.MustCompile(want).MatchString(log) {
		t.Errorf("got %d and\n%s", status, log)
	}
	if status, _ := f.fetch(reply.ErrorURL, ""); status != http.StatusUnauthorized {
		t.Errorf("got %d without credentials", status)
	}
	if status, _ := f.fetch(f.server.URL+"/api/_load_error_log?file=../LOCK", "root"); status != http.StatusNotFound {
		t.Errorf("got %d for a path", status)
	}

	reply = f.load(strings.Repeat(strings.Repeat("w", 3000)+",a,1\n", 2000), commas, "max_filter_ratio: 1")
	f.counts(reply, 0, 2000, 0)
	if _, log = f.fetch(reply.ErrorURL, "root"); len(log) > 260<<10 || !strings.HasSuffix(log, " more rows were rejected.\n") {
		t.Errorf("the log has %d bytes", len(log))
	}
}

func TestTheShareOfRejectedRows(t *testing.T) {
	f := newFixture(t, plainRows)
	body := strings.Repeat("x,a,1\n", 3) + strings.Repeat("1,a,1\n", 7) + strings.Repeat("9,a,1\n", 50)
	f.fails(f.load(body, commas, "where: id < 9", "max_filter_ratio: 0.29"), "3 of 10")
	f.counts(f.load(body, commas, "where: id < 9", "max_filter_ratio: 0.3"), 7, 3, 50)
	f.expect("SELECT count(*) FROM t", "7")
}

func TestLoadsThatAreNotStrict(t *testing.T) {
	f := newFixture(t, plainRows)
	const lenient, tolerant = "strict_mode: false", "max_filter_ratio: 1"
	f.counts(f.load("1.9,a,x\n2,b,99999\nx,c,1\n3,ninebytes,1\n4,,1\n", commas, lenient, tolerant, "empty_field_as_null: true"), 3, 2, 0)
	const computed = "columns: id, n, fee = n * 1000, name = n"
	f.counts(f.load("5,x\n6,99\n7,1.00000000\n8,2\n", commas, lenient, tolerant, computed), 3, 1, 0)
	f.counts(f.load("15,x\n16,99\n18,2\n", commas, tolerant, computed), 1, 2, 0)
	f.expect("SELECT * FROM t ORDER BY id", "1|a|NULL 2|b|NULL 4|NULL|1.00 5|x|NULL 6|99|NULL 8|2|2000.00 18|2|2000.00")
}

func TestEveryKindOfBadRowIsFoundWhereverItIs(t *testing.T) {
	f := newFixture(t, `CREATE TABLE t (id INT NOT NULL, n TINYINT, pad STRING) DUPLICATE KEY(id)
		PARTITION BY RANGE(id) (PARTITION p VALUES LESS THAN ("1000000"))`)
	faults := []string{"x,1,", `\N,1,`, "1000000,1,", "1,64,", "1,y,", "1"}
	random := rand.New(rand.NewPCG(3, 4))
	for _, oneIn := range []int{1, 3, 2000} {
		var body strings.Builder
		var badLines []string
		loaded, unselected, sum := 0, 0, 0
		for line := 1; line <= min(oneIn*3000, 40_000); line++ {
			row := fmt.Sprintf("%d,%d,", line, line%60)
			switch {
			case random.IntN(oneIn) == 0:
				row, badLines = faults[random.IntN(len(faults))], append(badLines, fmt.Sprint("Reason: line ", line))
			case line%60 == 7:
				unselected++
			default:
				loaded, sum = loaded+1, sum+line
			}
			body.WriteString(row + strings.Repeat("_", 30) + "\n")
		}
		reply := f.load(body.String(), commas, "columns: id, half, pad, n = half * 2", "where: n != 14", "max_filter_ratio: 1")
		f.counts(reply, loaded, len(badLines), unselected)
		f.expect("SELECT ifnull(sum(id), 0) FROM t; TRUNCATE TABLE t", fmt.Sprint(sum))
		_, log := f.fetch(reply.ErrorURL, "root")
		logged := regexp.MustCompile(`Reason: line \d+`).FindAllString(log, -1)
		if fmt.Sprint(logged) != fmt.Sprint(badLines[:min(len(badLines), 1000)]) {
			t.Errorf("one in %d: the log names %d lines of %d, or the wrong ones", oneIn, len(logged), len(badLines))
		}
	}
}
