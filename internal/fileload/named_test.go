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
