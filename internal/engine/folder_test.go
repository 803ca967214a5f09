package engine

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark/internal/storage"
)

var (
	writeFolder = flag.String("write-folder", "", "the script in testdata/folders whose archive TestKeptFoldersOpen writes first, such as 1")
	folderFlips = flag.Int("folder-flips", 4, "how many bits of each file TestDamageGivesAnErrorOrARepair flips, in turn")
)

// keptFolder is a data folder in an archive, with the records that wrote it and those that it must pass.
type keptFolder struct {
	archive          string
	writing, reading []record
}

func keptFolderOf(t *testing.T, script string) keptFolder {
	records := readScript(t, script)
	last := len(records) - 1
	for records[last].command != "restart" {
		last--
	}
	return keptFolder{archive: strings.TrimSuffix(script, ".test") + ".zip", writing: records[:last], reading: records[last+1:]}
}

func (db *testDB) must(err error) {
	if db.t.Helper(); err != nil {
		db.t.Fatal(err)
	}
}

func (db *testDB) playAll(records ...record) {
	db.t.Helper()
	for _, r := range records {
		if fault := db.play(r); fault != "" {
			db.t.Errorf("line %d: %s\n%s", r.line, r.sql, fault)
		}
	}
}

func (k keptFolder) write(t *testing.T) {
	db := &testDB{t: t, config: testConfig(storage.Tuning{}, 0)}
	db.config.FS, db.config.Dir = vfs.Default, t.TempDir()
	db.open()
	for _, r := range k.writing {
		if r.command == "restart" { // so that the folder has a snapshot of the catalog, and entries after it
			db.must(db.engine.node.Log().Cut())
		}
		db.playAll(r)
	}
	db.close()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	db.must(errors.Join(w.AddFS(os.DirFS(db.config.Dir)), w.Close()))
	db.must(os.WriteFile(k.archive, archive.Bytes(), 0o600))
}

// unpack returns an engine that is not yet open, and the bytes of each file by its path.
func (k keptFolder) unpack(t *testing.T) (*testDB, map[string][]byte) {
	db, files := &testDB{t: t, config: testConfig(storage.Tuning{}, 0)}, map[string][]byte{}
	archive, err := zip.OpenReader(k.archive)
	db.must(err)
	defer archive.Close()
	for _, entry := range archive.File {
		name := path.Join(db.config.Dir, entry.Name)
		if db.must(db.config.FS.MkdirAll(path.Dir(name), 0o700)); !entry.Mode().IsDir() {
			files[name], err = fs.ReadFile(archive, entry.Name)
			db.must(err)
			db.putDataFile(name, files[name])
		}
	}
	t.Cleanup(db.close)
	return db, files
}

func (db *testDB) putDataFile(name string, data []byte) {
	file, err := db.config.FS.Create(name, vfs.WriteCategoryUnspecified)
	db.must(err)
	_, err = file.Write(slices.Clone(data))
	db.must(errors.Join(err, file.Close()))
}

func TestKeptFoldersOpen(t *testing.T) {
	if *writeFolder != "" {
		keptFolderOf(t, "testdata/folders/"+*writeFolder+".test").write(t)
	}
	scripts, err := filepath.Glob("testdata/folders/*.test")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			kept := keptFolderOf(t, script)
			db, _ := kept.unpack(t)
			if report, err := Check(t.Context(), db.config); err != nil || len(report.Damage) > 0 {
				t.Fatalf("the check gave %+v, %v", report, err)
			}
			db.open()
			for _, r := range kept.reading {
				if db.playAll(r); r.arguments == "indexed" && !strings.Contains(db.rowsOf("EXPLAIN ANALYZE %s", r.sql), "index_skipped_") {
					t.Errorf("no index serves %s", r.sql)
				}
			}
		})
	}
}

// TestDamageGivesAnErrorOrARepair flips a bit in each file of a data folder, cuts the file short, and removes it.
func TestDamageGivesAnErrorOrARepair(t *testing.T) {
	kept := keptFolderOf(t, "testdata/folders/1.test")
	intact, files := kept.unpack(t)
	store, err := pebble.Peek("data/store", intact.config.FS)
	intact.must(err)
	kinds, manifest := map[string]bool{}, store.ManifestFilename
	for name, data := range files {
		kind := strings.Trim(path.Base(name), "0123456789.-")
		if strings.HasSuffix(kind, ".idx") {
			kind = "idx"
		}
		kinds[kind] = true
		// Nothing reads Pebble's former manifest or the padding in its tables, and its options are only compared.
		checked := kind != "OPTIONS" && kind != "sst" && (kind != "MANIFEST" || name == manifest)
		used := len(bytes.TrimRight(data, "\x00"))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(len(data)), 1))
			for i := 0; i < *folderFlips && used > 0; i++ {
				flipped, at := slices.Clone(data), used-1-random.IntN(min(used, 64<<(16*(i%2))))
				flipped[at] ^= 1 << random.IntN(8)
				t.Run(fmt.Sprint("flip in byte ", at), func(t *testing.T) { kept.openDamaged(t, name, flipped, checked) })
			}
			if used > 0 {
				t.Run("cut", func(t *testing.T) { kept.openDamaged(t, name, data[:used/2], checked && kind != "SYNCED") })
			}
			t.Run("remove", func(t *testing.T) { kept.openDamaged(t, name, nil, kind == "seg") })
		})
	}
	for _, kind := range []string{"SYNCED", "MANIFEST", "OPTIONS", "log", "sst", "seg", "idx"} {
		if !kinds[kind] {
			t.Errorf("the folder has no %s, only %v", kind, kinds)
		}
	}
}

// openDamaged replaces a file, or removes it if data is nil. Each answer must then be right or an error, and a check must
// have found damage if there is an error. If the file is checked, it must name that one.
func (k keptFolder) openDamaged(t *testing.T, name string, data []byte, checked bool) {
	db, files := k.unpack(t)
	if db.must(db.config.FS.Remove(name)); data != nil {
		db.putDataFile(name, data)
	}
	report, err := Check(t.Context(), db.config)
	db.must(err)
	if checked && (len(report.Damage) != 1 || report.Damage[0].Path != name) {
		t.Errorf("the check blames %+v", report.Damage)
	}
	if failure := k.firstFailure(db); failure == nil {
		return
	} else if len(report.Damage) == 0 || strings.HasSuffix(name, ".idx") {
		t.Errorf("the check found %+v, and the engine: %v", report.Damage, failure)
	}
	// Nothing was lost by the attempt, so a copy of the file mends the folder.
	db.putDataFile(name, files[name])
	db.must(k.firstFailure(db))
}

// firstFailure starts an engine, runs the queries that precede any write, and stops it.
func (k keptFolder) firstFailure(db *testDB) (failure error) {
	var halted atomic.Pointer[error]
	db.config.Halt = func(cause error) { halted.Store(&cause) }
	if db.engine, failure = Open(db.config); failure != nil {
		return failure
	}
	db.sessions = map[string]*Session{}
	db.connect("root@")
	for _, r := range k.reading {
		if r.command != "query" || halted.Load() != nil {
			break
		}
		if sink, err := db.run(r.sql); err != nil {
			failure = err
		} else if fault := mismatch(sink.table(strings.Fields(r.arguments)), r.rows); fault != "" {
			db.t.Errorf("%s\n%s", r.sql, fault)
		}
	}
	if db.close(); halted.Load() != nil {
		return *halted.Load()
	}
	return failure
}
