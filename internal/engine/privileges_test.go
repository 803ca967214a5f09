package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

// deniedSamples has each kind of statement that needs a privilege, aimed at the table vault.gold or near it.
var deniedSamples = []string{
	"USE vault",
	"KILL 7",
	"KILL QUERY 7",
	"SET GLOBAL time_zone = '+01:00'",
	"SET @a = 1, @@global.time_zone = '+01:00'",
	`ADMIN SET FRONTEND CONFIG ("dynamic_partition_check_interval_seconds" = "5")`,
	"SHOW FRONTEND CONFIG",
	`ALTER SYSTEM DROP BACKEND "2"`,
	`CANCEL DECOMMISSION BACKEND "2"`,
	"SHOW REPLICA STATUS FROM vault.gold",
	"SHOW REPLICA CHECKSUMS FROM vault.gold",
	"SHOW TABLE STATUS FROM vault",
	"SHOW CREATE DATABASE vault",
	"DESC vault.gold ALL",
	"SHOW INDEX FROM vault.gold",
	"SHOW BUILD INDEX FROM vault",
	"SHOW ALTER TABLE ROLLUP FROM vault",
	"SHOW ALTER TABLE COLUMN FROM vault",
	"CANCEL ALTER TABLE COLUMN FROM vault.gold",
	"RECOVER DATABASE vault AS mine",
	"RECOVER TABLE vault.gold",
	"RECOVER PARTITION p FROM vault.gold",
	"RENAME TABLE vault.gold TO vault.lead",
	"ALTER TABLE vault.gold REPLACE WITH TABLE lead",
	"ALTER DATABASE vault RENAME safe",

	"SELECT * FROM vault.gold",
	"SELECT v FROM vault.gold WHERE k = 1",
	"SELECT count(*) FROM vault.golden",
	"SELECT 1 WHERE EXISTS (SELECT 1 FROM vault.gold)",
	"SELECT (SELECT max(v) FROM vault.gold)",
	"SELECT 1 UNION SELECT k FROM vault.gold",
	"WITH gold AS (SELECT * FROM vault.gold) SELECT * FROM gold",
	"SELECT /*+ SET_VAR(query_timeout = 9) */ k FROM vault.gold",
	"EXPLAIN SELECT k FROM vault.gold",
	"EXPLAIN ANALYZE SELECT k FROM vault.gold",
	"DESC vault.gold",
	"SHOW GRANTS FOR root",
	"ANALYZE TABLE vault.gold",

	"INSERT INTO vault.gold VALUES (2, 'x')",
	"UPDATE vault.gold SET v = 'x' WHERE k = 1",
	"DELETE FROM vault.gold WHERE k = 1",
	"MERGE INTO vault.gold g USING (SELECT 1 AS k) s ON g.k = s.k WHEN MATCHED THEN DELETE",
	"LOAD DATA LOCAL INFILE 'rows' INTO TABLE vault.gold",
	"TRUNCATE TABLE vault.gold",

	"CREATE DATABASE IF NOT EXISTS vault",
	"DROP DATABASE IF EXISTS vault",
	"CREATE TABLE IF NOT EXISTS vault.gold (k INT)",
	"CREATE TABLE vault.silver LIKE vault.gold",
	"CREATE TABLE vault.silver AS SELECT 1 AS k",
	"DROP TABLE IF EXISTS vault.gold",
	`ALTER TABLE vault.gold SET ("replication_num" = "1")`,
	"BUILD INDEX i ON vault.gold",
	"CANCEL ALTER TABLE ROLLUP FROM vault.gold",
	"CREATE MATERIALIZED VIEW bars AS SELECT count(*) AS n FROM vault.gold",
	"DROP MATERIALIZED VIEW IF EXISTS bars ON vault.gold",
	"ADMIN COMPACT TABLE vault.gold",
	"ADMIN ADVISE TABLE vault.gold",
	"ADMIN RECONCILE TABLE vault.gold AGAINST vault.gold",
	"EXPLAIN KEY vault.gold (1)",
	"ADMIN REPAIR TABLE vault.gold",
	"CREATE OR REPLACE VIEW vault.golden AS SELECT 1",
	"ALTER VIEW vault.golden AS SELECT 1",
	"DROP VIEW vault.golden",
	"CREATE MATERIALIZED VIEW vault.ingots BUILD DEFERRED AS SELECT 1 AS n",
	"REFRESH MATERIALIZED VIEW vault.ingots AUTO",
	"PAUSE MATERIALIZED VIEW JOB ON vault.ingots",
	"ALTER MATERIALIZED VIEW vault.ingots REPLACE WITH MATERIALIZED VIEW bars",
	"SHOW CREATE MATERIALIZED VIEW vault.ingots",
	"DROP MATERIALIZED VIEW IF EXISTS vault.ingots",
	`SELECT * FROM mv_infos("database" = "vault")`,

	`CREATE ROUTINE LOAD vault.j ON gold FROM KAFKA ("kafka_topic" = "t")`,
	`ALTER ROUTINE LOAD FOR vault.j PROPERTIES ("format" = "json")`,
	"STOP ROUTINE LOAD FOR vault.j",

	"DROP RESOURCE IF EXISTS r",
	"BACKUP SNAPSHOT vault.s TO r",
	"CANCEL RESTORE FROM vault",
	"DROP SNAPSHOT s ON r",
	"SHOW RESOURCES",
	"SHOW STORAGE POLICY",
	"SHOW REPOSITORIES",
	"SHOW SNAPSHOT ON r",
	"SHOW BACKUP FROM vault",
	"SHOW RESTORE FROM vault",
	`SELECT * FROM local("file_path" = "gold.csv", "format" = "csv")`,
	`DESC FUNCTION s3("uri" = "s3://vault/gold.csv", "format" = "csv")`,
	`SELECT 1 INTO OUTFILE "file://gold_"`,
	`CREATE CATALOG lake PROPERTIES ("type" = "hms")`,
	"DROP CATALOG IF EXISTS lake",
	"SHOW CREATE CATALOG lake",
	"REFRESH CATALOG lake",
	"SWITCH lake",
	"SELECT * FROM lake.vault.gold",

	"CREATE USER friend",
	"DROP USER IF EXISTS friend",
	"ALTER USER nobody COMMENT 'mine'",
	"SET PASSWORD FOR admin = PASSWORD('x')",
	"CREATE ROLE r",
	"DROP ROLE IF EXISTS r",
	"GRANT 'admin' TO nobody",
	"REVOKE 'admin' FROM admin",
	"GRANT SELECT_PRIV ON vault.gold TO nobody",
	"REVOKE SELECT_PRIV ON vault.gold FROM ROLE 'r'",
}

// freeSamples has each kind that needs none.
var freeSamples = []string{"BEGIN", "SYNC", "ROLLBACK", "SET @a = 1", "SELECT 1", "USE mysql", "SET PASSWORD = PASSWORD('x')"}

const fillVault = `CREATE DATABASE vault; CREATE TABLE vault.gold (k INT, v STRING) UNIQUE KEY(k);
	INSERT INTO vault.gold WITH LABEL gold_label VALUES (1, 'gold'); CREATE VIEW vault.golden AS SELECT * FROM vault.gold;
	CREATE USER goldsmith; GRANT SELECT_PRIV ON vault.gold TO goldsmith`

// inParserSource returns what a pattern's group matches in the source of the syntax tree and its parser.
func inParserSource(t *testing.T, pattern string) (found []string) {
	t.Helper()
	tree, _ := filepath.Glob("../sql/*.go")
	grammar, _ := filepath.Glob("../sql/parse/*.go")
	for _, path := range append(tree, grammar...) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
			found = append(found, string(match[1]))
		}
	}
	if len(found) < 10 {
		t.Fatalf("%s matches only %v", pattern, found)
	}
	return found
}

// withNobody returns root's session, which KILL knows as 7, and that of a user with no grants.
func withNobody(t *testing.T) (root, nobody *testDB) {
	t.Helper()
	root = openTestDB(t, storage.Tuning{}).startSession(7)
	root.mustRun("CREATE USER nobody")
	return root, root.as("nobody")
}

func (db *testDB) as(user string) *testDB {
	return &testDB{t: db.t, config: db.config, engine: db.engine, session: db.engine.NewSession(user, "127.0.0.1")}
}

func isDenial(err error) bool {
	code := sqlerr.CodeOf(err)
	return (code == sqlerr.TableDenied || code == sqlerr.PrivilegeDenied) && strings.Contains(err.Error(), "_PRIV")
}

func TestEveryKindOfStatementIsChecked(t *testing.T) {
	root, nobody := withNobody(t)
	refusals := map[string]string{}
	for _, text := range deniedSamples {
		_, err := nobody.run(text)
		refusals[text] = fmt.Sprint(err)
	}
	root.mustRun(fillVault)
	before := root.engine.node.Catalog()
	for _, text := range deniedSamples {
		if _, err := nobody.run(text); !isDenial(err) || err.Error() != refusals[text] {
			t.Errorf("%s: got %v, and before its objects existed %s", text, err, refusals[text])
		}
		if _, err := nobody.session.Prepare(text); !isDenial(err) {
			t.Errorf("preparing %s: got %v", text, err)
		}
	}
	if root.engine.node.Catalog() != before || root.mustRun("SELECT * FROM vault.gold") != "1|gold" {
		t.Error("a denied statement has changed something")
	}
	for _, text := range freeSamples {
		nobody.mustRun(text)
	}

	sampled := map[string]bool{}
	for _, text := range slices.Concat(deniedSamples, freeSamples) {
		statements, _ := parse.Statements(sql.Mode{}, text)
		for _, statement := range statements {
			sampled[fmt.Sprintf("%T", statement)] = true
		}
	}
	for _, kind := range inParserSource(t, `func \((?:\w+ )?\*?(\w+)\) statement\(\) +\{`) {
		if !sampled["*sql."+kind] {
			t.Errorf("sql.%s needs a rule in authorize, and a line in deniedSamples or freeSamples", kind)
		}
	}
}

func TestNoListingShowsWhatIsNotGranted(t *testing.T) {
	root, nobody := withNobody(t)
	root.mustRun(fillVault + "; USE vault")
	nobody.session.database = "vault"
	check := func(what string, sink *textSink, err error) {
		t.Helper()
		if err != nil && !isDenial(err) || strings.Contains(sink.table(nil), "gold") || strings.Contains(sink.table(nil), "vault") {
			t.Errorf("%s: got %v\n%s", what, err, sink.table(nil))
		}
	}
	for _, subject := range inParserSource(t, `(?m)(?:\{words:|ShowSubject =) "([A-Z ]+)"(?:\}|$| //|, [^s]|, sc)`) {
		for _, name := range []sql.TableName{{}, {Database: "vault"}, {Database: "vault", Name: "gold"}} {
			show, sink := &sql.Show{Subject: sql.ShowSubject(subject), Table: name, Full: true}, &textSink{}
			if err := root.session.authorize(show); err != nil {
				t.Fatalf("SHOW %s has no rule: %v", subject, err)
			}
			_, err := nobody.session.Execute(t.Context(), show, sink)
			check("SHOW "+subject, sink, err)
		}
	}
	for table := range strings.Lines(nobody.mustRun("SHOW TABLES FROM information_schema")) {
		sink, err := nobody.run("SELECT * FROM information_schema." + sql.QuoteName(strings.TrimSpace(table)))
		sink.rows = slices.DeleteFunc(sink.rows, func(row string) bool { return strings.Contains(row, "nobody") })
		check(table, sink, err)
	}
}

func TestRememberedStatementsFollowGrants(t *testing.T) {
	root, nobody := withNobody(t)
	root.mustRun(fillVault)
	for _, text := range []string{
		"SELECT v FROM vault.gold WHERE k = ?", "SELECT count(*) FROM vault.gold WHERE k > ?", "INSERT INTO vault.gold VALUES (?, 'x')",
		"UPDATE vault.gold SET v = 'y' WHERE k = ?", "DELETE FROM vault.gold WHERE k = ?",
	} {
		root.mustRun("GRANT ALL ON vault.* TO nobody")
		prepared, err := nobody.session.Prepare(text)
		if err != nil {
			t.Fatal(err)
		}
		for _, granted := range []bool{true, true, false} {
			if !granted {
				root.mustRun("REVOKE ALL ON vault.* FROM nobody")
			}
			_, asText := nobody.run(strings.Replace(text, "?", "1", 1))
			_, asPrepared := nobody.session.ExecutePrepared(t.Context(), prepared, []sql.Literal{{Kind: sql.IntegerLiteral, Text: "1"}}, &textSink{})
			if granted && (asText != nil || asPrepared != nil) || !granted && (!isDenial(asText) || !isDenial(asPrepared)) {
				t.Errorf("%s, granted %v: got %v and %v", text, granted, asText, asPrepared)
			}
		}
	}
}

func TestAJobLoadsAsItsOwner(t *testing.T) {
	j := newJobTest(t, 1, nil)
	j.answer("CREATE TABLE u (k INT); CREATE USER ann; CREATE USER bob; GRANT LOAD_PRIV ON test.t TO ann; GRANT LOAD_PRIV ON test.u TO bob")
	ann, bob := jobTest{j.as("ann"), j.kafka}, jobTest{j.as("bob"), j.kafka}
	ann.mustRun("USE test")
	bob.mustRun("USE test")
	ann.refuse(j.definition(""), "LOAD_PRIV on internal.test.*")
	ann.refuse(j.definition("ON t", `"property.ssl.ca.location" = "ca.pem"`), "ADMIN_PRIV")
	ann.create("ON t", fromBeginning)
	j.produce(0, "1\t1")
	j.awaitKeys("1")
	bob.refuse("STOP ROUTINE LOAD FOR j", "LOAD_PRIV")
	if got := bob.mustRun("PAUSE ALL ROUTINE LOAD; SHOW ALL ROUTINE LOAD"); got != "" || j.shown("State") != "RUNNING" {
		t.Errorf("another table's loader sees %q, and the job is %s", got, j.shown("State"))
	}

	j.answer("DROP USER ann; CREATE USER ann; GRANT LOAD_PRIV ON test.t TO ann")
	j.produce(0, "2\t2")
	j.awaitShown("ReasonOfStateChanged", "owner 'ann'@'%' may not load")
	j.awaitKeys("1")
	j.answer("GRANT LOAD_PRIV ON test.t TO bob")
	bob.mustRun("RESUME ROUTINE LOAD FOR j")
	j.awaitKeys("1 2")
	j.answer("REVOKE LOAD_PRIV ON test.t FROM bob")
	j.produce(0, "3\t3")
	j.awaitShown("ReasonOfStateChanged", "'bob'@'%' needs LOAD_PRIV")
	j.awaitKeys("1 2")
}

func TestAViewDoesNotOutlastItsDefinersRights(t *testing.T) {
	root, nobody := withNobody(t)
	root.mustRun(fillVault + `; CREATE DATABASE own; GRANT ALL ON own.* TO nobody; GRANT SELECT_PRIV ON vault.gold TO nobody;
		GRANT SELECT_PRIV ON own.* TO goldsmith`)
	nobody.mustRun("CREATE VIEW own.near AS SELECT v FROM vault.gold; CREATE VIEW own.far AS SELECT v FROM own.near")
	nobody.expect("SELECT * FROM own.far", "gold")
	root.mustRun("REVOKE SELECT_PRIV ON vault.gold FROM nobody; REVOKE SELECT_PRIV ON vault.gold FROM goldsmith")
	for _, view := range []string{"own.near", "own.far"} {
		if _, err := nobody.run("SELECT * FROM " + view); !isDenial(err) {
			t.Errorf("%s gave %v", view, err)
		}
	}
	root.as("goldsmith").expect("SELECT * FROM own.far", "gold")
}
