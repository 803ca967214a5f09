package ddl

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// randomAlteration may well be refused.
func randomAlteration(random *rand.Rand, list bool) string {
	oneOf := func(options ...string) string { return options[random.IntN(len(options))] }
	name := func() string { return oneOf("a", "b", "c", "d", "e", "`f g`") }
	value := func() string { return oneOf("NULL", "-128", "-1", "0", "3", "4", "9", "127") }
	tuple := func() string { return "(" + value() + ", " + value() + ")" }
	values := oneOf("VALUES LESS THAN "+tuple(), "VALUES LESS THAN ("+value()+")", "VALUES LESS THAN MAXVALUE", "VALUES ["+tuple()+", "+tuple()+")")
	if list {
		values = oneOf("VALUES IN ("+tuple()+")", "VALUES IN ("+tuple()+", "+tuple()+")", "")
	}
	buckets := "DISTRIBUTED BY HASH(k) BUCKETS " + oneOf("1", "3", "AUTO")
	add := fmt.Sprintf("PARTITION %s %s %s %s", name(), values, oneOf("", `("mutable" = "false")`), oneOf("", buckets))
	return oneOf(
		"ADD "+add, "ADD "+add, "ADD "+add, "ADD TEMPORARY "+add, "DROP PARTITION "+name(), "DROP TEMPORARY PARTITION "+name(),
		"RENAME PARTITION "+name()+" "+name(), "MODIFY DISTRIBUTION "+buckets,
		"MODIFY PARTITION "+oneOf(name(), "(*)")+` SET ("storage_medium" = "SSD")`,
		"REPLACE PARTITION ("+name()+") WITH TEMPORARY PARTITION ("+name()+`) PROPERTIES ("strict_range" = "false")`,
		`SET ("estimate_partition_size" = "`+oneOf("1M", "2G", "50GB")+`")`, `SET ("compression" = "zstd", "mutable" = "false")`,
		`MODIFY COMMENT 'it''s \\ "so"'`, "MODIFY COLUMN twice COMMENT ''",
	)
}

// definitionOf leaves out what a definition does not say.
func definitionOf(table *catalog.Table) *catalog.Table {
	defined, _ := Like(table, &sql.CreateTableLike{Table: sql.TableName{Name: table.Name}, AllRollups: true})
	return defined
}

func TestTheTextOfAnAlteredTableDefinesItAgain(t *testing.T) {
	accepted := 0
	for seed := range uint64(150) {
		random, method := rand.New(rand.NewPCG(seed, 1)), []string{"PARTITION BY RANGE", "PARTITION BY LIST", "AUTO PARTITION BY LIST"}[seed%3]
		table := mustDefine(t, "(k TINYINT, j TINYINT, twice INT AS (k * 2 /* of j */) COMMENT 'x') DUPLICATE KEY(k) "+method+"(k, j) () DISTRIBUTED BY HASH(k)")
		current, _ := new(catalog.Catalog).Apply(catalog.Change{Action: catalog.CreateDatabase})
		current, _ = current.Apply(catalog.Change{Action: catalog.CreateTable, Table: table})
		for range 40 {
			clauses := randomAlteration(random, seed%3 > 0)
			if random.IntN(3) == 0 {
				clauses += ", " + randomAlteration(random, seed%3 > 0)
			}
			statements, err := parse.Statements(sql.Mode{}, "ALTER TABLE t "+clauses)
			if err != nil {
				t.Fatalf("%s: %v", clauses, err)
			}
			before := CreateTableText(table, sql.Mode{})
			change, err := Alter(table, statements[0].(*sql.AlterTable).Clauses, time.UTC)
			if CreateTableText(table, sql.Mode{}) != before {
				t.Fatalf("%s changed the original", clauses)
			} else if err != nil {
				continue
			}
			if current, err = current.Apply(change); err != nil {
				t.Fatal(err)
			}
			_, table = current.TableByID(table.ID)
			text := CreateTableText(table, sql.Mode{})
			again := mustDefine(t, strings.TrimPrefix(text, "CREATE TABLE `t`"))
			if accepted++; !reflect.DeepEqual(definitionOf(again), definitionOf(table)) {
				t.Fatalf("after %s, this defines another table:\n%s", clauses, text)
			}
		}
	}
	if accepted < 1500 {
		t.Errorf("only %d statements were accepted", accepted)
	}
}
