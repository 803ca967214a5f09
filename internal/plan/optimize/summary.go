package optimize

import (
	"slices"

	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/types"
)

var summaries = map[string]plan.Summary{"min": plan.Least, "max": plan.Greatest, "count": plan.Presence}

// summarizeScans gives each min, max and count over a whole scan a column of its own, which the scan
// can then mostly take from its zone maps.
func (p *planner) summarizeScans(root plan.Node) plan.Node {
	plan.Walk(root, func(node plan.Node) {
		aggregate, ok := node.(*plan.Aggregate)
		if !ok || len(aggregate.Keys) > 0 {
			return
		}
		scan := plan.ScanOf(aggregate.Input)
		if scan == nil {
			return
		}
		var unused pruner
		for i := range aggregate.Calls {
			p.summarize(&aggregate.Calls[i], scan)
			unused.used.AddUsedBy(aggregate.Calls[i].Args...)
		}
		unused.pruneScan(scan)
	})
	return root
}

func (p *planner) summarize(call *plan.AggregateCall, scan *plan.Scan) {
	kind, ok := summaries[call.Function.Name]
	if !ok || call.Function.Distinct || len(call.Args) != 1 {
		return
	}
	source, ok := call.Args[0].(*expr.Column)
	if !ok || kind != plan.Presence && source.Type().Class() != types.Integral {
		return
	}
	column, position := p.ColumnFor(source), scan.Positions[plan.IndexOf(scan.Read, source.ID)]
	scan.Read, scan.Positions = append(slices.Clip(scan.Read), column), append(slices.Clip(scan.Positions), position)
	if scan.Summaries == nil {
		scan.Summaries = map[expr.ColumnID]plan.Summary{}
	}
	scan.Summaries[column.ID], call.Args = kind, []expr.Expr{column.Ref()}
}
