package fileload

import (
	"strings"
	"testing"
)

func TestTheEndOfLongJSONIsCheckedToo(t *testing.T) {
	f := newFixture(t)
	f.execute("CREATE DATABASE shop", "CREATE TABLE shop.t (id INT, placed DATE) UNIQUE KEY(id)")
	start := strings.Repeat(`{"id":1000000}`+"\n", 40_000)
	f.expectSaid(f.load(nil, f.write("a.json", start+`{"id":2,"plaecd":"2031-01-02"}`)), "the table has no column 'plaecd'")
	f.expectSaid(f.load(nil, f.write("b.json", start+`{"id":2,"placed":"01/02/31"}`)), "row 40001: column 'placed'")
	f.expectSaid(f.load(nil, f.write("c.json", start+`{"id":2}`+"\n"+`{"id":1000000,"__DORIS_DELETE_SIGN__":1}`)), "loaded 40002 rows")
	f.expectRows("a late delete", "SELECT id FROM shop.t", "2")
}

func TestCreateInfersNestedColumns(t *testing.T) {
	f := newFixture(t)
	rows := `{"id":1,"n":[1,null],"m":[0.5],"at":["2031-05-17"],"mixed":[1,"a"],"none":[],"o":{"a":1},"deep":[[1]],"either":[1]}
{"id":2,"n":[],"m":[12],"o":[2],"either":"x"}`
	f.expectSaid(f.load(creating, f.write("a.json", rows)), "`n` ARRAY<BIGINT>", "`m` ARRAY<DECIMAL(18,1)>", "`at` ARRAY<DATE>", "`mixed` ARRAY<STRING>",
		"`none` ARRAY<STRING>", "`o` VARIANT", "`deep` VARIANT", "`either` STRING")
	f.expectRows("inferred", "SELECT size(n), m[1], CAST(o['a'] AS INT), either FROM shop.t ORDER BY id", "2|0.5|1|[1]\n0|12.0|NULL|x")

	other := func(o *Options) { o.Create, o.Table.Name = true, "fleet" }
	f.expectSaid(f.load(other, "../format/columnar/testdata/nested.parquet"),
		"`fleets` MAP<INT,ARRAY<STRUCT<`Name`:STRING,built:DATE>>>", "`json` JSON", "loaded 11 rows")
}
