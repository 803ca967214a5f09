package catalog

import (
	"slices"
	"strings"
	"time"

	"tidemark/internal/types"
)

// Model says what happens when a key is written again.
type Model uint8

// The key models.
const (
	// Duplicate keeps every row.
	Duplicate Model = iota
	// Aggregate keeps one row per key and merges each value column by its own function.
	Aggregate
	// Unique keeps one row per key: the one with the greatest sequence, or else the latest.
	Unique
)

// Merge is how a value column of an Aggregate table combines the rows of one key.
type Merge uint8

// The merge functions. Key columns and the columns of other models have MergeNone.
const (
	MergeNone Merge = iota
	MergeSum
	MergeMin
	MergeMax
	MergeReplace
	MergeReplaceIfNotNull
	MergeBitmapUnion
	MergeHLLUnion
	MergeFirst
)

// Role tells declared columns from hidden ones.
type Role uint8

// The roles.
const (
	// Declared columns are the user's own.
	Declared Role = iota
	// DeleteSign is 1 in a tombstone, and else 0. It may be Visible.
	DeleteSign
	// CommitVersion is the version that wrote the row. Storage fills it in.
	CommitVersion
	// HiddenSequence is a sequence that exists only as a hidden column.
	HiddenSequence
	// SequenceMirror reads as the first sequence column and is not stored.
	SequenceMirror
	// Derived holds a function of a declared column, to sort or partition by. Writers compute it.
	Derived
	// InheritedSequence is NULL, except in a row that a partial update has put in a tombstone's place without
	// a sequence column. It then has the tombstone's value, and counts instead of that column, also in the mirror.
	InheritedSequence
	// SkipBitmap says which columns a staged row of a flexible update lacks. In stored rows it is NULL.
	SkipBitmap
	// Companion is a column that an asynchronous view keeps for rewriting alone, or a history for replaying.
	Companion
)

// The names of the hidden columns, and the prefix reserved for them.
const (
	HiddenPrefix   = "__DORIS_"
	DeleteSignName = "__DORIS_DELETE_SIGN__"
	VersionName    = "__DORIS_VERSION_COL__"
	SequenceName   = "__DORIS_SEQUENCE_COL__"
	SkipBitmapName = "__DORIS_SKIP_BITMAP_COL__"
)

// DefaultKind says what a column takes when a write leaves it out.
type DefaultKind uint8

// The kinds of default.
const (
	// NoDefault gives NULL, or fails the write if the column is NOT NULL.
	NoDefault DefaultKind = iota
	// ConstantDefault gives Column.DefaultValue.
	ConstantDefault
	// ClockDefault gives the statement's time, as a value of the column's type.
	ClockDefault
	// CounterDefault is AUTO_INCREMENT, from Column.DefaultValue on. It also stands in for a NULL.
	// It avoids the values that writers give, or a new row could take the key of an old one.
	CounterDefault
)

// ColumnID names a column within its table for good: it is never reused, and files know columns by it.
type ColumnID uint32

// Column describes one column.
type Column struct {
	ID   ColumnID
	Name string
	Type types.Type
	// Domain is checked in every value that is written, by CheckValues, and in every total that is read.
	Domain       types.Domain
	Nullable     bool
	Merge        Merge
	Role         Role
	Default      DefaultKind
	DefaultValue types.Value
	// Backfilled says that rows which were stored without the column read Backfill in it, whatever its default.
	Backfilled bool
	Backfill   types.Value
	// Visible marks a column that the user declared, and that has a role as well.
	Visible bool
	// Derivation is set in a Derived column.
	Derivation Derivation
	// Generation is nil unless the column is generated.
	Generation *Generation
	// ClockScale is the decimals of a second that a ClockDefault and ClockOnUpdate keep.
	ClockScale uint8
	// ClockOnUpdate is ON UPDATE CURRENT_TIMESTAMP.
	ClockOnUpdate bool
	// DefaultText is the default as DESC shows it.
	DefaultText string
	Comment     string
}

// Hidden reports whether SELECT * and DESC leave the column out.
func (c *Column) Hidden() bool { return c.Role != Declared && !c.Visible }

// Listed reports whether SELECT * and DESC show the column, if they are asked to show hidden ones or not.
func (c *Column) Listed(showHidden bool) bool {
	return !c.Hidden() || showHidden && c.Role != Derived && c.Role != InheritedSequence && c.Role != SkipBitmap
}

// Written reports whether writers supply the column's values.
func (c *Column) Written() bool { return c.Role != CommitVersion && c.Role != SequenceMirror }

// Absent returns what rows that were stored without the column read in it.
func (c *Column) Absent() types.Value {
	if c.Backfilled {
		return c.Backfill
	}
	return c.Constant()
}

// Constant returns the column's ConstantDefault, or NULL if it has none.
func (c *Column) Constant() types.Value {
	if c.Default == ConstantDefault {
		return c.DefaultValue
	}
	return types.Value{Null: true}
}

// SequenceGroup is a set of columns that is replaced together, under a sequence of its own.
type SequenceGroup struct {
	Sequence int
	// Members does not include Sequence.
	Members []int
}

// Compression is the codec that pages are stored under.
type Compression uint8

// The codecs.
const (
	LZ4 Compression = iota
	Zstd
	Uncompressed
)

// Schema is all that storage knows of a table. Its integers are positions in Columns.
type Schema struct {
	// Columns lists the declared columns and then the hidden ones.
	Columns []Column
	// Key is the sort key. It is empty only in a Duplicate table.
	Key   []int
	Model Model
	// MergeOnWrite is set on Unique tables that resolve keys as they commit, and never with Groups.
	MergeOnWrite bool
	// Sequence lists the columns that order the rows of a key in a Unique table, left to right.
	Sequence []int
	// Inherited has the InheritedSequence column of each one in Sequence, or is empty.
	Inherited []int
	// SequenceOptional lets a write leave the sequence to its default.
	SequenceOptional bool
	// HidesZeroTotals keeps from queries the rows whose SUM columns are all zero or NULL.
	HidesZeroTotals bool
	// DropsZeroTotals has merges drop those rows, since they say nothing. No total is then NULL or floating.
	DropsZeroTotals bool
	// Groups, if not empty, covers every declared value column and stands instead of Sequence.
	Groups []SequenceGroup
	// TombstoneRetention is how long tombstones with a sequence are kept. Zero is for ever.
	TombstoneRetention time.Duration
	// ReconcileInterval is how often the rows are compared with their history. Zero is never.
	ReconcileInterval time.Duration
	Compression       Compression
	// ManualCompaction leaves merging to ADMIN COMPACT TABLE.
	ManualCompaction bool
	// Indexes is in the order of their making.
	Indexes []Index
	// Rewrites counts the changes that converted the rows, or began or ended a history. Rows that were staged under one
	// count are no use under another.
	Rewrites uint64
	// Retired lists, in order, the columns that a Duplicate or Aggregate table has dropped. An erasure may still name one.
	Retired []RetiredColumn
	// Rollups is in the order of their making, and LastRollup the greatest ID that any has had.
	Rollups    []*Rollup
	LastRollup RollupID
	// NextColumnID is greater than every ID that the table has ever used.
	NextColumnID ColumnID
}

// Find returns the position of the named column, ignoring case, or -1. A delete sign that has a name
// of its own also goes by the usual one.
func (s *Schema) Find(name string) int {
	for i := range s.Columns {
		if strings.EqualFold(s.Columns[i].Name, name) {
			return i
		}
	}
	if strings.EqualFold(name, DeleteSignName) {
		return s.WithRole(DeleteSign)
	}
	return -1
}

// Sums returns the positions of the SUM columns.
func (s *Schema) Sums() (positions []int) {
	for i := range s.Columns {
		if s.Columns[i].Merge == MergeSum {
			positions = append(positions, i)
		}
	}
	return positions
}

// WithRole returns the position of the first column that has the role, or -1.
func (s *Schema) WithRole(role Role) int {
	for i := range s.Columns {
		if s.Columns[i].Role == role {
			return i
		}
	}
	return -1
}

// InheritedFor returns the position of the column that may count instead of a sequence column, or -1.
func (s *Schema) InheritedFor(position int) int {
	if i := slices.Index(s.Sequence, position); i >= 0 && len(s.Inherited) > 0 {
		return s.Inherited[i]
	}
	return -1
}

// ShownFor is the inverse of InheritedFor. It returns the position of any other column unchanged.
func (s *Schema) ShownFor(position int) int {
	if i := slices.Index(s.Inherited, position); i >= 0 {
		return s.Sequence[i]
	}
	return position
}

// MergesOnRead reports whether stored rows of one key must be merged before anyone sees them.
func (s *Schema) MergesOnRead() bool { return s.Model != Duplicate && !s.MergeOnWrite }
