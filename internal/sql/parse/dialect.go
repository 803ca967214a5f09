package parse

import (
	"strings"

	"tidemark/internal/sql"
)

var (
	mysqlEngines = wordSet("INNODB MYISAM ARIA")
	// mysqlOptionWords begin table options that only MySQL has.
	mysqlOptionWords = wordSet("CHARSET CHARACTER COLLATE AUTO_INCREMENT ROW_FORMAT")
)

// tableDialect looks through a table's definition from its column list on, since what the names of
// types mean shows only later: in its engine, its options or a PRIMARY KEY among its columns.
func (p *parser) tableDialect() sql.Dialect {
	dialect, depth := sql.Doris, 0
	for t := p.token; t.kind != endToken && !t.is(";"); t = p.scan(t.end) {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth == 1 && t.is("PRIMARY") && p.scan(t.end).is("KEY"):
			dialect = sql.MySQL
		case depth > 0:
		case t.is("ENGINE"):
			engine := p.scan(t.end)
			if engine.is("=") {
				engine = p.scan(engine.end)
			}
			if mysqlEngines[strings.ToUpper(engine.text)] {
				return sql.MySQL
			}
			if clickHouseEngines[strings.ToUpper(engine.text)] != sql.NoKeyClause {
				return sql.ClickHouse
			}
			if !strings.EqualFold(engine.text, "OLAP") {
				p.unsupportedAt(engine.start, "the engine "+engine.text)
			}
		default:
			if option, _ := lookup(mysqlOptionWords, t); option {
				dialect = sql.MySQL
			}
		}
	}
	return dialect
}
