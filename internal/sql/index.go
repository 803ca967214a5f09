package sql

// IndexDefinition is an INDEX of a table.
type IndexDefinition struct {
	Name, Column string
	// Method is the word after USING in upper case or, in one of ClickHouse's skip indexes, the word after
	// TYPE in lower case.
	Method      string
	SkipIndex   bool
	Arguments   []string // of a skip index's TYPE
	Granularity int64    // 0 if absent
	Properties  []Property
	Comment     string
}

// AddIndex is ADD INDEX, and what CREATE INDEX stands for.
type AddIndex struct {
	Index       IndexDefinition
	IfNotExists bool
}

// DropIndex is the clause DROP INDEX, and what the statement stands for.
type DropIndex struct {
	Name     string
	IfExists bool
}

// BuildIndex is BUILD INDEX, or ALTER TABLE t MATERIALIZE INDEX.
type BuildIndex struct {
	Table      TableName
	Name       string
	IfExists   bool
	Partitions *PartitionNames // nil for all
}

func (*AddIndex) alterClause()  {}
func (*DropIndex) alterClause() {}
func (*BuildIndex) statement()  {}
