package engine

import (
	"fmt"
	"testing"

	"tidemark/internal/sqlerr"
	"tidemark/internal/storage"
	"tidemark/internal/txn/disk"
	"tidemark/internal/txn/disk/disktest"
)

func TestAFullDiskRefusesWritesServesReadsAndRecovers(t *testing.T) {
	device := disktest.New(1, func(event string) { t.Log(event) })
	db := &testDB{t: t, config: testConfig(storage.Tuning{}, 0)}
	db.config.FS, db.config.Halt = device, func(cause error) { t.Errorf("halted: %v", cause) }
	db.open()
	t.Cleanup(db.close)
	db.mustRun(`CREATE TABLE t (id INT, body STRING) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1;
		CREATE TABLE emptied LIKE t; CREATE TABLE dropped LIKE t; INSERT INTO emptied VALUES (1, 'a'); INSERT INTO dropped VALUES (1, 'a')`)

	device.Strike(disktest.Full)
	acknowledged := 0
	for ; ; acknowledged++ {
		_, err := db.run(fmt.Sprintf("INSERT INTO t VALUES (%d, repeat('x', 2000))", acknowledged))
		if sqlerr.CodeOf(err) == sqlerr.DiskFull {
			break
		} else if err != nil || acknowledged > 100 {
			t.Fatalf("write %d gave %v", acknowledged, err)
		}
	}
	expectFull := func() {
		t.Helper()
		for _, write := range []string{
			"INSERT INTO t VALUES (-1, 'a')", "INSERT INTO t WITH LABEL again VALUES (-1, 'a')", "UPDATE t SET body = 'a' WHERE id >= 0",
			`INSERT INTO t SELECT number, md5(number) FROM numbers("number" = "20000")`,
		} {
			db.expectFailure(write, disk.ErrFull.Error())
		}
		db.expectWords("SELECT count(*), min(length(body)) FROM t", fmt.Sprint(acknowledged, "|2000"))
		if !db.engine.node.Activity().DiskFull {
			t.Error("the node does not report the disk as full")
		}
	}
	expectFull()
	db.restart()
	expectFull()
	db.mustRun("TRUNCATE TABLE emptied; DROP TABLE dropped FORCE")

	device.Free()
	db.mustRun("INSERT INTO t WITH LABEL again VALUES (-1, 'a'); ADMIN COMPACT TABLE t")
	db.restart()
	db.expectWords("SELECT count(*) FROM t", fmt.Sprint(acknowledged+1))
	db.expectWords("SELECT count(*) FROM emptied", "0")
}
