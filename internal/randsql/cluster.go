package randsql

import (
	"fmt"
	"math/rand/v2"
)

// Colocated hashes a table by its first column, and puts it in one group with the others whose first has that type.
func Colocated(_ *rand.Rand, t *table, l *layout) {
	first := t.columns[0]
	l.distribution = "HASH(" + first.name + ") BUCKETS 4"
	l.properties = append(l.properties, fmt.Sprintf(`"colocate_with" = "g%x"`, first.sqlType))
}

// Unreplicated keeps one replica of each tablet.
func Unreplicated(_ *rand.Rand, _ *table, l *layout) {
	l.properties = append(l.properties, `"replication_num" = "1"`)
}
