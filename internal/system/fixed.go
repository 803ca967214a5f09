package system

import (
	"strings"

	"tidemark/internal/listing"
	"tidemark/internal/sql/parse"
	"tidemark/internal/types"
)

// The one character set, and the collation that describes how text compares.
const (
	CharacterSet = "utf8mb4"
	Collation    = "utf8mb4_bin"
)

// collation is a name that clients may use. Under all of them text is UTF-8, and compares by its bytes.
type collation struct {
	name, characterSet string
	id, widest         int
	isDefault          bool
}

var collations = []collation{
	{name: Collation, characterSet: CharacterSet, id: 46, widest: 4, isDefault: true},
	{name: "utf8_bin", characterSet: "utf8", id: 83, widest: 3, isDefault: true},
	{name: "utf8mb4_general_ci", characterSet: CharacterSet, id: 45},
	{name: "utf8_general_ci", characterSet: "utf8", id: 33},
}

func collationsNamed(names ...string) listing.Listing {
	return listing.Of(listing.Renamed([]listing.Column[collation]{
		listing.Text("COLLATION_NAME", func(c collation) string { return c.name }),
		listing.Text("CHARACTER_SET_NAME", func(c collation) string { return c.characterSet }),
		listing.Int("ID", func(c collation) int { return c.id }),
		listing.Flag("IS_DEFAULT", "Yes", "", func(c collation) bool { return c.isDefault }),
		listing.FixedText[collation]("IS_COMPILED", "Yes"),
		listing.FixedInt[collation]("SORTLEN", 1),
	}, names...), collations...)
}

func showCollation(*Request) (listing.Listing, error) {
	return collationsNamed("Collation", "Charset", "Id", "Default", "Compiled", "Sortlen"), nil
}

func collationsTable(*Request) listing.Listing { return collationsNamed() }

// characterSetColumns are over the default collation of each.
var characterSetColumns = []listing.Column[collation]{
	listing.Text("CHARACTER_SET_NAME", func(c collation) string { return c.characterSet }),
	listing.Text("DEFAULT_COLLATE_NAME", func(c collation) string { return c.name }),
	listing.FixedText[collation]("DESCRIPTION", "UTF-8 Unicode"),
	listing.Int("MAXLEN", func(c collation) int { return c.widest }),
}

func characterSetsTable(*Request) listing.Listing {
	return listing.Of(characterSetColumns, collations[:2]...)
}

func showCharacterSet(*Request) (listing.Listing, error) {
	columns := listing.Renamed(characterSetColumns, "Charset", "Default collation", "Description", "Maxlen")
	columns[1], columns[2] = columns[2], columns[1]
	return listing.Of(columns, collations[:2]...), nil
}

var engineRow = []string{EngineName, "DEFAULT", "Columnar tables", "YES", "NO", "NO"}

func showEngines(*Request) (listing.Listing, error) {
	return listing.Texts([]string{"Engine", "Support", "Comment", "Transactions", "XA", "Savepoints"}, engineRow), nil
}

func enginesTable(*Request) listing.Listing {
	return listing.Texts([]string{"ENGINE", "SUPPORT", "COMMENT", "TRANSACTIONS", "XA", "SAVEPOINTS"}, engineRow)
}

func keywordsTable(*Request) listing.Listing {
	return listing.Of([]listing.Column[string]{
		listing.Text("WORD", func(word string) string { return word }), listing.FixedInt[string]("RESERVED", 1),
	}, parse.ReservedWords()...)
}

// MySQL's columns for things that Tidemark does not have. A name that starts with # is of a number, and
// with @ of a time. A + stands for a space.
const (
	parameterTypeColumns = `DATA_TYPE #CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE
		#DATETIME_PRECISION CHARACTER_SET_NAME COLLATION_NAME DTD_IDENTIFIER `
	creatorColumns      = ` CHARACTER_SET_CLIENT COLLATION_CONNECTION DATABASE_COLLATION`
	shownCreatorColumns = ` character_set_client collation_connection Database+Collation`

	routinesColumns = `SPECIFIC_NAME ROUTINE_CATALOG ROUTINE_SCHEMA ROUTINE_NAME ROUTINE_TYPE ` + parameterTypeColumns +
		`ROUTINE_BODY ROUTINE_DEFINITION EXTERNAL_NAME EXTERNAL_LANGUAGE PARAMETER_STYLE IS_DETERMINISTIC SQL_DATA_ACCESS
		SQL_PATH SECURITY_TYPE @CREATED @LAST_ALTERED SQL_MODE ROUTINE_COMMENT DEFINER` + creatorColumns
	parametersColumns = `SPECIFIC_CATALOG SPECIFIC_SCHEMA SPECIFIC_NAME #ORDINAL_POSITION PARAMETER_MODE PARAMETER_NAME ` +
		parameterTypeColumns + `ROUTINE_TYPE`
	triggersColumns = `TRIGGER_CATALOG TRIGGER_SCHEMA TRIGGER_NAME EVENT_MANIPULATION EVENT_OBJECT_CATALOG EVENT_OBJECT_SCHEMA
		EVENT_OBJECT_TABLE #ACTION_ORDER ACTION_CONDITION ACTION_STATEMENT ACTION_ORIENTATION ACTION_TIMING
		ACTION_REFERENCE_OLD_TABLE ACTION_REFERENCE_NEW_TABLE ACTION_REFERENCE_OLD_ROW ACTION_REFERENCE_NEW_ROW @CREATED
		SQL_MODE DEFINER` + creatorColumns
	eventsColumns = `EVENT_CATALOG EVENT_SCHEMA EVENT_NAME DEFINER TIME_ZONE EVENT_BODY EVENT_DEFINITION EVENT_TYPE @EXECUTE_AT
		INTERVAL_VALUE INTERVAL_FIELD SQL_MODE @STARTS @ENDS STATUS ON_COMPLETION @CREATED @LAST_ALTERED @LAST_EXECUTED
		EVENT_COMMENT #ORIGINATOR` + creatorColumns
	referencesColumns = `CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME UNIQUE_CONSTRAINT_CATALOG UNIQUE_CONSTRAINT_SCHEMA
		UNIQUE_CONSTRAINT_NAME MATCH_OPTION UPDATE_RULE DELETE_RULE TABLE_NAME REFERENCED_TABLE_NAME`
	checksColumns           = `CONSTRAINT_CATALOG CONSTRAINT_SCHEMA CONSTRAINT_NAME CHECK_CLAUSE`
	columnPrivilegesColumns = `GRANTEE TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME PRIVILEGE_TYPE IS_GRANTABLE`

	shownPluginColumns  = `Name Status Type Library License`
	shownTriggerColumns = `Trigger Event Table Statement Timing @Created sql_mode Definer` + shownCreatorColumns
	shownRoutineColumns = `Db Name Type Definer @Modified @Created Security_type Comment` + shownCreatorColumns
	shownEventColumns   = `Db Name Definer Time+zone Type @Execute+at Interval+value Interval+field @Starts @Ends Status #Originator` +
		shownCreatorColumns
)

func emptyTable(declared string) func(*Request) listing.Listing {
	return func(*Request) listing.Listing {
		var columns []listing.Column[struct{}]
		for name := range strings.FieldsSeq(declared) {
			kind := types.Varchar
			switch name[0] {
			case '#':
				kind, name = types.BigInt, name[1:]
			case '@':
				kind, name = types.DateTime, name[1:]
			}
			columns = append(columns, listing.Null[struct{}](strings.ReplaceAll(name, "+", " "), kind))
		}
		return listing.Of(columns)
	}
}

func showEmpty(declared string) opener {
	return func(r *Request) (_ listing.Listing, err error) {
		if r.Target.Database != "" {
			_, err = r.targetDatabase()
		}
		return emptyTable(declared)(r), err
	}
}
