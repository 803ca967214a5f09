// Package explain writes a plan as text, for EXPLAIN.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/plan"
	"tidemark/internal/plan/distribute"
	"tidemark/internal/plan/optimize"
)

// Lines describes the plan under root: a line for each node with its estimated rows, then its details
// and its inputs. measured, unless nil, gives text to add to each estimate. The strategies of joins
// are those of spread, or of an imagined cluster if that is nil.
func Lines(env *plan.Env, root plan.Node, spread *distribute.Plan, measured func(plan.Node) string) []string {
	if spread == nil {
		spread = distribute.Over(env, root, distribute.Imagined(env.Catalog, root))
	}
	p := &printer{env: env, estimator: optimize.NewEstimator(env, root), names: nameColumns(root), strategies: spread.Strategies, measured: measured}
	p.write(root, "", "")
	return p.lines
}

type printer struct {
	env        *plan.Env
	estimator  *optimize.Estimator
	names      names
	strategies map[*plan.Join]plan.Strategy
	measured   func(plan.Node) string
	lines      []string
}

// write starts the node's first line with first, and all the others with rest.
func (p *printer) write(node plan.Node, first, rest string) {
	head, details := p.describe(node)
	rows := fmt.Sprintf("~%.0f rows", p.estimator.Rows(node))
	if p.measured != nil {
		rows += "; " + p.measured(node)
	}
	p.add(first, head+"  ("+rows+")")
	inputs, margin := node.Children(), rest+"|  "
	if len(inputs) == 0 {
		margin = rest + "   "
	}
	for _, detail := range details {
		if detail != "" {
			p.add(margin, detail)
		}
	}
	for i, input := range inputs {
		switch {
		case len(inputs) == 1:
			p.write(*input, rest, rest)
		case i < len(inputs)-1:
			p.write(*input, rest+"+- ", rest+"|  ")
		default:
			p.write(*input, rest+"+- ", rest+"   ")
		}
	}
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`)

func (p *printer) add(margin, text string) {
	p.lines = append(p.lines, margin+lineBreaks.Replace(text))
}

// describe returns a node's title and its details, of which some may be empty.
func (p *printer) describe(node plan.Node) (head string, details []string) {
	switch node := node.(type) {
	case *plan.Scan:
		return p.describeScan(node)
	case *plan.FileScan:
		return "SCAN FILES: " + node.Files.String(), p.scanDetails(&node.Scan)
	case *plan.Values:
		if len(node.Rows) == 0 {
			return "EMPTY", nil
		}
		return "VALUES", []string{labelled("columns", p.names.columns(node.Output))}
	case *plan.Listing:
		return "LIST " + node.Name, []string{labelled("columns", p.names.columns(node.Output))}
	case *plan.Numbers:
		return "NUMBERS", []string{labelled("columns", p.names.columns(node.Output))}
	case *plan.Filter:
		return "FILTER " + p.names.conditions(node.Conditions), nil
	case *plan.Project:
		return strings.TrimSpace("PROJECT " + p.names.assignments(node.Output, node.Exprs)), nil
	case *plan.Aggregate:
		return p.describeAggregate(node)
	case *plan.Join:
		return p.describeJoin(node)
	case *plan.Sort:
		if node.Limit != plan.NoLimit {
			return fmt.Sprintf("TOP %d BY %s", node.Limit, p.names.sortKeys(node.Keys)), nil
		}
		return "SORT BY " + p.names.sortKeys(node.Keys), nil
	case *plan.Limit:
		if node.Offset > 0 {
			return fmt.Sprintf("LIMIT %d OFFSET %d", node.Count, node.Offset), nil
		}
		return fmt.Sprintf("LIMIT %d", node.Count), nil
	case *plan.Window:
		if node.Limit > 0 {
			return fmt.Sprintf("WINDOW TOP %d", node.Limit), p.windowDetails(node)
		}
		return "WINDOW", p.windowDetails(node)
	case *plan.Expand:
		for _, set := range node.Sets {
			details = append(details, "set: "+p.names.assignments(node.Output, set))
		}
		return "EXPAND", details
	case *plan.Generate:
		args := make([]string, len(node.Args))
		for i, arg := range node.Args {
			args[i] = p.names.expr(arg)
		}
		return "LATERAL VIEW", []string{fmt.Sprintf("%s = %s(%s)", p.names.columns(node.Output), node.Function.Name, strings.Join(args, ", "))}
	case *plan.Exchange:
		return p.describeExchange(node), nil
	case *plan.With:
		return fmt.Sprintf("WITH shared%d", node.ID), nil
	case *plan.SharedScan:
		return fmt.Sprintf("READ shared%d", node.ID), []string{labelled("columns", p.names.columns(node.Output))}
	case *plan.Recursive:
		union := map[bool]string{false: "UNION ALL", true: "UNION DISTINCT"}[node.Distinct]
		return fmt.Sprintf("RECURSIVE %s shared%d", union, node.ID), []string{labelled("columns", p.names.columns(node.Output))}
	default:
		return "UNION ALL", []string{labelled("columns", p.names.columns(node.Columns()))}
	}
}

func (p *printer) describeExchange(node *plan.Exchange) string {
	head := "EXCHANGE " + [...]string{plan.Gather: "GATHER", plan.Broadcast: "BROADCAST", plan.Shuffle: "SHUFFLE", plan.Keep: "KEEP"}[node.Route]
	if len(node.Keys) > 0 {
		head += " BY " + list(node.Keys, p.names.expr)
	}
	return head
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ": " + text
}

// list describes each item, and joins the texts by commas.
func list[T any](items []T, describe func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = describe(item)
	}
	return strings.Join(texts, ", ")
}

func (p *printer) describeScan(scan *plan.Scan) (string, []string) {
	table := scan.Table
	partitions, allTablets := scan.PartitionsRead(), 0
	for _, partition := range partitions {
		allTablets += len(partition.Tablets)
	}
	named := scan.Stored()
	head := fmt.Sprintf("SCAN TABLE: %s.%s(%s) partitions=%d/%d tablets=%d/%d", p.databaseOf(named), named.Name, table.Name,
		len(partitions), len(table.Partitions), len(scan.TabletsRead()), allTablets)
	if scan.AcrossPartitions && len(partitions) > 1 {
		head += " FINAL"
	}
	return head, p.scanDetails(scan)
}

func (p *printer) scanDetails(scan *plan.Scan) []string {
	filters := list(scan.RuntimeFilters, func(use plan.RuntimeFilterUse) string {
		return filterName(use.ID) + " -> " + p.names[scan.Read[use.Column].ID]
	})
	var paths []plan.Column
	for i, position := range scan.Positions {
		if scan.PathAt(position) != nil && slices.Index(scan.Positions, position) == i {
			paths = append(paths, scan.Read[i])
		}
	}
	return []string{
		labelled("columns", p.names.columns(scan.Columns())),
		labelled("paths", p.names.columns(paths)),
		labelled("where", p.names.conditions(scan.Filters)),
		labelled("indexes for", p.names.conditions(indexedFilters(scan))),
		labelled("runtime filters", filters),
	}
}

func indexedFilters(scan *plan.Scan) (filters []expr.Expr) {
	for i, condition := range scan.Indexed {
		if condition != nil {
			filters = append(filters, scan.Filters[i])
		}
	}
	return filters
}

func (p *printer) databaseOf(table *catalog.Table) (name string) {
	for _, database := range p.env.Catalog.Databases {
		if database.Tables[table.Name] == table {
			name = database.Name
		}
	}
	return name
}

func filterName(id int) string { return fmt.Sprintf("RF%03d", id) }

// formsText names the forms that are left to a runtime filter, unless all are.
func formsText(barred plan.FilterForms) string {
	if barred == 0 {
		return ""
	}
	var names []string
	for bit, name := range []string{"in", "bloom", "min_max"} {
		if barred&(1<<bit) == 0 {
			names = append(names, name)
		}
	}
	return "[" + strings.Join(names, ",") + "]"
}

var joinNames = [...]string{
	plan.InnerJoin: "INNER JOIN", plan.LeftJoin: "LEFT OUTER JOIN", plan.RightJoin: "RIGHT OUTER JOIN", plan.FullJoin: "FULL OUTER JOIN",
	plan.LeftSemiJoin: "LEFT SEMI JOIN", plan.RightSemiJoin: "RIGHT SEMI JOIN",
	plan.LeftAntiJoin: "LEFT ANTI JOIN", plan.RightAntiJoin: "RIGHT ANTI JOIN",
	plan.SingleJoin: "LEFT SINGLE JOIN", plan.MarkJoin: "LEFT MARK JOIN",
}

func (p *printer) describeJoin(join *plan.Join) (string, []string) {
	name := joinNames[join.Kind]
	if join.NullAware {
		name = "NULL AWARE " + name
	}
	head := "NESTED LOOP " + name
	if len(join.Keys) > 0 {
		keys := list(join.Keys, func(key plan.JoinKey) string {
			operator := map[bool]string{false: " = ", true: " <=> "}[key.NullSafe]
			return p.names.expr(key.Left) + operator + p.names.expr(key.Right)
		})
		head = fmt.Sprintf("join op: %s(%s) ON %s", name, p.strategies[join], keys)
	}
	filters := list(join.RuntimeFilters, func(filter plan.RuntimeFilter) string {
		return filterName(filter.ID) + formsText(filter.Barred) + " <- " + p.names.expr(filter.Source(join))
	})
	details := []string{labelled("where", p.names.conditions(join.Residual)), labelled("runtime filters", filters)}
	if len(join.After) > 0 {
		details = append(details, labelled("built after", list(join.After, func(first *plan.Join) string {
			return list(first.RuntimeFilters, func(filter plan.RuntimeFilter) string { return filterName(filter.ID) })
		})))
	}
	if join.Kind == plan.MarkJoin {
		details = append(details, labelled("mark", p.names[join.Mark.ID]))
	}
	return head, details
}

func (p *printer) describeAggregate(node *plan.Aggregate) (string, []string) {
	calls := make([]string, len(node.Calls))
	for i, call := range node.Calls {
		calls[i] = p.call(node.Output[len(node.Keys)+i], call.Function.Name, call.Function.Distinct, call.Args)
	}
	head := "AGGREGATE"
	if len(node.Keys) > 0 {
		head += " BY " + p.names.assignments(node.Output, node.Keys)
	}
	return head, []string{labelled("computes", strings.Join(calls, ", "))}
}

func (p *printer) windowDetails(node *plan.Window) []string {
	calls := make([]string, len(node.Calls))
	for i, call := range node.Calls {
		if call.Aggregate != nil {
			calls[i] = p.call(node.Output[i], call.Aggregate.Name, call.Aggregate.Distinct, call.Args)
		} else {
			calls[i] = p.call(node.Output[i], call.Function.Name, false, call.Args)
		}
	}
	return []string{
		labelled("partition by", list(node.PartitionBy, func(id expr.ColumnID) string { return p.names[id] })),
		labelled("order by", p.names.sortKeys(node.OrderBy)),
		labelled("computes", strings.Join(calls, ", ")),
	}
}

func (p *printer) call(result plan.Column, name string, distinct bool, args []expr.Expr) string {
	text := list(args, p.names.expr)
	if distinct {
		text = "DISTINCT " + text
	}
	return fmt.Sprintf("%s := %s(%s)", p.names[result.ID], name, text)
}
