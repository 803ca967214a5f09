package catalog

import (
	"time"

	"tidemark/internal/access"
	"tidemark/internal/sqlerr"
)

// Action is the kind of a Change.
type Action uint8

// The actions.
const (
	CreateDatabase Action = iota + 1
	DropDatabase
	// CreateTable adds Change.Table, giving IDs to it, its partitions and their tablets.
	CreateTable
	// DropTable removes the table called Change.Name.
	DropTable
	// AlterTable makes the edit Change.Partitions to the table Change.TableID. Unless Change.Table is nil, the
	// table also takes all but its partitions from that. It gives ErrOvertaken unless it is at Change.Revision.
	AlterTable
	// CreateView adds Change.View. AlterView puts it in place of the view of its name, and ReplaceView
	// does whichever of the two applies.
	CreateView
	AlterView
	ReplaceView
	// DropView removes the view called Change.Name.
	DropView
	// ReservePartitions reserves a partition of the table Change.TableID for each of Change.Values that has
	// none. ReleasePartitions removes those of Change.Released that are still reserved.
	ReservePartitions
	ReleasePartitions
	// CountTruncation adds one to the Truncations of the table Change.TableID, if that still exists, and drops
	// its temporary partitions.
	CountTruncation
	// CreateUnpublishedTable is CreateTable for a table that has no name yet. PublishTable gives the table
	// Change.TableID its name, and DiscardTable drops it instead.
	CreateUnpublishedTable
	PublishTable
	DiscardTable
	// ChangePlacement applies Change.Placement.
	ChangePlacement
	// ChangeAccounts applies Change.Accounts.
	ChangeAccounts
	// ChangeMember applies Change.Member.
	ChangeMember
	// SetVariables and SetConfig give values to Change.Settings, and take those of Change.Unset away.
	SetVariables
	SetConfig
	// RenameDatabase gives a database the name Change.Name, and RenameTables makes Change.Renames in turn.
	RenameDatabase
	RenameTables
	// SwapTables and ReplaceTable make one rename, to the name of another table. That takes the first one's, or is dropped.
	SwapTables
	ReplaceTable
	// BeginRewrite is an AlterTable that only becomes the table's Rewrite. FinishRewrite gives that its effect, together with
	// the edit Change.Partitions, and CancelRewrite ends it for the reason Change.Failure. Both name it by Change.Job.
	BeginRewrite
	FinishRewrite
	CancelRewrite
	// ReserveIDs sets aside the next Change.Count.
	ReserveIDs
	// RecoverDatabase and RecoverTable take Change.Recovered out of the recycle bin, under Change.Name.
	RecoverDatabase
	RecoverTable
	// ExpireBin removes for good what had been dropped by Change.DroppedBy.
	ExpireBin
	// StepRefresh applies Change.Refresh to the asynchronous view Change.TableID.
	StepRefresh
	// ChangeRemote applies Change.Remote to what is called Change.Name. StepCuts applies Change.Cuts, and StepBackup Change.Backup.
	ChangeRemote
	StepCuts
	StepBackup
	// CreateExternal adds Change.External under Change.Name, and DropExternal removes the one of that name.
	CreateExternal
	DropExternal
	// RenewClaims makes Change.Claims those of the resource Change.Name.
	RenewClaims
)

// Change is one step from a catalog to the next.
type Change struct {
	Action   Action
	Database string
	Name     string
	Table    *Table
	View     *View
	// Lenient is IF EXISTS or IF NOT EXISTS.
	Lenient bool

	Settings map[string]string
	Unset    []string

	TableID    ID
	Values     []Tuple
	Released   []ID
	Revision   uint64
	Partitions PartitionEdit
	// Force lets partitions go even if a pre-committed load has rows for them.
	Force bool

	Placement *PlacementChange

	Accounts *access.Change
	Member   *MemberChange
	Refresh  *RefreshStep
	External *External

	Remote *RemoteChange
	Claims []string
	Cuts   []CutStep
	Backup *BackupStep

	// BeginsHistory has the table that is created take the changes of the one that it is the HistoryOf, if that is at Revision.
	BeginsHistory bool

	Renames []Rename
	// Listed puts an AlterTable among the Alterations.
	Listed bool

	Job     ID
	Failure string
	Count   int
	// ConvertedAt is the version at which the new tablets of the change have their first rows, or 0 if they have none.
	ConvertedAt uint64

	// Recycle sends a dropped database or table to the recycle bin, and Recycled those of the partitions that an AlterTable removes.
	Recycle  bool
	Recycled []ID
	// Recovered is what leaves the bin. In an AlterTable it is 0, or the one partition that is put.
	Recovered ID
	DroppedBy time.Time

	// Version and Time are those of the change's entry in the log.
	Version uint64
	Time    time.Time
}

// DropsTables reports whether the change is of a kind that does.
func (c *Change) DropsTables() bool {
	return c.Action == DropTable || c.Action == DropDatabase || c.Action == DiscardTable || c.Action == ReplaceTable || c.Action == ExpireBin ||
		c.Refresh != nil && c.Refresh.Staged != 0 || c.Backup != nil && c.Backup.Begun == nil
}

// Apply returns the catalog after the change. It owns change.Table from then on.
func (c *Catalog) Apply(change Change) (*Catalog, error) {
	if change.Action == ChangePlacement {
		return c.ChangePlacement(change.Placement), nil
	}
	c.fillAllocation(change)
	next, err := c.apply(change)
	if err != nil || next == c {
		return next, err
	}
	if err := c.checkAllocations(change); err != nil {
		return nil, err
	}
	if change.DropsTables() {
		next.cancelOrphans(change.Time)
	}
	if err := next.checkPolicies(c, change); err != nil {
		return nil, err
	}
	if err := next.checkColocation(c); err != nil {
		return nil, err
	}
	return next, next.placeSince(c)
}

func (c *Catalog) apply(change Change) (*Catalog, error) {
	switch change.Action {
	case ReserveIDs:
		next := *c
		next.LastID += ID(change.Count)
		return &next, nil
	case RecoverDatabase, RecoverTable, ExpireBin:
		return c.changeBin(change)
	case ChangeRemote:
		return c.changeRemote(change)
	case RenewClaims:
		return c.renewClaims(change)
	case StepCuts:
		return c.stepCuts(change), nil
	case StepBackup:
		return c.stepBackup(change)
	case CreateExternal, DropExternal:
		return c.changeExternals(change)
	}
	if change.Action == ChangeAccounts {
		return c.changeAccounts(change.Accounts)
	}
	if change.Action == ChangeMember {
		return c.changeMembers(change.Member)
	}
	if change.TableID != 0 {
		return c.changeByID(change)
	}
	if change.Action == SetVariables || change.Action == SetConfig {
		return c.changeSettings(change), nil
	}
	next := c.edited()
	database, err := c.Database(change.Database)
	switch {
	case change.Action == CreateDatabase && err != nil:
		next.Databases[change.Database] = &Database{ID: next.newID(), Name: change.Database}
		return next, nil
	case change.Action == CreateDatabase:
		return c.unless(change.Lenient, sqlerr.New(sqlerr.DatabaseExists,
			"Can't create database '%s'; database exists", change.Database))
	case err != nil:
		return c.unless(change.Lenient && change.Action != CreateTable && change.Action != CreateView, err)
	case change.Action == RenameDatabase:
		err = next.putDatabase(database, change.Name)
		delete(next.Databases, change.Database)
		return next, err
	case change.Action == DropDatabase:
		next.discardDatabase(database, change)
		delete(next.Databases, change.Database)
		return next, nil
	}

	next, edited := c.withDatabase(database)
	edited.Views = editable(database.Views)
	if err := next.changeTable(edited, change); err != nil {
		return c.unless(change.Lenient && sqlerr.CodeOf(err) != sqlerr.WrongObject, err)
	}
	return next, nil
}

// unless is the outcome of a change that has nothing to do: no change if lenient, or else err.
func (c *Catalog) unless(lenient bool, err error) (*Catalog, error) {
	if lenient {
		return c, nil
	}
	return nil, err
}

func (c *Catalog) changeTable(database *Database, change Change) error {
	switch table := change.Table; change.Action {
	case CreateTable, CreateUnpublishedTable:
		if err := database.CheckUnused(table.Name); err != nil {
			return err
		}
		if table.ID = c.newID(); table.Materialized != nil && table.Materialized.Pending != nil {
			table.Materialized.Pending[0].ID = c.newID()
		}
		for _, partition := range table.Partitions {
			c.giveIDs(table, partition)
		}
		if change.Action == CreateTable {
			database.Tables[table.Name] = table
		} else {
			database.Unpublished[table.ID] = table
		}
		return c.beginHistory(database, table, change)
	case DropTable:
		dropped, err := database.Table(change.Name)
		if err != nil {
			return err
		}
		if err := database.checkNotKept(dropped); err != nil {
			return err
		}
		c.discardTable(database, database.Tables[change.Name], change)
		delete(database.Tables, change.Name)
	case RenameTables:
		return database.rename(change.Renames)
	case SwapTables, ReplaceTable:
		if replaced := database.Tables[change.Renames[0].To]; replaced != nil && change.Action == ReplaceTable {
			c.discardTable(database, replaced, change)
		}
		return database.replace(change.Renames[0], change.Action == SwapTables)
	default:
		return database.changeView(change)
	}
	return nil
}

// giveIDs takes a partition that has a zero for each of its tablets, or none to get the table's number of them.
func (c *Catalog) giveIDs(table *Table, partition *Partition) {
	if len(partition.Tablets) == 0 {
		partition.Tablets = make([]ID, table.Buckets)
	}
	partition.ID = c.newID()
	for bucket := range partition.Tablets {
		partition.Tablets[bucket] = c.newID()
	}
}

func (c *Catalog) newID() ID {
	c.LastID++
	return c.LastID
}
