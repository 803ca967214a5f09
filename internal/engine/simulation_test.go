package engine

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/storage"
	"tidemark/internal/txn"
	"tidemark/internal/txn/disk"
	"tidemark/internal/txn/disk/disktest"
)

var (
	simulationSeeds = flag.Uint64("simulation-seeds", 36, "how many histories TestSimulation runs")
	simulationFrom  = flag.Uint64("simulation-from", 0, "the first seed of TestSimulation")
)

// TestSimulation runs histories of writes, definitions and upkeep on a disk that fails, against a model. A seed gives the
// operations and the faults. Background work keeps its own time, so a failure may need several runs to come again.
func TestSimulation(t *testing.T) {
	for seed := *simulationFrom; seed < *simulationFrom+*simulationSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, seed)
			defer func() {
				if s.stop(); t.Failed() {
					t.Logf("the history of seed %d, with %+v:\n%s", seed, s.model.simKind, strings.Join(s.history, "\n"))
				}
			}()
			s.start()
			s.createTables()
			for range simulationSteps {
				s.step()
			}
			s.finish()
			s.flipBit()
		})
	}
}

const simulationSteps = 24

type simulation struct {
	*testDB
	indexCases
	disk  *disktest.Disk
	model simModel
	// labels lists all that were used. Rewrites is how many the table has had once the last that was accepted ends.
	labels   []string
	rewrites uint64
	// calmed is set once no more faults are to come.
	calmed bool
	halted atomic.Bool

	logging sync.Mutex
	history []string
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{indexCases: indexCases{Rand: rand.New(rand.NewPCG(seed, 13))}}
	tuning := storage.TinyTuning()
	if s.IntN(3) > 0 { // more of the rows stay in memory, and blocks are searched
		tuning.BlockRows, tuning.SegmentRows, tuning.LooseRows, tuning.WaitingRows = 8, 32, 6, 16
	}
	if tuning.RetryDelay = 5 * time.Millisecond; s.IntN(2) == 0 {
		tuning.QuietPeriod = time.Hour
	}
	tuning.SmallCommitBytes, tuning.CheckpointBytes = 512<<s.IntN(4), 4<<10<<s.IntN(4)
	s.testDB = &testDB{t: t, config: testConfig(tuning, 0)}
	s.config.Workers, s.config.RefreshPoll = 2, 10*time.Millisecond
	s.disk = disktest.New(s.Uint64(), func(event string) { s.record("    (%s)", event) })
	s.model = simModel{
		simKind: simKinds[seed%uint64(len(simKinds))],
		objects: map[string]bool{}, parked: map[string]func(*simModel){}, visible: map[string]bool{},
	}
	return s
}

func (s *simulation) record(format string, args ...any) {
	s.logging.Lock()
	defer s.logging.Unlock()
	s.history = append(s.history, fmt.Sprintf(format, args...))
}

// threaten has a fault strike at one of the next changes to the disk.
func (s *simulation) threaten(oneIn int, faults ...disktest.Fault) {
	if fault, change := faults[s.IntN(len(faults))], 1+s.IntN(4<<s.IntN(6)); s.IntN(oneIn) == 0 && !s.calmed {
		s.disk.Schedule(fault, change)
	}
}

func (s *simulation) tryOpen() (err error) {
	current := s.disk
	s.config.FS = current
	s.halted.Store(false)
	s.config.Halt = func(cause error) {
		s.record("    (halted: %v)", cause)
		s.halted.Store(true)
		current.Strike(disktest.Kill)
	}
	if s.engine, err = Open(s.config); err == nil {
		s.session = s.engine.NewSession("root", "127.0.0.1")
		_, err = s.run("CREATE DATABASE IF NOT EXISTS test; USE test")
	}
	return err
}

// start opens an engine on what the last has left, as often as faults cut that short.
func (s *simulation) start() {
	for s.engine == nil || s.disk.Survivor() != nil {
		if s.stop(); s.disk.Survivor() != nil {
			s.disk = s.disk.Survivor()
		}
		s.record("start")
		s.threaten(5, disktest.PowerLoss, disktest.Kill, disktest.FailedSync)
		if err := s.tryOpen(); err != nil && !s.excuses(err.Error()) {
			s.t.Fatalf("starting: %v", err)
		}
	}
}

func (s *simulation) stop() {
	if s.engine == nil {
		return
	}
	s.session.Detach()
	if err := s.engine.Close(); err != nil {
		s.t.Errorf("stopping: %v", err)
	}
	s.engine = nil
}

func fromDisk(failure string) bool {
	return strings.Contains(failure, disk.ErrFull.Error()) || strings.Contains(failure, syscall.EIO.Error())
}

// excuses reports whether a fault of the disk accounts for a failure.
func (s *simulation) excuses(failure string) bool {
	return fromDisk(failure) && (s.disk.Failures() > 0 || s.engine != nil && s.engine.node.Activity().DiskFull)
}

// attempt runs an operation, and reports whether it is known to have taken effect. One that succeeds must have all of its
// effect, and one that fails none. If the process ends before the answer, it may have either.
func (s *simulation) attempt(op simOp) (done bool) {
	s.t.Helper()
	s.start()
	s.threaten(6, disktest.PowerLoss, disktest.PowerLoss, disktest.Kill, disktest.FailedSync, disktest.FailedSync, disktest.Full, disktest.Flooded)
	s.record("%s", op.text)
	var err error
	if op.run != nil {
		err = op.run()
	} else if _, err = s.run(op.text); err != nil {
		s.rowsOf("ROLLBACK")
	}
	before, after := s.model, s.model.after(op.change)
	switch {
	case s.disk.Survivor() != nil:
		s.start()
		ifLost, ifDone := s.differences(before), s.differences(after)
		if ifLost != "" && ifDone != "" {
			s.t.Fatalf("if the last operation was lost, %s\nand if it was not, %s", ifLost, ifDone)
		}
		if done = ifLost != ""; done {
			s.model = after
		} else if ifDone == "" && !reflect.DeepEqual(before.rows, after.rows) { // only tombstones and sequences would tell
			s.calm()
			s.insist(simOp{text: "TRUNCATE TABLE t", change: func(m *simModel) { m.rows = nil }})
		}
		s.record("    took effect: %t", done)
		s.checkViews()
		return done
	case err != nil:
		if s.record("    failed: %v", err); !s.excuses(err.Error()) {
			s.t.Fatalf("%s: %v", op.text, err)
		}
	default:
		s.model = after
	}
	s.lookBack(err != nil)
	return err == nil
}

// lookBack compares the engine with the model. A scan applies the commits that wait, so it mostly only looks up a key.
func (s *simulation) lookBack(thoroughly bool) {
	s.t.Helper()
	switch choice := s.IntN(24); {
	case choice == 0:
		s.disk.Strike(disktest.PowerLoss)
		s.start()
		s.check()
	case choice < 4 || thoroughly:
		s.check()
	case s.model.objects["table t"]:
		key := s.key()
		s.expect(s.model.where(fmt.Sprintf("id = %d AND part = %d AND sub = '%d'", key.id, key.part, key.sub), func(r simRow) bool { return r.simKey == key }))
	}
}

// insist repeats an operation until it has taken effect, and makes room for it.
func (s *simulation) insist(op simOp) {
	s.t.Helper()
	s.eventually(op.text, func() bool {
		done := s.attempt(op)
		if !done {
			s.disk.Free()
		}
		return done
	})
}

func (s *simulation) eventually(what string, happened func() bool) {
	s.t.Helper()
	for pause := 100 * time.Microsecond; !happened(); pause += pause / 4 {
		if time.Sleep(pause); pause > 5*time.Second {
			s.t.Fatalf("waited in vain for: %s", what)
		}
	}
}

// heal makes room, after which the engine must take writes and do its upkeep without a restart.
func (s *simulation) heal() {
	s.record("make room")
	s.disk.Free()
	s.insist(s.insert())
	s.insist(simOp{text: "ADMIN COMPACT TABLE t"})
}

// calm returns once nothing is under way that keeps the table from a change.
func (s *simulation) calm() {
	s.decideLoads()
	var last catalog.Alteration
	s.eventually("the end of a rewrite", func() bool {
		s.start()
		all := s.engine.node.Catalog().Alterations
		if len(all) > 0 {
			last = *all[len(all)-1]
		}
		if len(all) > 0 && last.Ended.IsZero() {
			return false
		}
		return s.disk.Survivor() == nil
	})
	if table := s.database().Tables["t"]; table != nil && table.Schema.Rewrites < s.rewrites && !fromDisk(last.Failure) {
		s.t.Fatalf("a rewrite that was accepted has ended as %+v", last)
	}
	s.rewrites = 0
}

// padLog logs so much that Pebble turns to another log, and flushes.
func (s *simulation) padLog() error {
	_, err := s.run("ALTER TABLE journal MODIFY COMMENT '" + strings.Repeat("x", 130<<10) + "'; ALTER TABLE journal MODIFY COMMENT ''")
	return err
}

func (s *simulation) database() *catalog.Database { return s.engine.node.Catalog().Databases["test"] }

// catalogObjects lists the tables, the parts of t that come and go, and the labels that were not aborted.
func (s *simulation) catalogObjects() (string, error) {
	var lines []string
	database := s.database()
	for name := range database.Tables {
		lines = append(lines, "table "+name)
	}
	if t := database.Tables["t"]; t != nil {
		for _, partition := range slices.Concat(t.Partitions, t.Temporary) {
			lines = append(lines, "partition "+partition.Name)
		}
		for _, rollup := range t.Schema.Rollups {
			lines = append(lines, "rollup "+rollup.Name)
		}
		for _, index := range t.Schema.Indexes {
			lines = append(lines, "index "+index.Name)
		}
		if t.Schema.Find("spare") >= 0 {
			lines = append(lines, "column spare")
		}
	}
	for _, label := range s.labels {
		if record, err := s.engine.node.RecordByLabel(database, label); err != nil {
			return "", err
		} else if record != nil && record.Status != txn.Aborted {
			lines = append(lines, map[txn.Status]string{txn.Precommitted: "pre-committed ", txn.Visible: "visible "}[record.Status]+label)
		}
	}
	return sortedLines(lines), nil
}

// differences returns "" if the engine holds just what a model does.
func (s *simulation) differences(m simModel) string {
	if objects, err := s.catalogObjects(); err != nil || objects != m.outline() {
		return fmt.Sprintf("the catalog and the labels differ: %v\n%s", err, mismatch(objects, m.outline()))
	}
	for _, query := range m.contents() {
		if sink, err := s.run(query.sql); err != nil || sortedLines(sink.rows) != query.want {
			return fmt.Sprintf("%s differs: %v\n%s", query.sql, err, mismatch(sortedLines(sink.rows), query.want))
		}
	}
	return ""
}

func (s *simulation) expect(query simQuery) {
	s.t.Helper()
	if got := s.rowsOf("%s", query.sql); got != query.want {
		s.t.Fatalf("%s\n%s", query.sql, mismatch(got, query.want))
	}
}

func (s *simulation) check() {
	s.t.Helper()
	if differences := s.differences(s.model); differences != "" {
		s.t.Fatal(differences)
	}
	s.checkViews()
}

// derivedQueries returns those that a view or an index may serve.
func (s *simulation) derivedQueries() (queries []simQuery) {
	m := &s.model
	if !m.objects["table t"] {
		return nil
	}
	for name, query := range m.served() {
		if m.objects["rollup "+name] || m.objects["table "+name] {
			queries = append(queries, query)
		}
	}
	if m.objects["index on_id"] {
		queries = append(queries, m.where("id IN (1, 4)", func(r simRow) bool { return r.id == 1 || r.id == 4 }))
	}
	return queries
}

func (s *simulation) checkViews() {
	s.t.Helper()
	for _, query := range s.derivedQueries() {
		s.expect(query)
	}
}

// finish ends the faults. All views must then come into use again.
func (s *simulation) finish() {
	s.calmed = true
	s.disk.Free()
	s.calm()
	if s.heal(); s.model.objects["table by_sub"] {
		s.eventually("a refresh", func() bool {
			s.insist(simOp{text: "REFRESH MATERIALIZED VIEW by_sub AUTO"})
			s.settle()
			return s.rowsOf("SELECT * FROM by_sub") == s.model.served()["by_sub"].want
		})
	}
	if s.model.objects["rollup by_id"] {
		s.eventually("a query to read by_id", func() bool { return s.reads("by_id", s.model.served()["by_id"].sql) })
	}
	s.attempt(s.write()) // which only the log has
	s.check()
}

// flipBit damages one file of the stopped engine. An answer must then be right or an error, and a check must have named
// the file if it is an error.
func (s *simulation) flipBit() {
	if s.IntN(2) == 0 {
		s.disk.Strike(disktest.Kill)
	}
	if s.stop(); s.disk.Survivor() != nil {
		s.disk = s.disk.Survivor()
	}
	files := s.disk.Files()
	pattern := s.pick(".seg", ".seg", ".idx", ".log", ".log", ".sst", "MANIFEST", "OPTIONS", "SYNCED", "")
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(path string) bool {
		return !strings.Contains(path, pattern) || len(files[path]) == 0
	})
	path := "no file"
	if len(paths) > 0 && pattern != "" {
		path = paths[s.IntN(len(paths))]
		used := max(len(strings.TrimRight(string(files[path]), "\x00")), 1)
		at := used - 1 - s.IntN(min(used, 16<<(4*s.IntN(4)))) // the end of a log is where damage looks like a torn write
		files[path][at] ^= 1 << s.IntN(8)
		s.record("flip a bit of byte %d of %s", at, path)
	}
	s.config.FS = s.disk
	report, err := Check(s.t.Context(), s.config)
	if err != nil {
		s.t.Fatalf("checking: %v", err)
	}
	for _, damage := range report.Damage {
		whole := damage.Path == "data/store" && strings.HasPrefix(path, damage.Path)
		if damage.Path != path && !whole || strings.HasPrefix(damage.Table, "test.") != strings.Contains(path, "segments") {
			s.t.Errorf("the check blames %+v", damage)
		}
	}
	err = s.tryOpen()
	for _, query := range append(s.model.contents(), s.derivedQueries()...) {
		if err != nil || s.halted.Load() {
			break
		}
		var sink *textSink
		if sink, err = s.run(query.sql); err == nil && sortedLines(sink.rows) != query.want {
			s.t.Fatalf("%s\n%s", query.sql, mismatch(sortedLines(sink.rows), query.want))
		}
	}
	if (err != nil || s.halted.Load()) && len(report.Damage) == 0 {
		s.t.Errorf("the check found nothing, but the engine did: %v", err)
	}
}
