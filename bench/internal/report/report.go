// Package report prints measurements as a Markdown table.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tidemark/bench/internal/engine"
)

// Figure is one measurement. Less is better, unless it is a Rate.
type Figure struct {
	Name  string
	Value float64
}

// Rate ends the name of a figure of which more is better.
const Rate = ", per second"

// Column is what was measured of one engine.
type Column struct {
	Engine  engine.Kind
	Detail  string // follows the engine's name in the heading
	Figures []Figure
}

// Markdown lays out a row for each figure. If Tidemark ran beside a peer, a
// last column divides the best peer's figure by Tidemark's.
func Markdown(columns []Column) string {
	tidemark := slices.IndexFunc(columns, func(c Column) bool { return c.Engine == engine.Tidemark })
	compared := tidemark >= 0 && slices.ContainsFunc(columns, func(c Column) bool { return c.Engine.IsPeer() })

	heading := []string{""}
	var names []string
	for _, column := range columns {
		heading = append(heading, strings.TrimSpace(string(column.Engine)+" "+column.Detail))
		for _, figure := range column.Figures {
			if !slices.Contains(names, figure.Name) {
				names = append(names, figure.Name)
			}
		}
	}
	if compared {
		heading = append(heading, "best peer / Tidemark")
	}

	table := line(heading) + "| --- |" + strings.Repeat(" ---: |", len(heading)-1) + "\n"
	for _, name := range names {
		cells := []string{name}
		for _, column := range columns {
			cells = append(cells, format(column.value(name)))
		}
		if compared {
			cells = append(cells, ratio(columns, name, columns[tidemark].value(name)))
		}
		table += line(cells)
	}
	return table
}

// value is NaN for a figure that was not measured.
func (c Column) value(name string) float64 {
	for _, figure := range c.Figures {
		if figure.Name == name {
			return figure.Value
		}
	}
	return math.NaN()
}

func ratio(columns []Column, name string, tidemark float64) string {
	cost := func(value float64) float64 {
		if strings.HasSuffix(name, Rate) {
			return 1 / value
		}
		return value
	}
	best, peer := math.Inf(1), engine.Kind("")
	for _, column := range columns {
		if value := cost(column.value(name)); column.Engine.IsPeer() && value < best {
			best, peer = value, column.Engine
		}
	}
	if peer == "" || math.IsNaN(tidemark) {
		return ""
	}
	return fmt.Sprintf("%.2fx (%s)", best/cost(tidemark), peer)
}

// format keeps about three significant digits.
func format(value float64) string {
	decimals := 0
	switch {
	case math.IsNaN(value):
		return ""
	case value < 10:
		decimals = 2
	case value < 100:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func line(cells []string) string {
	return "| " + strings.Join(cells, " | ") + " |\n"
}
