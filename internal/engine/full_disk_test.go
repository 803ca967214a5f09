package engine

import (
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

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

// The log overwrites space that it has, and so may go on long after segments have found no room.
func TestWritersLearnOfRoomForFlushesAsItIsNow(t *testing.T) {
	tuning := storage.TinyTuning()
	tuning.RetryDelay, tuning.QuietPeriod, tuning.CheckpointBytes, tuning.ResidentBytes = 50*time.Millisecond, time.Hour, 1<<20, 8<<10
	var full atomic.Bool
	db := &testDB{t: t, config: testConfig(tuning, 0)}
	db.config.FS = errorfs.Wrap(db.config.FS, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".seg") {
			return syscall.ENOSPC
		}
		return nil
	}))
	db.open()
	t.Cleanup(db.close)
	db.mustRun(`CREATE TABLE large (id INT) DISTRIBUTED BY HASH (id) BUCKETS 1; CREATE TABLE small LIKE large;
		INSERT INTO small VALUES (1); SELECT * FROM small`)

	full.Store(true)
	acknowledged := 0
	for ; ; acknowledged++ {
		_, err := db.run(fmt.Sprintf("INSERT INTO large VALUES (%d)", acknowledged))
		if sqlerr.CodeOf(err) == sqlerr.DiskFull {
			break
		} else if err != nil || acknowledged > 10000 {
			t.Fatalf("write %d gave %v", acknowledged, err)
		}
	}
	db.expectFailure("INSERT INTO small VALUES (2)", disk.ErrFull.Error())
	full.Store(false)
	db.mustRun("INSERT INTO large VALUES (-1); INSERT INTO small VALUES (2)")
	db.expectWords("SELECT count(*) FROM large", fmt.Sprint(acknowledged+1))
}
