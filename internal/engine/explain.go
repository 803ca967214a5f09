package engine

import (
	"context"
	"fmt"

	"tidemark/internal/exec"
	"tidemark/internal/listing"
	"tidemark/internal/plan"
	"tidemark/internal/plan/bind"
	"tidemark/internal/plan/distribute"
	"tidemark/internal/plan/explain"
	"tidemark/internal/sql"
	"tidemark/internal/txn"
	"tidemark/internal/vector"
)

func explanation(lines []string) listing.Listing {
	return listing.Of([]listing.Column[string]{listing.Text("Explain String", func(line string) string { return line })}, lines...)
}

func (s *Session) explain(ctx context.Context, statement *sql.Explain, sink Sink) error {
	snapshot := s.engine.node.Snapshot()
	defer snapshot.Release()
	env := s.planEnv(snapshot)
	env.RevealsViews = true
	query, err := bind.Select(env, s.limited(statement.Query))
	if err != nil {
		return err
	}
	root := query.Root
	var measured func(plan.Node) string
	var spread *distribute.Plan
	if statement.Analyze {
		profile, err := s.measure(ctx, snapshot, query)
		if err != nil {
			return err
		}
		measured = func(node plan.Node) string { return describeMeasures(node, profile) }
		if spread, s.profiled = s.profiled, nil; spread != nil {
			root = spread.Root
		}
	}
	if spread == nil && s.engine.onCluster(snapshot) {
		spread = s.engine.queries.Spread(s.newJob(query, exec.Env{Snapshot: snapshot}, nil))
	}
	if query, err = bind.Listed(env, explanation(explain.Lines(env, root, spread, measured)), sql.Select{}); err != nil {
		return err
	}
	return s.send(ctx, nil, query, sink)
}

// measure runs a query and drops its rows.
func (s *Session) measure(ctx context.Context, snapshot *txn.Snapshot, query *plan.Query) (*exec.Profile, error) {
	s.profile = new(exec.Profile)
	defer func() { s.profile = nil }()
	return s.profile, s.runQuery(ctx, snapshot, query, func(*vector.Batch) error { return nil })
}

func describeMeasures(node plan.Node, profile *exec.Profile) string {
	m, ran := profile.Of(node)
	if !ran {
		return "never ran"
	}
	const kiB = 1 << 10
	text := fmt.Sprintf("rows=%d time=%.3fms memory=%dKiB", m.Rows, m.Time.Seconds()*1000, (m.PeakMemory+kiB-1)/kiB)
	if m.SkippedRows > 0 {
		text += fmt.Sprintf(" index_skipped_blocks=%d index_skipped_rows=%d", m.SkippedBlocks, m.SkippedRows)
	}
	if _, moves := node.(*plan.Exchange); moves {
		text += fmt.Sprintf(" moved=%dB", m.MovedBytes)
	}
	if m.SpilledBytes > 0 {
		text += fmt.Sprintf(" spilled=%dKiB", (m.SpilledBytes+kiB-1)/kiB)
	}
	return text
}
