package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/storage"
)

func TestColumnarFilesAreMatchedByNameAndCast(t *testing.T) {
	for _, name := range []string{"dictionary.parquet", "v12.orc", "plain.arrow"} {
		file, err := os.ReadFile(filepath.Join("..", "format", "columnar", "testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		db, body, format := openTestDB(t, storage.Tuning{}), string(file), "format: "+filepath.Ext(name)[1:]
		create := func(columns string) {
			db.answer("DROP TABLE IF EXISTS t; CREATE TABLE t (" + columns + ") DUPLICATE KEY(i8)")
		}

		create("i8 INT, D9 DECIMAL(12,1), instant DATE, i16 VARCHAR(9), absent INT DEFAULT '4'")
		db.expectLoad("-128|10000000.0|1931-05-05|-32768|4 -128|10000000.0|1931-05-05|-32768|4 7|12.5|2026-07-14|7|4",
			body, format, "timezone: -08:00", "where: i8 IN (-128, 7)")

		create("i8 INT, i32 SMALLINT")
		db.expectLoad("error: row 1", body, format)
		db.expectLoad("7|7"+strings.Repeat(" 127|NULL", 3), body, format, "strict_mode: false", "where: i8 > 0")

		create("i8 INT, text VARCHAR(3)")
		db.expectLoad("error: too long", body, format, "strict_mode: false")
		db.expectLoad("NULL|NULL NULL|NULL -128|ebb -128|ebb 127|(empty) 127|(empty) 127|(empty)", body, format, "max_filter_ratio: 0.5")

		create("i8 INT, nested STRING")
		db.expectLoad(`7|[{"a":1, "b":"x"}]`, body, format, "where: i8 = 7")
		create("i8 INT, nested STRING")
		db.expectLoad("error: cannot be read as", body[:len(body)-11], format, "columns: i8")
		db.expectLoad("7|NULL", body, format, "columns: i8", "where: i8 = 7")
	}
}

func TestAColumnThatCannotBeReadMattersOnlyIfItIsUsed(t *testing.T) {
	file, err := os.ReadFile(filepath.Join("..", "format", "columnar", "testdata", "odd.arrow"))
	if err != nil {
		t.Fatal(err)
	}
	db := openTestDB(t, storage.Tuning{})
	db.answer("CREATE TABLE t (i8 INT, odd JSON) DUPLICATE KEY(i8)")
	db.expectLoad("error: column 'odd' of the file: its part 'wait': it is an interval", string(file), "format: arrow")
	db.expectLoad("7|NULL", string(file), "format: arrow", "columns: i8")
}
