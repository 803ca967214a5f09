package cdc

import (
	"fmt"
	"strings"
	"time"

	"tidemark/bench/internal/answer"
	"tidemark/bench/internal/cdc/dataset"
	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const (
	viewName   = "by_status_and_day"
	createView = "CREATE MATERIALIZED VIEW " + viewName + " AS SELECT status AS v_status, order_date AS v_day," +
		" COUNT(*) AS v_orders, SUM(amount) AS v_amount FROM orders GROUP BY status, order_date"
)

// dashboards are the queries that the view serves.
var dashboards = [...]struct {
	name  string
	query func(dataset.Round) string
}{
	{"totals by status", func(dataset.Round) string {
		return "SELECT status, COUNT(*), SUM(amount) FROM orders GROUP BY status ORDER BY status"
	}},
	{"last 60 days by status and day", func(round dataset.Round) string {
		return "SELECT status, order_date, COUNT(*), SUM(amount) FROM orders WHERE order_date >= " + engine.Quote(round.RecentSince) +
			" GROUP BY status, order_date ORDER BY status, order_date"
	}},
}

// viewTimes measures a view of Tidemark's orders.
type viewTimes struct {
	build  time.Duration
	rounds int
	// aided and unaided total the times of each dashboard with the view and without it.
	aided, unaided [len(dashboards)]time.Duration
}

func newView(e *engine.Engine, round dataset.Round) (*viewTimes, error) {
	built, err := e.Run(engine.SQL(createView)...)
	if err != nil {
		return nil, err
	}
	for _, dashboard := range dashboards {
		plan, err := e.Run(engine.SQL("EXPLAIN " + dashboard.query(round))...)
		if err != nil {
			return nil, err
		}
		if !strings.Contains(fmt.Sprint(plan.Rows), viewName) {
			return nil, fmt.Errorf("the view does not serve %s", dashboard.query(round))
		}
	}
	return &viewTimes{build: built.Elapsed}, nil
}

// ask times the dashboards straight after an ingest, and checks the view's answers against the table's.
func (v *viewTimes) ask(e *engine.Engine, round dataset.Round) error {
	var answers [len(dashboards)]answer.Rows
	for i, dashboard := range dashboards {
		result, err := e.Run(engine.SQL(dashboard.query(round))...)
		if err != nil {
			return err
		}
		v.aided[i], answers[i] = v.aided[i]+result.Elapsed, result.Rows
	}
	for i, dashboard := range dashboards {
		query := strings.Replace(dashboard.query(round), "SELECT", "SELECT /*+ SET_VAR(enable_materialized_view_rewrite = false) */", 1)
		result, err := e.Run(engine.SQL(query)...)
		if err != nil {
			return err
		}
		v.unaided[i] += result.Elapsed
		if err := answer.Check(answers[i], result.Rows); err != nil {
			return fmt.Errorf("the view gives a wrong answer to %s: %w", dashboard.query(round), err)
		}
	}
	v.rounds++
	return nil
}

func (v *viewTimes) figures() []report.Figure {
	figures := []report.Figure{{Name: "building the view, s", Value: v.build.Seconds()}}
	for i, dashboard := range dashboards {
		figures = append(figures,
			report.Figure{Name: dashboard.name + ", ms", Value: milliseconds(v.aided[i]) / float64(v.rounds)},
			report.Figure{Name: dashboard.name + " without the view, ms", Value: milliseconds(v.unaided[i]) / float64(v.rounds)})
	}
	return figures
}
