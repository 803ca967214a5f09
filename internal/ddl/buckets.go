package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const (
	// MaxBuckets is the most in one partition.
	MaxBuckets = 1024
	// usualBuckets is what the server chooses if it is told no size. Scans divide their work more
	// finely than by tablet, so more buckets would only make each commit's pieces smaller.
	usualBuckets = 2
	// omittedBuckets is for DISTRIBUTED BY with no BUCKETS.
	omittedBuckets = 10

	estimateProperty = "estimate_partition_size"
)

// chosenBuckets is for BUCKETS AUTO and tables with no DISTRIBUTED BY.
func chosenBuckets(table *catalog.Table) int {
	const small, perBucket, most = 100 << 20, 4 << 30, 128
	switch size, err := parseSize(table.Properties[estimateProperty]); {
	case err != nil:
		return usualBuckets
	case size < small:
		return 1
	default:
		return int(min(usualBuckets+size/perBucket, most))
	}
}

// parseSize reads a number of bytes, such as 10G or 1.5TB.
func parseSize(text string) (float64, error) {
	const prefixes = "KMGTP"
	text, scale := strings.TrimSuffix(strings.ToUpper(text), "B"), 1.0
	if last := len(text) - 1; last > 0 && strings.Contains(prefixes, text[last:]) {
		text, scale = text[:last], float64(uint64(1024)<<(10*strings.Index(prefixes, text[last:])))
	}
	size, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(size > 0) {
		return 0, errors.New("expected a size, such as 500M or 10G")
	}
	return size * scale, nil
}

func checkSize(_ *catalog.Schema, value string) error {
	_, err := parseSize(value)
	return err
}

// bucketCount returns the number that a clause asks for, or else the given one.
func (e *editor) bucketCount(clause *sql.Distribution, omitted int) (int, error) {
	switch {
	case clause.Auto:
		return chosenBuckets(e.table), nil
	case clause.Buckets > MaxBuckets:
		return 0, fmt.Errorf("BUCKETS %d is more than the limit of %d", clause.Buckets, MaxBuckets)
	}
	return cmp.Or(int(clause.Buckets), omitted), nil
}

// bucketsOf returns how many buckets a new partition gets by its clause, which may be nil.
func (e *editor) bucketsOf(clause *sql.Distribution) (int, error) {
	if clause == nil {
		return e.table.Buckets, nil
	}
	positions, err := findColumns(e.schema, clause.Columns, "DISTRIBUTED BY")
	if err != nil {
		return 0, err
	}
	if !slices.Equal(positions, HashColumns(e.table)) {
		return 0, fmt.Errorf("table '%s' is DISTRIBUTED BY %s, and only the number of buckets can differ", e.table.Name, methodText(e.table))
	}
	return e.bucketCount(clause, e.table.Buckets)
}

// HashColumns returns those that DISTRIBUTED BY shows, which are none for RANDOM.
func HashColumns(table *catalog.Table) []int {
	if table.Random {
		return nil
	}
	return table.HashBy
}

func methodText(table *catalog.Table) string {
	if columns := HashColumns(table); len(columns) > 0 {
		return "HASH" + columnList(table.Schema, columns)
	}
	return "RANDOM"
}

func (e *editor) modifyDistribution(modify *sql.ModifyDistribution) (err error) {
	if err = e.checkDeclaresPartitions(); err == nil {
		e.table.Buckets, err = e.bucketsOf(modify.Distribution)
	}
	e.table.AutoBuckets = modify.Distribution.Auto
	return err
}

func (b *builder) distribute() (err error) {
	clause := b.create.Distribution
	if b.table.Buckets = chosenBuckets(b.table); clause != nil {
		if b.table.Buckets, err = b.bucketCount(clause, omittedBuckets); err != nil {
			return err
		}
		b.table.AutoBuckets = clause.Auto
	}
	if clause != nil && clause.Columns != nil {
		hashable := func(kind types.Kind) bool { return kind.IsScalar() && !kind.IsFloat() }
		b.table.HashBy, err = b.placementColumns(clause.Columns, "DISTRIBUTED BY", hashable)
		return err
	}
	b.table.HashBy, b.table.HashesKey, b.table.Random = impliedHash(b.schema), true, clause != nil
	if b.table.Random {
		return checkOrderFree(b.schema)
	}
	return nil
}

// impliedHash returns the hash columns of a table that names none.
func impliedHash(schema *catalog.Schema) []int {
	if schema.Model == catalog.Duplicate {
		return nil
	}
	return schema.Key
}

// checkOrderFree refuses a schema whose merged rows depend on the order of writes.
func checkOrderFree(schema *catalog.Schema) error {
	if schema.Model == catalog.Unique {
		return fmt.Errorf("a Unique table cannot be DISTRIBUTED BY RANDOM; use HASH on key columns")
	}
	for _, column := range schema.Columns {
		if column.Merge == catalog.MergeReplace || column.Merge == catalog.MergeReplaceIfNotNull {
			return fmt.Errorf("a table with the %s column '%s' cannot be DISTRIBUTED BY RANDOM",
				mergeWords[column.Merge], column.Name)
		}
	}
	return nil
}
