package sql

// Partitioning is PARTITION BY RANGE or, with List set, PARTITION BY LIST.
type Partitioning struct {
	List    bool
	Columns []string
	// Automatic is set by AUTO, and by RANGE (date_trunc(c, Period)).
	Automatic  bool
	Period     string
	Partitions []PartitionDefinition
}

// PartitionForm tells how a partition's values are written.
type PartitionForm uint8

// The forms, with the fields of PartitionDefinition that each uses.
const (
	LessThanPartition PartitionForm = iota // VALUES LESS THAN (High)
	FixedPartition                         // VALUES [(Low), (High))
	SteppedPartitions                      // FROM (Low) TO (High) INTERVAL Step Unit, with no Name
	ListPartition                          // VALUES IN (Values)
	DefaultPartition                       // no VALUES
)

// PartitionDefinition is one entry of a partition list.
type PartitionDefinition struct {
	Name        string
	IfNotExists bool
	Form        PartitionForm
	Low, High   []PartitionValue
	Values      [][]PartitionValue
	Step        int64
	Unit        string // as in Interval; empty for integers

	Properties   []Property
	Distribution *Distribution // nil if absent
}

// PartitionValue is a bound or list member: NULL, MAXVALUE, or else Text.
type PartitionValue struct {
	Text      string
	Null, Max bool
}

// Distribution is DISTRIBUTED BY.
type Distribution struct {
	Columns []string // nil for RANDOM
	Buckets int64    // 0 if absent or AUTO
	Auto    bool
}

// PartitionNames is [TEMPORARY] PARTITION (..) after the name of a table.
type PartitionNames struct {
	Names     []string
	Temporary bool
}

// AddPartition is ADD [TEMPORARY] PARTITION, or ADD PARTITIONS FROM .. TO.
type AddPartition struct {
	Partition PartitionDefinition
	Temporary bool
}

// DropPartition is DROP [TEMPORARY] PARTITION.
type DropPartition struct {
	Name                       string
	Temporary, IfExists, Force bool
}

// RenamePartition is RENAME PARTITION.
type RenamePartition struct {
	From, To string
}

// ModifyPartition is MODIFY PARTITION .. SET (..).
type ModifyPartition struct {
	Names      []string // nil for (*)
	Properties []Property
}

// ReplacePartition is REPLACE PARTITION (..) WITH TEMPORARY PARTITION (..).
type ReplacePartition struct {
	Formal, Temporary []string
	Force             bool
	Properties        []Property
}

// ModifyDistribution is MODIFY DISTRIBUTION.
type ModifyDistribution struct {
	Distribution *Distribution
}

func (*AddPartition) alterClause()       {}
func (*DropPartition) alterClause()      {}
func (*RenamePartition) alterClause()    {}
func (*ModifyPartition) alterClause()    {}
func (*ReplacePartition) alterClause()   {}
func (*ModifyDistribution) alterClause() {}
