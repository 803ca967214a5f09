package fileload

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const (
	ordersTable = "CREATE TABLE shop.t (order_id INT, buyer STRING, amount DECIMAL(12,2), placed DATETIME)"
	allOrders   = "SELECT order_id, buyer, amount, placed FROM shop.t ORDER BY 1"
	ordersHeld  = "1|Café \"Nord\", Ltd|1234.50|2031-01-31 15:04:00\n2|Bo|-20.25|2031-02-03 00:00:00"
	header      = "order_id,buyer,amount,placed\n"
	firstOrder  = `1,"Café ""Nord"", Ltd",1234.50,2031-01-31 15:04:00` + "\n"
	secondOrder = "2,Bo,-20.25,2031-02-03\n"
	plainOrders = header + firstOrder + secondOrder

	firstDocument  = `{"order_id":1,"buyer":"Café \"Nord\", Ltd","amount":1234.5,"placed":"2031-01-31T15:04:00"}`
	secondDocument = `{"Placed":"2031-02-03","amount":"-20.25","buyer":"Bo","ORDER_ID":2}`
)

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plainOrders) }

func separated(separator string, pairs ...string) string {
	return edited(append(pairs, ", ", ", ", ",", separator)...)
}

func dated(first, second string) string {
	return edited("2031-01-31 15:04:00", first, "2031-02-03", second)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	w.Close()
	return out.String()
}

func TestEveryWayOfSavingGivesTheSameRows(t *testing.T) {
	f := newFixture(t)
	f.execute("CREATE DATABASE shop", ordersTable)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(separated("\t"))
	legacy, _ := charmap.Windows1252.NewEncoder().String(plainOrders)
	flags := map[string]func(*Options){
		"legacy.csv":    func(o *Options) { o.Encoding = "windows-1252" },
		"totals.csv":    func(o *Options) { o.Footer = 1 },
		"extra.csv":     func(o *Options) { o.SkipUnknown = true },
		"nameless.csv":  func(o *Options) { o.Header = 0 },
		"renamed.csv":   func(o *Options) { o.Header, o.Columns = 1, []string{"order_id", "buyer", "amount", "placed"} },
		"trimmed.csv":   func(o *Options) { o.Trim = true },
		"short.csv":     func(o *Options) { o.DateOrder = "dmy" },
		"tildes.csv":    func(o *Options) { o.Separator = "~" },
		"misnamed.json": func(o *Options) { o.Format, o.Compression = "csv", "gz" },
		"wrapped.json":  func(o *Options) { o.Set = []string{"json_root=$.rows", "strip_outer_array=true"} },
	}
	for name, content := range map[string]string{
		"plain.csv": plainOrders, "PACKED.CSV.GZ": gzipped(plainOrders), "unnamed": gzipped(plainOrders), "misnamed.json": gzipped(plainOrders),
		"windows.csv": "\ufeff" + edited("\n", "\r\n"), "mac.csv": edited("\n", "\r"), "doubled.csv": edited("\n", "\r\r\n"), "dos.csv": plainOrders + "\x1a",
		"unicode.txt": utf16, "legacy.csv": legacy,
		"tabs.csv": separated("\t"), "bars.csv": separated("|"), "tildes.csv": separated("~"), "hint.csv": "sep=~\n" + separated("~"),
		"spaced.csv": separated(", "), "half-spaced.csv": separated(", ", `1,"`, `1,"`), "trimmed.csv": edited("Bo", " Bo "),
		"german.csv":   separated(";", "1234.50", "1.234,50", "20.25", "20,25", "2031-01-31", "31.01.2031", "2031-02-03", "03.02.2031"),
		"french.csv":   separated(";", "1234.50", "1\u202f234,5", "-20.25", "\u221220,25"),
		"accounts.csv": edited("1234.50", `"1,234.50"`, "-20.25", "(20.25)"),
		"exponent.csv": edited("1234.50", "1.2345E+03", "2,Bo", "2.0E+00,Bo"),
		"american.csv": dated("1/31/2031 3:04 PM", "2/3/2031 12:00 AM"), "short.csv": dated("31/01/31 15:04", "03/02/31"),
		"months.csv":   dated(`"January 31, 2031 15:04"`, "3-Feb-2031"),
		"titled.csv":   "Orders,,,\n\"Q1\" draft\n# by region, and day\n,,,\n" + plainOrders,
		"grouped.csv":  "Who,,What,When\n" + plainOrders,
		"blanks.csv":   header + "\n" + firstOrder + ",,,\n  \n" + secondOrder + `"","","",""` + "\n,\n",
		"joined.csv":   header + firstOrder + "\ufeff" + header + secondOrder,
		"margins.csv":  "," + edited("\n1", ",\n,1", "\n2", ",\n,2", "\n", ",\n"),
		"words.csv":    edited("order_id", "Order ID ", "buyer", "BUYER"),
		"reversed.csv": "placed,amount,buyer,order_id\n2031-01-31 15:04,1234.5,\"Café \"\"Nord\"\", Ltd\",1\n2031-02-03,-20.25,Bo,2",
		"totals.csv":   plainOrders + "Total,,1214.25,\n,,,\n", "extra.csv": edited("\n", ",x\n"),
		"nameless.csv": firstOrder + secondOrder, "renamed.csv": "a,b,c,d\n" + firstOrder + secondOrder,
		"lines.jsonl":  "\ufeff" + firstDocument + "\r\n\r\n" + secondDocument,
		"array.json":   "[\n  " + firstDocument + ",\n  " + secondDocument + "\n]\n",
		"compact":      "[" + firstDocument + "," + secondDocument + "]\n",
		"wrapped.json": "{\n\"rows\": [" + firstDocument + "," + secondDocument + "]}",
	} {
		f.execute("TRUNCATE TABLE shop.t")
		said := f.load(flags[name], f.write(name, content))
		f.expectSaid(said, name+": loaded 2 rows into shop.t")
		f.expectRows(name, allOrders, ordersHeld)
	}
}

func TestDoubtAndBadInputAreNamedAndLoadNothing(t *testing.T) {
	f := newFixture(t)
	f.execute("CREATE DATABASE shop", ordersTable)
	for content, want := range map[string]string{
		dated("01/02/2031", "03/02/2031"):                    "line 2: column 'placed': '01/02/2031' is ambiguous; add --date-order dmy for 2031-02-01, or --date-order mdy for 2031-01-02",
		dated("2031-01-31", "13/02/03"):                      "line 3: column 'placed': '13/02/03' is ambiguous",
		dated("31/01/2031", "01/30/2031"):                    "not written the same way; say which is right with --date-order",
		dated("47879", "47882"):                              "line 2: column 'placed': '47879' is not a valid DATETIME",
		edited("1234.50", `"1,234"`, "-20.25", "7"):          "add --decimal point for 1234, or --decimal comma for 1.234",
		separated(";", "1234.50", "1.234", ".25", ""):        "'1.234' is ambiguous",
		separated(";", "20.25", "20,25"):                     "'-20,25' on line 3",
		edited("2,Bo", "1.23457E+15,Bo"):                     "is not a valid INT",
		edited("é", "\xe9"):                                  "line 2: the text is not UTF-8; name its encoding",
		edited("buyer", "byer"):                              "the table has no column 'byer', and the file has no 'buyer'",
		edited("buyer", "Order ID"):                          "fields 1 and 2 both name the column 'order_id'",
		edited("placed", "__DORIS_DELETE_SIGN__"):            "needs a table with a unique key",
		edited("buyer", ""):                                  "line 2: field 2 has the value",
		edited("Bo,", "Bo,b,"):                               "line 3: expected 4 fields but found 5",
		edited("Bo", `"Bo`):                                  "line 3: an enclosed field is never closed",
		firstOrder + secondOrder:                             "add --header 0",
		plainOrders + "Total,,1214.25,\n":                    "line 4 looks like a row of totals",
		"{\n\"order_id\": 1}\n{\n\"order_id\": 2}\n":         "add --set read_json_by_line=true",
		`{"order_id":1,"buyer":"a","Buyer":"b"}`:             "both the keys 'buyer' and 'Buyer'",
		"PK\x03\x04":                                         "save the sheet as CSV",
		"o\x00r\x00d\x00":                                    "--encoding",
		`{"order_id":1,"placed":"01/02/03"}`:                 "'01/02/03' does not start with its year",
		`{"order_id":1,"colour\u001b":"red"}`:                "the table has no column 'colour",
		"Title\n\n" + header + ",,,\n1,\"a\nb\",,\n2,c,x,\n": "data: line 7: column 'amount': 'x' is not a valid DECIMAL(12,2)",
	} {
		f.expectSaid(f.load(nil, f.write("data", content)), want, "error: data: ")
	}
	said := f.load(func(o *Options) { o.DateOrder = "dmy" }, f.write("data", dated("31/02/03", "2031-02-03")))
	f.expectSaid(said, "line 2: column 'placed': '31/02/03 (under --date-order dmy)' is not a valid")
	f.expectRows("after all", allOrders, "")
}
