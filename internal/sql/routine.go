package sql

// CreateRoutineLoad is CREATE ROUTINE LOAD.
type CreateRoutineLoad struct {
	Job TableName
	// Table is empty if the messages name their tables.
	Table TableName
	// Clauses is the text for Mode.ParseLoadClauses.
	Clauses            string
	Mode               Mode
	Properties, Source []Property
	Comment            string
}

// AlterRoutineLoad is ALTER ROUTINE LOAD.
type AlterRoutineLoad struct {
	Job                TableName
	Properties, Source []Property
}

// JobCommand is the first word of a ControlRoutineLoad.
type JobCommand string

// The commands.
const (
	PauseJob  JobCommand = "PAUSE"
	ResumeJob JobCommand = "RESUME"
	StopJob   JobCommand = "STOP"
)

// ControlRoutineLoad is PAUSE, RESUME or STOP.
type ControlRoutineLoad struct {
	Command JobCommand
	// Job is empty for all of the current database.
	Job TableName
}

func (*CreateRoutineLoad) statement()  {}
func (*AlterRoutineLoad) statement()   {}
func (*ControlRoutineLoad) statement() {}

// LoadClauses say what a job makes of the fields of its messages. All are optional.
type LoadClauses struct {
	MergeType, Separator, Sequence string
	Columns                        []ColumnMapping
	Preceding, Where, DeleteOn     Expr
	Partitions                     *PartitionNames
	// Texts has what follows the keywords of each clause that is given, by those keywords.
	Texts map[string]string
}
