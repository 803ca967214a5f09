package distribute

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/sql"
)

// meeting is a join and its inputs, while they are brought together.
type meeting struct {
	*plan.Join
	left, right         placed
	leftKeys, rightKeys []expr.Expr
	// leftExchanges counts the plan's exchanges without those of the right input.
	leftExchanges int
}

func (s *spreader) join(node *plan.Join) placed {
	m := &meeting{Join: node, left: s.place(node.Left)}
	m.leftExchanges = len(s.Exchanges)
	m.right = s.place(node.Right)
	for _, key := range node.Keys {
		if isRepeatable(key) && !node.NullAware {
			m.leftKeys, m.rightKeys = append(m.leftKeys, key.Left), append(m.rightKeys, key.Right)
		}
	}
	strategy := s.choose(m)
	s.move(m, strategy)
	return placed{s.copyJoin(node, strategy, m.left.node, m.right.node), m.placement()}
}

func isRepeatable(key plan.JoinKey) bool { return repeatable([]expr.Expr{key.Left, key.Right}) }

func (m *meeting) mayBroadcast() bool {
	return m.Kind.Shows(plan.Left) && !m.Kind.KeepsUnmatched(plan.Right)
}

func (m *meeting) mayPartition() bool { return len(m.leftKeys) > 0 && m.Kind != plan.MarkJoin }

// paired reports whether matching rows are on one node already.
func (m *meeting) paired() bool {
	if m.left.layout == nil || m.left.layout != m.right.layout || len(m.left.keys) != len(m.right.keys) {
		return false
	}
	for i := range m.left.keys {
		found := false
		for k := range m.leftKeys {
			found = found || m.left.holds(i, m.leftKeys[k]) && m.right.holds(i, m.rightKeys[k])
		}
		if !found {
			return false
		}
	}
	return len(m.left.keys) > 0
}

// choose returns the hinted or preferred strategy if it is legal, and else the legal one that moves least.
func (s *spreader) choose(m *meeting) plan.Strategy {
	preferred := s.context.Env.Tuning.Preferred
	if m.Hint == sql.BroadcastHint || m.Hint == sql.ShuffleHint {
		preferred = ""
	}
	switch {
	case m.mayBroadcast() && (m.Hint == sql.BroadcastHint || preferred == plan.Broadcasting):
		return plan.Broadcasting
	case m.mayPartition() && preferred == plan.Partitioned:
		return plan.Partitioned
	case m.paired() && m.left.layout != s.hashed && !s.context.Env.Tuning.NoColocate && preferred != plan.BucketShuffle:
		return plan.Colocate
	case m.left.among(m.leftKeys) != nil:
		return plan.BucketShuffle
	case m.mayBroadcast() && (!m.mayPartition() || m.Hint != sql.ShuffleHint && s.broadcastPays(m)):
		return plan.Broadcasting
	default:
		return plan.Partitioned
	}
}

func (s *spreader) broadcastPays(m *meeting) bool {
	if limit := s.context.Env.Tuning.BroadcastRows; limit != 0 && s.estimator.Rows(m.Right) >= float64(limit) {
		return false
	}
	return !m.left.spread || s.size(m.Right)*float64(s.cluster.Nodes) <= s.size(m.Left)+s.size(m.Right)
}

// size estimates the values in the rows of a node of the original plan.
func (s *spreader) size(node plan.Node) float64 {
	return s.estimator.Rows(node) * float64(max(len(node.Columns()), 1))
}

func (s *spreader) move(m *meeting, strategy plan.Strategy) {
	switch {
	case strategy == plan.Colocate, !m.left.spread && !m.right.spread:
	case strategy == plan.BucketShuffle && m.left.layout == s.hashed && m.paired():
	case strategy == plan.BucketShuffle:
		m.right = s.shuffleTo(m.left, m.leftKeys, m.right, m.rightKeys)
	case strategy == plan.Broadcasting && m.left.spread:
		if copied := s.copied(m.Join); copied != nil {
			m.right, s.Exchanges = placed{node: copied}, s.Exchanges[:m.leftExchanges]
		} else {
			m.right = placed{node: s.exchange(m.right, plan.Broadcast)}
		}
	case strategy == plan.Partitioned && m.mayPartition() && s.rightMayStay(m):
		m.left = s.shuffleTo(m.right, m.rightKeys, m.left, m.leftKeys)
	case strategy == plan.Partitioned && m.mayPartition():
		m.left, m.right = s.shuffle(m.left, s.hashed, m.leftKeys), s.shuffle(m.right, s.hashed, m.rightKeys)
	default:
		m.left, m.right = s.gather(m.left), s.gather(m.right)
	}
}

// rightMayStay reports whether the right input of a partitioned join is hashed on its keys already, over all nodes. A hint
// or a preference asks for both to move.
func (s *spreader) rightMayStay(m *meeting) bool {
	if m.Hint == sql.ShuffleHint || s.context.Env.Tuning.Preferred != "" || m.right.among(m.rightKeys) == nil {
		return false
	}
	return len(slices.Compact(slices.Sorted(slices.Values(m.right.layout.Homes)))) == s.cluster.Nodes
}

// shuffleTo moves one input of a join to the buckets of the other, which is placed by some of its keys.
func (s *spreader) shuffleTo(staying placed, stayingKeys []expr.Expr, moving placed, movingKeys []expr.Expr) placed {
	var keys []expr.Expr
	for _, at := range staying.among(stayingKeys) {
		keys = append(keys, movingKeys[at])
	}
	return s.shuffle(moving, staying.layout, keys)
}

// placement returns that of the join's rows, once its inputs have moved.
func (m *meeting) placement() placement {
	switch {
	case m.Kind == plan.FullJoin:
		return placement{spread: m.left.spread}
	case m.Kind.Pads(plan.Left) || !m.Kind.Shows(plan.Left):
		return m.right.placement
	case m.Kind != plan.InnerJoin:
		return m.left.placement
	}
	result := m.left.placement
	result.keys = slices.Clone(result.keys)
	for i := range result.keys {
		for k, key := range m.rightKeys {
			if column, bare := key.(*expr.Column); bare && m.left.holds(i, m.leftKeys[k]) {
				result.keys[i] = append(slices.Clip(result.keys[i]), column.ID)
			}
		}
	}
	return result
}

// copyJoin keeps a join waiting only for those that are still in its fragment.
func (s *spreader) copyJoin(node *plan.Join, strategy plan.Strategy, left, right plan.Node) *plan.Join {
	join := withInputs(node, left, right).(*plan.Join)
	join.After = nil
	for _, first := range node.After {
		plan.WalkFragment(left, func(below plan.Node) {
			if below == plan.Node(s.joins[first]) {
				join.After = append(join.After, s.joins[first])
			}
		})
	}
	s.joins[node], s.Strategies[node], s.Strategies[join] = join, strategy, strategy
	return join
}
