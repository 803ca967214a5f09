package randsql

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Indexed gives most columns an index of some kind, either with the table or after its first commit.
func Indexed(random *rand.Rand, t *table, l *layout) {
	var blooms []string
	for _, c := range t.columns {
		if c.merge != "" {
			continue
		}
		methods := []string{"", "bloom", "INVERTED", "INVERTED", "BITMAP"}
		if strings.Contains(c.sqlType, "CHAR") || c.sqlType == "STRING" {
			methods = append(methods, `INVERTED PROPERTIES ("parser" = "english")`,
				`NGRAM_BF PROPERTIES ("gram_size" = "1")`, "NGRAM_BF")
		}
		switch method := oneOf(random, methods...); {
		case method == "":
		case method == "bloom":
			blooms = append(blooms, c.name)
		case random.IntN(2) == 0:
			l.elements = append(l.elements, fmt.Sprintf("INDEX by_%s (%[1]s) USING %s", c.name, method))
		default:
			l.midway = append(l.midway, fmt.Sprintf("CREATE INDEX by_%s ON %s (%[1]s) USING %[3]s", c.name, t.name, method))
		}
	}
	l.elements = append(l.elements, fmt.Sprintf("INDEX leading (%s)", t.columns[0].name))
	l.properties = append(l.properties, fmt.Sprintf(`"bloom_filter_columns" = "%s"`, strings.Join(blooms, ",")))
	l.last = append(l.last, "BUILD INDEX leading ON "+t.name)
}
