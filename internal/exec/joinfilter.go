package exec

import (
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/exec/jointable"
	"tidemark/internal/plan"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// runtimeFilter is a filter, and the input that probes the join which made it.
type runtimeFilter struct {
	*jointable.Filter
	probe plan.Node
}

// newFilters returns the join's runtime filters, still empty, and has the build side compute their values.
func (j *hashJoin) newFilters() []*jointable.Filter {
	filters := make([]*jointable.Filter, len(j.node.RuntimeFilters))
	for i, planned := range j.node.RuntimeFilters {
		if planned.Bound != nil {
			filters[i] = jointable.NewBound(jointable.Key{Position: j.build.place(planned.Bound), Type: planned.Bound.Type()}, planned.Upper)
		} else {
			filters[i] = jointable.NewFilter(j.table.Keys[planned.Key], planned.Barred, planned.Probes)
		}
	}
	return filters
}

// publishFilters makes the join's runtime filters known to the scans that open from now on.
func (j *hashJoin) publishFilters() error {
	if len(j.ownFilters) == 0 {
		return nil
	}
	crew := j.newCrew()
	err := j.built.visit(func(chunks []*vector.Batch) error {
		for i, chunk := range chunks {
			if i > 0 {
				if err := crew.Step(); err != nil {
					return err
				}
			}
			for _, filter := range j.ownFilters {
				filter.Observe(chunk)
			}
		}
		return nil
	})
	if err == nil {
		err = j.sharpenFilters(crew)
	}
	if err != nil {
		return err
	}
	if j.filters == nil {
		j.filters = map[int]runtimeFilter{}
	}
	for i, planned := range j.node.RuntimeFilters {
		j.filters[planned.ID] = runtimeFilter{Filter: j.ownFilters[i], probe: j.node.Left}
		if planned.Bound == nil && len(j.node.Keys) == 1 && j.built.overflow == nil {
			j.built.tables[0].Filter = j.ownFilters[i]
		}
	}
	return nil
}

// sharpenFilters adds the keys to those filters for which there is room.
func (j *hashJoin) sharpenFilters(crew *jointable.Crew) error {
	var sharpened []*jointable.Filter
	for _, filter := range j.ownFilters {
		if size := filter.Size(); size > 0 && j.fits(&j.filterMemory, j.filterMemory.bytes+size, 0, 0) {
			sharpened = append(sharpened, filter)
		}
	}
	if len(sharpened) == 0 {
		return nil
	}
	return j.built.visit(func(chunks []*vector.Batch) error {
		for _, filter := range sharpened {
			if err := filter.Add(chunks, crew); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j *hashJoin) withdrawFilters() {
	for i, planned := range j.node.RuntimeFilters {
		delete(j.filters, planned.ID)
		j.ownFilters[i].Recycle()
	}
	j.filterMemory.free()
}

// filterProbes returns a stage that passes to next the probe rows that the join's Own filters admit. A
// bitmap would only repeat the lookup.
func (j *hashJoin) filterProbes(next *stage) *stage {
	for i, planned := range j.node.RuntimeFilters {
		if filter, after := j.ownFilters[i], next; planned.Own && filter.Hashes() {
			next = j.newStage(func(w *worker) operator {
				tester, push := filter.NewTester(true), after.on(w)
				var live vector.Mask
				var out thinner
				return func(batch *vector.Batch) error {
					if !tester.Due() {
						return push(batch)
					}
					live = live.CopyOfLive(batch.Live, batch.Len)
					tester.Narrow(live, batch.Columns[j.probe.keys[planned.Key]])
					return out.push(push, batch.Columns, batch.Len, live)
				}
			})
		}
	}
	return next
}

// constraintsOf returns what a scan's own filters and its runtime filters imply.
func (e *execution) constraintsOf(node *plan.Scan) []catalog.Constraint {
	constraints := slices.Clip(node.Constraints)
	for _, use := range node.RuntimeFilters {
		filter, built := e.filters[use.ID]
		// The zones of a FLOAT column may bound sums that are yet to be rounded.
		if t := node.Read[use.Column].Type; built && t.Kind != types.Float {
			constraints = append(constraints, filter.Constraint(node.Positions[use.Column], t))
		}
	}
	return constraints
}

// keyTest is one worker's use of a runtime filter on a column of a scan.
type keyTest struct {
	*jointable.Tester
	column int
}

func (e *execution) newKeyTests(node *plan.Scan) (tests []keyTest) {
	for _, use := range node.RuntimeFilters {
		if filter, built := e.filters[use.ID]; built {
			tests = append(tests, keyTest{Tester: filter.NewTester(filter.probe == node), column: use.Column})
		}
	}
	return tests
}
