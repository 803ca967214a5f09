package parse

import (
	"math"
	"unicode/utf8"

	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const secondKey = "a UNIQUE constraint, since only the primary key can be enforced,"

var unsupportedMySQLConstraints = map[string]string{
	"UNIQUE": secondKey, "FOREIGN": "FOREIGN KEY, which would not be enforced,", "REFERENCES": "REFERENCES, which would not be enforced,",
	"CHECK": "CHECK, which would not be enforced,", "FULLTEXT": "a FULLTEXT index", "SPATIAL": "a SPATIAL index",
}

// mysqlElement parses one entry of the column list of a MySQL table.
func (p *parser) mysqlElement(create *sql.CreateTable) {
	constraint := p.accept("CONSTRAINT")
	if _, kind := lookup(unsupportedMySQLConstraints, p.token); constraint && !kind && !p.token.is("PRIMARY") {
		p.name("a constraint name")
	}
	p.refuse(unsupportedMySQLConstraints)
	switch start := p.token.start; {
	case constraint || p.token.is("PRIMARY"):
		p.expect("PRIMARY", "KEY")
		p.setPrimaryKey(create, start, p.indexColumns(false))
	case p.accept("KEY"), p.accept("INDEX"):
		create.Indexed = append(create.Indexed, p.indexColumns(true)...)
	default:
		create.Columns = append(create.Columns, p.mysqlColumn(create))
	}
}

func (p *parser) mysqlColumn(create *sql.CreateTable) sql.ColumnDefinition {
	column := sql.ColumnDefinition{Name: p.name("a column name")}
	column.Type, column.Domain = p.mysqlType()
	p.columnOptions(&column, func() bool { return p.mysqlColumnOption(create, &column) })
	return column
}

func (p *parser) setPrimaryKey(create *sql.CreateTable, offset int, columns []string) {
	if create.Keys != nil {
		p.syntaxErrorAt(offset, "found a second PRIMARY KEY, expected only one")
	}
	create.Model, create.Keys = sql.UniqueKey, columns
}

// indexColumns parses what follows KEY. A secondary index may cover the first characters of a column.
func (p *parser) indexColumns(secondary bool) []string {
	if p.atName() {
		p.advance()
	}
	p.indexOptions()
	columns := parenthesizedList(p, func() string {
		if p.token.is("(") {
			p.unsupported("an index on an expression")
		}
		name := p.name("a column name")
		if p.token.is("(") && !secondary {
			p.unsupported("a PRIMARY KEY on a prefix of column '" + name + "'")
		}
		if p.accept("(") {
			p.count("a length")
			p.expect(")")
		}
		if !p.accept("ASC") {
			p.accept("DESC")
		}
		return name
	})
	p.indexOptions()
	return columns
}

func (p *parser) indexOptions() {
	for {
		switch {
		case p.accept("USING"):
			p.name("BTREE or HASH")
		case p.accept("COMMENT"):
			p.stringText("a quoted comment")
		case p.accept("KEY_BLOCK_SIZE"):
			p.optionValue()
		case !p.accept("VISIBLE") && !p.accept("INVISIBLE"):
			return
		}
	}
}

// mysqlColumnOption parses an option that only MySQL has, if one is next.
func (p *parser) mysqlColumnOption(create *sql.CreateTable, column *sql.ColumnDefinition) bool {
	p.refuse(unsupportedMySQLConstraints)
	switch start := p.token.start; {
	case p.accept("PRIMARY", "KEY"), p.accept("KEY"):
		p.setPrimaryKey(create, start, []string{column.Name})
	case p.token.is("INVISIBLE"):
		p.unsupported("an INVISIBLE column")
	default:
		return p.characterOption()
	}
	return true
}

// characterOption passes a character set or a collation. All text is UTF-8, and compares as bytes.
func (p *parser) characterOption() bool {
	found := p.accept("CHARSET") || p.accept("CHARACTER", "SET") || p.accept("COLLATE")
	if found {
		p.optionValue()
	}
	return found
}

func (p *parser) optionValue() {
	p.accept("=")
	if p.token.kind == endToken || p.token.kind == symbolToken {
		p.expected("the value of the option")
	}
	p.advance()
}

var (
	// inertMySQLOptions tune how MySQL stores a table, and change no result.
	inertMySQLOptions = wordSet(`ENGINE ROW_FORMAT KEY_BLOCK_SIZE AVG_ROW_LENGTH MIN_ROWS MAX_ROWS PACK_KEYS CHECKSUM
		PAGE_CHECKSUM DELAY_KEY_WRITE TRANSACTIONAL COMPRESSION STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES`)
	unsupportedMySQLOptions = map[string]string{
		"ENCRYPTION": "ENCRYPTION", "ENCRYPTED": "ENCRYPTED", "TABLESPACE": "TABLESPACE", "DATA": "DATA DIRECTORY",
		"WITH": "WITH SYSTEM VERSIONING",
	}
)

func (p *parser) mysqlTableOptions(create *sql.CreateTable) {
	for first := true; ; first = false {
		separated := !first && p.accept(",")
		switch {
		case p.accept("DEFAULT"):
			if !p.characterOption() {
				p.expected("CHARSET or COLLATE")
			}
		case p.characterOption():
		case p.accept("COMMENT"):
			p.accept("=")
			create.Comment = p.stringText("a quoted comment")
		case p.accept("AUTO_INCREMENT"):
			p.accept("=")
			create.FirstAutoValue = int64(p.countBetween(0, math.MaxInt, "a first value"))
		case p.at(inertMySQLOptions):
			p.advance()
			p.optionValue()
		case separated:
			p.expected("a table option")
		default:
			p.refuse(unsupportedMySQLOptions)
			return
		}
	}
}

const (
	binaryTypes = "a binary string type, since all strings are sent as text,"
	textChoice  = " (use VARCHAR)"
)

var (
	mysqlIntegerBits = map[string]int{"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "INTEGER": 32, "BIGINT": 64}
	mysqlKinds       = map[string]types.Kind{
		"DECIMAL": types.Decimal, "DEC": types.Decimal, "FIXED": types.Decimal, "NUMERIC": types.Decimal,
		"FLOAT": types.Float, "DOUBLE": types.Double, "REAL": types.Double, "TIMESTAMP": types.DateTime,
		"CHAR": types.Char, "CHARACTER": types.Char, "NCHAR": types.Char, "VARCHAR": types.Varchar, "NVARCHAR": types.Varchar,
		"TEXT": types.String, "TINYTEXT": types.String, "MEDIUMTEXT": types.String, "LONGTEXT": types.String,
	}
	unsupportedMySQLTypes = map[string]string{
		"ENUM": "the type ENUM" + textChoice, "SET": "the type SET" + textChoice, "YEAR": "the type YEAR (use SMALLINT)",
		"BIT": "the type BIT (use BOOLEAN or an integer)", "SERIAL": "SERIAL, which implies " + secondKey,
		"BINARY": binaryTypes, "VARBINARY": binaryTypes, "TINYBLOB": binaryTypes, "BLOB": binaryTypes,
		"MEDIUMBLOB": binaryTypes, "LONGBLOB": binaryTypes,
		"GEOMETRY": "a spatial type", "POINT": "a spatial type", "LINESTRING": "a spatial type", "POLYGON": "a spatial type",
	}
)

// mysqlType parses a type as MySQL means it, or else one of Tidemark's own.
func (p *parser) mysqlType() (types.Type, types.Domain) {
	p.refuse(unsupportedMySQLTypes)
	if bits, found := lookup(mysqlIntegerBits, p.token); found {
		p.advance()
		p.optionalParameters(types.Of(types.Int))
		return types.IntegerOf(bits, p.unsigned())
	}
	kind, found := lookup(mysqlKinds, p.token)
	if !found {
		return p.typeName(), types.Domain{}
	}
	p.advance()
	switch {
	case kind == types.Decimal:
		return p.optionalParameters(types.DecimalOf(10, 0)), types.Domain{Unsigned: p.unsigned()}
	case kind.IsFloat():
		return p.mysqlFloat(kind), types.Domain{}
	case kind == types.String && p.accept("("): // the length only chooses among MySQL's TEXT types
		p.count("a length")
		p.expect(")")
	case kind == types.Char && p.accept("VARYING"):
		kind = types.Varchar
	}
	t := p.optionalParameters(types.Of(kind))
	if kind != types.Char && kind != types.Varchar {
		return t, types.Domain{}
	}
	// MySQL's lengths count characters, and those of types bytes.
	characters := t.Length
	t.Length = min(characters*utf8.UTFMax, types.MaxVarcharLength)
	return t, types.Domain{Characters: characters}
}

func (p *parser) unsigned() bool {
	unsigned := !p.accept("SIGNED") && p.accept("UNSIGNED")
	if p.token.is("ZEROFILL") {
		p.unsupported("ZEROFILL, which would change how values print,")
	}
	return unsigned
}

func (p *parser) mysqlFloat(kind types.Kind) types.Type {
	const floatBits, doubleBits = 24, 53
	p.accept("PRECISION")
	if p.accept("(") {
		if p.peek().is(",") {
			p.unsupported("a FLOAT or DOUBLE that rounds to a scale (use DECIMAL)")
		}
		if p.countBetween(0, doubleBits, "a precision") > floatBits {
			kind = types.Double
		}
		p.expect(")")
	}
	if p.token.is("UNSIGNED") || p.token.is("ZEROFILL") {
		p.unsupported("an UNSIGNED FLOAT or DOUBLE")
	}
	p.accept("SIGNED")
	return types.Of(kind)
}
