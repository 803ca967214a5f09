package engine

import (
	"fmt"
	"sync"
	"testing"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
)

func (db *testDB) expect(text, want string) {
	db.t.Helper()
	if fault := db.play(record{command: "query", sql: text, rows: want}); fault != "" {
		db.t.Errorf("%s\n%s", text, fault)
	}
}

// together runs work in several sessions at once.
func (db *testDB) together(clients int, work func(client *testDB, number int)) {
	var running sync.WaitGroup
	for number := range clients {
		client := &testDB{t: db.t, engine: db.engine, sessions: map[string]*Session{}}
		client.connect("default")
		running.Go(func() {
			defer client.session.Detach()
			work(client, number)
		})
	}
	running.Wait()
}

func TestConcurrentIncrementsAddUp(t *testing.T) {
	increments := []string{
		"UPDATE a SET n = n + 1; UPDATE b SET n = n + 1",
		"BEGIN; UPDATE a SET n = n + 1 WHERE k > 0; UPDATE b SET n = n + 1; COMMIT",
		"BEGIN; UPDATE b SET n = n + 1 WHERE k = 1; UPDATE b SET note = 1; UPDATE b SET n = n + 1 WHERE k = 2; UPDATE a SET n = n + 1; COMMIT",
		"BEGIN; UPDATE a SET n = n + step.size FROM step; MERGE INTO b USING step ON k > 0 WHEN MATCHED THEN UPDATE SET n = n + size; COMMIT",
		"BEGIN; UPDATE a SET n = -1; ROLLBACK; MERGE INTO a USING step ON k > 0 WHEN MATCHED THEN UPDATE SET n = n + size; UPDATE b SET n = n + 1",
	}
	for name, tuning := range map[string]storage.Tuning{"default": {}, "tiny": storage.TinyTuning()} {
		t.Run(name, func(t *testing.T) {
			db := openTestDB(t, tuning)
			db.expect(`CREATE TABLE a (k INT PRIMARY KEY, n INT); CREATE TABLE step (size INT);
				CREATE TABLE b (k INT, n INT, note INT) UNIQUE KEY(k) PROPERTIES ("enable_unique_key_merge_on_write" = "false");
				INSERT INTO a VALUES (1, 0), (2, 0); INSERT INTO b VALUES (1, 0, 0), (2, 0, 0); INSERT INTO step VALUES (1)`, "")
			db.together(32, func(client *testDB, number int) {
				for round := range 5 {
					client.expect(increments[(number+round)%len(increments)], "")
					if round == 0 {
						client.expect("BEGIN; DELETE FROM step WHERE size > 0; UPDATE b SET n = 0; ROLLBACK", "")
					}
				}
			})
			db.expect("SELECT n FROM a UNION ALL SELECT n FROM b", "160\n160\n160\n160")
		})
	}
}

func TestGuardedTransfersKeepTheirTotal(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.expect("CREATE TABLE purse (id INT PRIMARY KEY, coins INT); INSERT INTO purse VALUES (0, 3), (1, 3), (2, 3)", "")
	db.together(8, func(client *testDB, number int) {
		for round := range 20 {
			from, to := (number+round)%3, (number+round+1+number%2)%3
			taken, err := client.run(fmt.Sprintf("BEGIN; UPDATE purse SET coins = coins - 2 WHERE id = %d AND coins >= 2", from))
			if err == nil {
				_, err = client.run(fmt.Sprintf("UPDATE purse SET coins = coins + %d WHERE id = %d; COMMIT", 2*taken.result.AffectedRows, to))
			}
			if err != nil && sqlerr.CodeOf(err) != sqlerr.Conflict || client.session.InTransaction() {
				t.Errorf("the transfer ended with %v", err)
			}
			client.expect("SELECT sum(coins), min(coins) >= 0 FROM purse", "9|1")
		}
	})
}

func TestRacingDeletesTakeWholeInserts(t *testing.T) {
	db := openTestDB(t, storage.TinyTuning())
	db.expect("CREATE TABLE log (k INT, batch INT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 3", "")
	db.together(4, func(client *testDB, number int) {
		for round := range 20 {
			client.expect(fmt.Sprintf(`INSERT INTO log SELECT number + %d, %d FROM numbers("number" = "12")`, round, 100*number+round), "")
			client.expect([]string{"DELETE FROM log WHERE k >= 0", "DELETE FROM log WHERE batch % 2 = 0", "TRUNCATE log", "ADMIN COMPACT TABLE log"}[number], "")
			client.expect("SELECT batch FROM log GROUP BY batch HAVING count(*) != 12", "")
		}
	})
}

func TestCommitRereadsOnlyItsOwnTable(t *testing.T) {
	db := openTestDB(t, storage.Tuning{})
	db.expect(`CREATE TABLE total (k INT PRIMARY KEY, n INT); CREATE TABLE inbox (k INT, n INT);
		INSERT INTO total VALUES (1, 0); INSERT INTO inbox VALUES (1, 1);
		BEGIN; UPDATE total SET n = n + (SELECT sum(n) FROM inbox); DELETE FROM inbox WHERE k = 1`, "")
	db.connect("other")
	db.expect("INSERT INTO inbox VALUES (1, 10); UPDATE total SET n = n + 100", "")
	db.connect("default")
	db.expect("COMMIT; SELECT total.n, inbox.n FROM total, inbox", "101|10")
}
