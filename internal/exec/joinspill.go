package exec

import (
	"tidemark/internal/exec/spill"
	"tidemark/internal/vector"
)

// joinOnDisk spills the probe rows as the build rows were spilled, and joins each pair of files.
func (j *hashJoin) joinOnDisk(built *rowBuffer, probe feed) error {
	probed, err := j.newOverflow(j.groupKeys(&j.probe), built.level)
	if err != nil {
		return err
	}
	defer probed.free()
	if err := probe(j.newStage(func(*worker) operator { return probed.add })); err != nil {
		return err
	}
	if err := probed.finish(); err != nil {
		return err
	}
	total := built.count()
	for i, build := range built.files() {
		switch probe := probed.files[i]; {
		case build.Rows() == 0 && !j.unmatchedProbe, probe.Rows() == 0 && !j.unmatchedBuild:
		case build.Rows() > total/2: // most have one key, which no hash can split
			err = j.joinInPieces(build, probe, built.level)
		default:
			err = j.joinFiles(build, probe, built.level+1)
		}
		if err != nil {
			return err
		}
		build.Remove()
		probed.files[i].Remove()
	}
	return nil
}

// joinFiles joins one partition, and partitions it again if it is too large.
func (j *hashJoin) joinFiles(build, probe *spill.File, level int) error {
	built := j.newBuildSide(level)
	defer built.free()
	if err := j.replay(build, built.stage()); err != nil {
		return err
	}
	if err := built.finish(); err != nil {
		return err
	}
	build.Remove()
	return j.joinTo(built, func(next *stage) error { return j.replay(probe, next) })
}

// piecewise is a join of two files that takes as many build rows as fit at a time, and reads all
// probe rows for each such piece.
type piecewise struct {
	*hashJoin
	build, probe *spill.File
	level        int
	taken        int // batches of build
	// outcomes holds, by batch of probe, what the pieces so far have found.
	outcomes []outcome
}

func (j *hashJoin) joinInPieces(build, probe *spill.File, level int) error {
	const outcomeBytes = 64 // beside the bits of its two masks
	memory := reservation{account: j.Account}
	defer memory.free()
	if err := memory.cover(probe.Batches()*outcomeBytes + probe.Rows()/4); err != nil {
		return err
	}
	p := piecewise{hashJoin: j, build: build, probe: probe, level: level, outcomes: make([]outcome, probe.Batches())}
	for p.taken < build.Batches() {
		if err := p.joinNextPiece(); err != nil {
			return err
		}
	}
	return nil
}

func (p *piecewise) joinNextPiece() error {
	piece := chunkList{tables: p.newTables(), memory: reservation{account: p.Account}}
	defer piece.memory.free()
	var reader spill.Reader
	for room := true; room && p.taken < p.build.Batches(); p.taken++ {
		if err := p.caller().step(); err != nil {
			return err
		}
		batch, err := reader.Read(p.build, p.taken)
		if err != nil {
			return err
		}
		piece.add(chunkOf(batch))
		room = p.holds(&piece, p.level)
	}
	if err := piece.memory.cover(piece.size()); err != nil {
		return err
	}
	last := p.taken == p.build.Batches()
	return p.joinInMemory(&piece, func(pass *joinPass) error {
		return p.runPipeline(len(p.outcomes), numbered(len(p.outcomes), func(w *worker) func(int) error {
			var reader spill.Reader
			prober := pass.newProber(w)
			return func(i int) error {
				return reader.Push(p.probe, i, func(batch *vector.Batch) error { return prober.resume(batch, &p.outcomes[i], last) })
			}
		}))
	})
}
