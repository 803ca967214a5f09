package indexes

import (
	"fmt"
	"strings"

	"tidemark/bench/internal/engine"
)

// Values are drawn from the row's number n by arithmetic that both engines and this package do alike.
const prime = 1_000_000_007

func draw(n, salt int) int { return (n*salt%prime + 1) * (n*7919%prime + salt) % prime }

func drawSQL(salt int) string {
	return fmt.Sprintf("((n * %d %% %d + 1) * (n * 7919 %% %[2]d + %[1]d) %% %[2]d)", salt, prime)
}

const (
	traceSalt, accountSalt, userSalt, pathSalt = 15485863, 32452843, 49979687, 67867967
	accounts, users                            = 2_000_000, 200_000
)

func values() string {
	pick := func(salt int, choices string) string {
		list := strings.Fields(choices)
		text := fmt.Sprintf("CASE %s %% %d", drawSQL(salt), len(list))
		for i, choice := range list[1:] {
			text += fmt.Sprintf(" WHEN %d THEN '%s'", i, choice)
		}
		return text + " ELSE '" + list[0] + "' END"
	}
	return strings.Join([]string{
		"n",
		fmt.Sprintf("concat('t', %s, '-', %s)", drawSQL(traceSalt), drawSQL(traceSalt+2)),
		fmt.Sprintf("%s %% %d", drawSQL(accountSalt), accounts),
		fmt.Sprintf("concat(%s, ' request from user', %s %% %d, ' ', %s, ' after ', %s %% 900, ' ms')",
			pick(86028121, "login search checkout upload export refund"), drawSQL(userSalt), users,
			pick(104395301, "succeeded failed retried queued cancelled"), drawSQL(122949823)),
		fmt.Sprintf("concat('/', %s, '/item/', right(hex(%s + 4294967296), 8), '/view')", pick(141650939, "shop blog help admin"), drawSQL(pathSalt)),
	}, ", ")
}

type dialect struct {
	// create takes a table and its further entries, settle a table, and build an index and its table.
	create, settle, build string
	numbers               string
}

func (d *dialect) insert(table string, rows int) string {
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM (%s) r", table, values(), fmt.Sprintf(d.numbers, rows))
}

var dialects = map[engine.Kind]*dialect{
	engine.Tidemark: {
		create: "CREATE TABLE %s (id BIGINT NOT NULL, trace STRING NOT NULL, account BIGINT NOT NULL, message STRING NOT NULL, " +
			"path STRING NOT NULL%s) DUPLICATE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 2",
		settle:  "ADMIN COMPACT TABLE %s",
		build:   "BUILD INDEX %s ON %s",
		numbers: `SELECT number AS n FROM numbers("number" = "%d")`,
	},
	engine.ClickHouse: {
		create:  "CREATE TABLE %s (id Int64, trace String, account Int64, message String, path String%s) ENGINE = MergeTree ORDER BY id",
		settle:  "OPTIMIZE TABLE %s FINAL",
		build:   "ALTER TABLE %[2]s MATERIALIZE INDEX %[1]s SETTINGS mutations_sync = 1",
		numbers: "SELECT toInt64(number) AS n FROM numbers(%d)",
	},
}

type byEngine map[engine.Kind]string

func both(text string) byEngine { return byEngine{engine.Tidemark: text, engine.ClickHouse: text} }

// ClickHouse's inverted index takes only text, so a Bloom filter stands for it on the account.
var indexes = []struct {
	name        string
	definitions byEngine
}{
	{"bloom", both("trace TYPE bloom_filter(0.005) GRANULARITY 1")},
	{"inverted", byEngine{engine.Tidemark: "(account) USING INVERTED", engine.ClickHouse: "account TYPE bloom_filter(0.005) GRANULARITY 1"}},
	{"words", byEngine{
		engine.Tidemark:   `(message) USING INVERTED PROPERTIES ("parser" = "english")`,
		engine.ClickHouse: "message TYPE text(tokenizer = splitByNonAlpha)",
	}},
	{"ngram", both("path TYPE ngrambf_v1(5, 65536, 2, 0) GRANULARITY 1")},
}

// search is a condition on something that the row with a given number has, and few others.
type search struct {
	name       string
	conditions byEngine
	needle     func(n int) string
}

var searches = []search{
	{"value (bloom)", both("trace = '%s'"), func(n int) string { return fmt.Sprintf("t%d-%d", draw(n, traceSalt), draw(n, traceSalt+2)) }},
	{"value (inverted)", both("account = %s"), func(n int) string { return fmt.Sprint(draw(n, accountSalt) % accounts) }},
	{"word", byEngine{engine.Tidemark: "message MATCH_ANY '%s'", engine.ClickHouse: "hasToken(message, '%s')"}, user},
	{"rare and common word", byEngine{
		engine.Tidemark: "message MATCH_ALL 'request %s'", engine.ClickHouse: "hasAllTokens(message, 'request %s')",
	}, user},
	{"substring", both("path LIKE '%%%s%%'"), func(n int) string { return fmt.Sprintf("%08X", draw(n, pathSalt)) }},
}

func user(n int) string { return fmt.Sprint("user", draw(n, userSalt)%users) }
