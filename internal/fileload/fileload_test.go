package fileload

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"tidemark/internal/client"
)

const countRows = "SELECT count(*) FROM shop.t"

func creating(o *Options) { o.Create = true }

func TestAFileLoadsOnceInEachLifeOfItsTable(t *testing.T) {
	f := newFixture(t)
	file := f.write("a.csv", plainOrders)
	f.expectSaid(f.load(nil, file), "--create makes a table")
	f.expectSaid(f.load(creating, file), "CREATE TABLE `shop`.`t`", "loaded 2 rows")
	f.expectSaid(f.load(creating, file), "exists already", "a.csv: already loaded")
	f.stdin = plainOrders
	f.expectSaid(f.load(nil, "-"), "standard input: already loaded")
	idleFlags := func(o *Options) {
		o.DateOrder, o.Decimal, o.Null, o.MaxFilterRatio = "mdy", "point", []string{"n/a"}, 0.5
	}
	f.expectSaid(f.load(idleFlags, file), "already loaded")
	f.expectRows("repeated", countRows, "2")

	f.expectSaid(f.load(func(o *Options) { o.Again = true }, file), "loaded 2 rows")
	f.expectSaid(f.load(func(o *Options) { o.Null = []string{"Bo"} }, file), "loaded 2 rows")
	f.expectRows("asked for", "SELECT count(*), count(buyer) FROM shop.t", "6|5")

	for _, statement := range []string{"TRUNCATE TABLE shop.t", "DROP TABLE shop.t", "DROP DATABASE shop"} {
		f.execute(statement)
		f.expectSaid(f.load(creating, "-"), "loaded 2 rows")
		f.expectSaid(f.load(nil, file), "already loaded")
		f.expectRows(statement, countRows, "2")
	}
	f.expectSaid(f.load(func(o *Options) { o.Create, o.Table.Name = true, "other" }, file), "loaded 2 rows into shop.other")
}

func TestARunResumesAfterTheFileThatFailed(t *testing.T) {
	f := newFixture(t)
	f.execute("CREATE DATABASE shop", ordersTable)
	f.write("1.csv", header+firstOrder)
	f.write("2.csv", header+secondOrder+"x,,,\n")
	f.write("3.csv", "order_id,buyer\n3,\n")
	all := filepath.Join(f.dir, "*.csv")
	f.expectSaid(f.load(nil, all), "1.csv: loaded 1 row", "2.csv: line 3: column 'order_id': 'x' is not a valid INT", "1 later file not tried")
	f.expectSaid(f.load(func(o *Options) { o.MaxFilterRatio = 0.5 }, all), "1.csv: already loaded", "rejected 1 row", "3.csv: loaded 1 row",
		"3.csv: it has no column 'amount', 'placed'")
	f.expectRows("resumed", "SELECT order_id FROM shop.t ORDER BY 1", "1\n2\n3")
	f.expectSaid(f.load(nil, filepath.Join(f.dir, "*.tsv")), "no such file")
}

func TestInferredTypesLoseNothing(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ values, typ, held string }{
		{"1 -9223372036854775808", "BIGINT", ""},
		{"1 9223372036854775808", "LARGEINT", ""},
		{"1 " + strings.Repeat("9", 39), "STRING", ""},
		{"1 NULL 0.125", "DECIMAL(18,3)", "1.000 NULL 0.125"},
		{"12345678901234567890.5", "DECIMAL(38,1)", ""},
		{"1.23457E+15", "DECIMAL(18,0)", "1234570000000000"},
		{"1.5e-300", "DOUBLE", ""},
		{"1.5e-300 9007199254740993", "STRING", ""},
		{"1,5 1.234,25", "DECIMAL(18,2)", "1.50 1234.25"},
		{"12 007", "STRING", ""}, {"+4930123", "STRING", ""}, {"12E3", "STRING", ""}, {"192.168.100.200", "STRING", ""}, {"1.2.10", "STRING", ""},
		{"TRUE false", "BOOLEAN", "1 0"},
		{"31.01.2031 01.02.2031", "DATE", "2031-01-31 2031-02-01"},
		{"2031-01-31 2031-01-31T01:02:03.25", "DATETIME(2)", "2031-01-31 00:00:00.00 2031-01-31 01:02:03.25"},
		{"2031-01-31T01:02:03.123456789", "STRING", ""}, {"2031-01-31 2031-02-30", "STRING", ""},
	} {
		content := "n;v\n"
		for i, value := range strings.Fields(c.values) {
			content += fmt.Sprintf("%d;%s\n", i, value)
		}
		f.expectSaid(f.load(creating, f.write("a.csv", content)), "`v` "+c.typ+"\n", "a.csv: loaded")
		if c.held == "" {
			c.held = c.values
		}
		if got := strings.ReplaceAll(f.query("SELECT v FROM shop.t ORDER BY n"), "\n", " "); got != c.held {
			t.Errorf("%s is held as %s", c.values, got)
		}
		f.execute("DROP TABLE shop.t")
	}
}

func TestCreateTakesNamesAsTextAndPutsTheKeyFirst(t *testing.T) {
	f := newFixture(t)
	first := f.write("a.csv", "a` INT); --,\"Seen \"\"at\"\"\\\",Code\nnew,2,k\nold,1,k\n")
	second := f.write("b.json", `{"code":"m","seen \"at\"\\":1,"more":{"x":[1]},"zip":"12345"}`)
	keyed := func(o *Options) { o.Create, o.Key, o.Sequence = true, []string{"code"}, `seen "at"\` }
	f.expectSaid(f.load(keyed, first, second), "(\n    `Code` VARCHAR(65533),\n    `a`` INT); --` STRING,", "`zip` STRING", "UNIQUE KEY (`Code`)")
	f.expectRows("keyed", "SELECT * FROM shop.t ORDER BY 1", "k|new|2|NULL|NULL\nm|NULL|1|{\"x\":[1]}|12345")
}

func TestCreateTakesTheTypesOfParquet(t *testing.T) {
	type reading struct {
		Sensor int32   `parquet:"sensor"`
		Level  float64 `parquet:"level"`
	}
	f := newFixture(t)
	path := filepath.Join(f.dir, "a.parquet")
	f.check(parquet.WriteFile(path, []reading{{7, 0.5}}))
	f.expectSaid(f.load(creating, path), "`sensor` INT,", "`level` DOUBLE", "loaded 1 row")
	f.expectRows("typed", "SELECT * FROM shop.t", "7|0.5")
}

// The files are larger than smallBytes, so they are on their way when the surprise is found.
func TestSurprisesFarIntoAFile(t *testing.T) {
	const usual = 70_000
	f := newFixture(t)
	start := "id,day\n" + strings.Repeat("123456,2031-01-31\n", usual)
	f.expectSaid(f.load(creating, f.write("a.csv", start+"007,2031-01-31 10:00:00\n")),
		"`id` STRING", "`day` DATETIME", "because of '007' on line 70002", "loaded 70001 rows")
	f.execute("TRUNCATE TABLE shop.t")
	f.expectSaid(f.load(nil, f.write("a.csv", start+"1,01/02/03\n")), "line 70002: column 'day': '01/02/03' is ambiguous")
	f.expectSaid(f.load(nil, f.write("a.csv", start+",\n1,13/02/2031\n")), "loaded 70001 rows")
	f.expectRows("tidied", "SELECT count(*), max(day) FROM shop.t", "70001|2031-02-13 00:00:00")

	f.execute("DROP TABLE shop.t")
	documents := strings.Repeat(`{"id":123456789}`+"\n", usual) + `{"id":0.5,"late":true}`
	f.expectSaid(f.load(creating, f.write("a.json", documents)), "`id` DECIMAL(18,1)", "`late` BOOLEAN", "loaded 70001 rows")
}

func TestAWrongPasswordIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	f := newFixture(t)
	stranger, err := client.New(f.address, client.Login{User: "root", Password: "guess"})
	f.check(err)
	defer stranger.Close()
	options := NewOptions()
	options.Table, options.Create = client.Table{Database: "shop", Name: "t"}, true
	var out strings.Builder
	err = Run(t.Context(), stranger, &options, []string{f.write("a.csv", plainOrders)}, &Terminal{Out: &out, Err: &out})
	if refusal, ok := errors.AsType[*client.RefusalError](err); !ok || !refusal.OfLogin || out.Len() > 0 {
		t.Errorf("the error is %v, after %q", err, out.String())
	}
}

func TestNamesThatMayBeDataAreRemarkedOn(t *testing.T) {
	f := newFixture(t)
	f.expectSaid(f.load(creating, f.write("a.csv", "oak,ash\nelm,fir\n")), "the first row may be data", "loaded 1 row")
}
