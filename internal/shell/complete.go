package shell

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"tidemark/internal/client"
	"tidemark/internal/display"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

// completionTimeout bounds how long a Tab can hold up the keyboard.
const completionTimeout = 2 * time.Second

var keywords = append(strings.Fields(`
	ADD AGGREGATE ALTER ANALYZE ARRAY BEGIN BIGINT BITMAP BOOLEAN BUCKETS CAST CHAR COLUMN COLUMNS COMMENT COMMIT
	DATABASE DATABASES DATE DATETIME DECIMAL DELETE DESCRIBE DISTRIBUTED DOUBLE DROP DUPLICATE END EXPLAIN FLOAT FULL
	GLOBAL GRANT GRANTS HASH IDENTIFIED IF INDEX INT INTERVAL JSON KEY KILL LARGEINT LOAD MAP MERGE OFFSET OVERWRITE
	PARTITIONS PROCESSLIST PROPERTIES QUALIFY RANGE REPLACE REVOKE ROLE ROLLBACK ROUTINE SHOW SMALLINT STRING STRUCT
	TABLES TINYINT TRUNCATE UNIQUE UPDATE USE USER VARCHAR VARIABLES VARIANT VIEW WARNINGS WINDOW`), parse.ReservedWords()...)

// An unfinished statement cannot be parsed, so these only look at the words next to each other.
const (
	namePattern = "([\\pL\\pN_$]+|`[^`]+`)"
	tableLead   = `\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+`
)

var (
	lastWord       = regexp.MustCompile(`(?:` + namePattern + `\.)?([\pL\pN_$]*)$`)
	lastQuoted     = regexp.MustCompile(`(?:` + namePattern + "\\.)?(`[^`]*)$")
	beforeTable    = regexp.MustCompile(`(?i)(` + tableLead + `|^(DESC|DESCRIBE|TRUNCATE)\s+)$`)
	beforeDatabase = regexp.MustCompile(`(?i)\b(USE|DATABASE|TABLES\s+FROM)\s+$`)
	tableMention   = regexp.MustCompile(`(?i)(?:` + tableLead + `|,\s*)(?:` + namePattern + `\.)?` + namePattern)
	aliasAfter     = regexp.MustCompile(`(?i)^\s+(?:AS\s+)?` + namePattern)
)

// complete returns the choices for the word that ends before, and what precedes that word on its line.
// The statement's earlier lines and the rest of this one say which tables it reads.
func (s *shell) complete(ctx context.Context, earlier, before, after string) (head string, choices []string) {
	var splitter parse.Splitter
	splitter.Add([]byte(earlier + before))
	for more := true; more; {
		_, more = splitter.Next(s.mode())
	}
	pattern := lastWord
	switch inside := splitter.Inside(); {
	case inside == '`':
		pattern = lastQuoted
	case inside != 0: // a tab that is pasted into a string stays one
		return before, []string{"\t"}
	case strings.TrimSpace(before) == "":
		return before, []string{"  "}
	}
	match := pattern.FindStringSubmatch(before)
	if match == nil {
		return before, nil
	}
	statement := string(splitter.Pending())
	lead, qualifier, word := strings.TrimSuffix(statement, match[0]), unquote(match[1]), match[2]

	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	names := nameSource{ctx: ctx, shell: s}
	defer names.close()
	var found []string
	switch {
	case qualifier == "" && beforeDatabase.MatchString(lead):
		found = names.databases()
	case qualifier != "" && beforeTable.MatchString(lead):
		found = names.tables(qualifier)
	case beforeTable.MatchString(lead):
		found = append(names.tables(s.Database), names.databases()...)
	case qualifier != "":
		found = append(names.columns(s.tablesIn(statement+after, qualifier)), names.tables(qualifier)...)
	default:
		if lead != "" {
			found = append(names.columns(s.tablesIn(statement+after, "")), names.tables(s.Database)...)
		}
		choices = matchingKeywords(word)
	}
	choices = append(choices, matchingNames(found, word)...)
	slices.Sort(choices)
	return strings.TrimSuffix(before, word), withCommonStart(slices.Compact(choices), word)
}

func unquote(name string) string { return strings.Trim(name, "`") }

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// matchingKeywords follows the case of what is typed.
func matchingKeywords(word string) (choices []string) {
	for _, keyword := range keywords {
		if word == "" || !hasPrefixFold(keyword, word) {
			continue
		}
		if word == strings.ToLower(word) {
			keyword = strings.ToLower(keyword)
		}
		choices = append(choices, keyword)
	}
	return choices
}

func matchingNames(names []string, word string) (choices []string) {
	for _, name := range names {
		if !hasPrefixFold(name, unquote(word)) || strings.ContainsFunc(name, display.IsControl) {
			continue
		}
		if strings.HasPrefix(word, "`") || !parse.IsPlainName(name) {
			name = sql.QuoteName(name)
		}
		choices = append(choices, name)
	}
	return choices
}

// withCommonStart drops the sorted choices that differ from the word in case or in quotes, unless all
// start alike. The editor puts their common start in the word's place, and that must not be shorter.
func withCommonStart(choices []string, word string) []string {
	if len(choices) < 2 || strings.HasPrefix(choices[len(choices)-1], choices[0][:len(word)]) {
		return choices
	}
	return slices.DeleteFunc(choices, func(choice string) bool { return !strings.HasPrefix(choice, word) })
}

// tablesIn returns the tables that a statement may read, or only the one that it calls by a name.
func (s *shell) tablesIn(statement, calledAs string) (tables []client.Table) {
	for _, at := range tableMention.FindAllStringSubmatchIndex(statement, -1) {
		table := client.Table{Database: s.Database, Name: unquote(statement[at[4]:at[5]])}
		if at[2] >= 0 {
			table.Database = unquote(statement[at[2]:at[3]])
		}
		alias := aliasAfter.FindStringSubmatch(statement[at[1]:])
		named := calledAs == table.Name || alias != nil && strings.EqualFold(unquote(alias[1]), calledAs)
		if named || calledAs == "" && (len(tables) > 0 || statement[at[0]] != ',') {
			tables = append(tables, table)
		}
	}
	if len(tables) == 0 {
		return []client.Table{{Database: s.Database, Name: calledAs}}
	}
	return tables
}

// nameSource asks the server at each Tab, so that names are current. It has a connection of its own,
// which leaves the session's warnings and transaction alone. After a failure it finds nothing.
type nameSource struct {
	ctx     context.Context
	shell   *shell
	session *client.Session
}

func (n *nameSource) close() {
	if n.session != nil {
		n.session.Close()
	}
}

func (n *nameSource) list(query string) (names []string) {
	if n.session == nil {
		if n.session, _ = client.Connect(n.ctx, n.shell.Address, n.shell.Login, ""); n.session == nil {
			return nil
		}
	}
	rows, _ := n.session.Strings(n.ctx, query)
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names
}

func (n *nameSource) databases() []string { return n.list("SHOW DATABASES") }

func (n *nameSource) tables(database string) []string {
	if database == "" {
		return nil
	}
	return n.list("SHOW TABLES FROM " + sql.QuoteName(database))
}

// columns takes a table without a name for all those of its database.
func (n *nameSource) columns(tables []client.Table) (names []string) {
	for _, table := range tables {
		switch {
		case table.Database == "":
		case table.Name == "":
			query := "SELECT DISTINCT column_name FROM information_schema.columns WHERE table_schema = unhex('%x')"
			names = append(names, n.list(fmt.Sprintf(query, table.Database))...)
		default:
			names = append(names, n.list("SHOW COLUMNS FROM "+sql.QuoteName(table.Database)+"."+sql.QuoteName(table.Name))...)
		}
	}
	return names
}
