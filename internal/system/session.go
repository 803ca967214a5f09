package system

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Variable is a system variable as text.
type Variable struct {
	Name, Value string
}

var variableColumns = []listing.Column[Variable]{
	listing.Text("Variable_name", func(v Variable) string { return v.Name }),
	listing.Text("Value", func(v Variable) string { return v.Value }),
}

func showVariables(r *Request) (listing.Listing, error) {
	return listing.Of(variableColumns, r.Session.ListVariables(r.Global)...), nil
}

func variablesTable(global bool) func(*Request) listing.Listing {
	return func(r *Request) listing.Listing {
		columns := listing.Renamed(variableColumns, "VARIABLE_NAME", "VARIABLE_VALUE")
		return listing.From(columns, func(*listing.Scan) []Variable { return r.Session.ListVariables(global) })
	}
}

func showStatus(r *Request) (listing.Listing, error) {
	processes := r.Session.OwnProcesses()
	connected := len(processes)
	running := len(slices.DeleteFunc(processes, func(p Process) bool { return !p.Running }))
	return listing.Of(variableColumns,
		Variable{"Threads_connected", strconv.Itoa(connected)},
		Variable{"Threads_running", strconv.Itoa(running)},
		Variable{"Uptime", strconv.Itoa(secondsSince(r.Server.Started))},
	), nil
}

func secondsSince(start time.Time) int { return int(time.Since(start) / time.Second) }

// Warning is something that a statement reports without failing.
type Warning struct {
	Code    sqlerr.Code
	Message string
}

func showWarnings(r *Request) (listing.Listing, error) {
	return listing.Of([]listing.Column[Warning]{
		listing.FixedText[Warning]("Level", "Warning"),
		listing.Int("Code", func(w Warning) sqlerr.Code { return w.Code }),
		listing.Text("Message", func(w Warning) string { return w.Message }),
	}, r.Session.ListWarnings()...), nil
}

// Client is who runs a statement or a load, from where, and in which database.
type Client struct {
	Principal      access.Principal
	Host, Database string
}

func (c Client) client() Client { return c }

// work is a row that describes something which a client does.
type work interface{ client() Client }

func clientColumns[R work]() []listing.Column[R] {
	return []listing.Column[R]{
		listing.Text("USER", func(row R) string { return row.client().Principal.Name }),
		listing.Text("HOST", func(row R) string { return row.client().Host }),
		listing.TextOrNull("DB", func(row R) string { return row.client().Database }),
	}
}

// ofVisibleWork lists those of some rows that are the user's own, or all of them to an administrator.
func ofVisibleWork[R work](r *Request, columns []listing.Column[R], rows func() []R) listing.Listing {
	return listing.From(columns, func(*listing.Scan) []R { return visibleWork(r, rows()) })
}

func visibleWork[R work](r *Request, rows []R) []R {
	return slices.DeleteFunc(rows, func(row R) bool { return !r.Rights.SeesWorkOf(row.client().Principal) })
}

// Process is a connection at one moment.
type Process struct {
	Client
	ID      int64
	Running bool
	// Since is when the last statement began or ended.
	Since time.Time
	// Text may hold secrets.
	Text string
}

// briefText is how many characters of a statement SHOW PROCESSLIST gives without FULL.
const briefText = 100

func processColumns(full bool) []listing.Column[Process] {
	columns := []listing.Column[Process]{listing.Int("ID", func(p Process) int64 { return p.ID })}
	return append(append(columns, clientColumns[Process]()...),
		listing.Flag("COMMAND", "Query", "Sleep", func(p Process) bool { return p.Running }),
		listing.Int("TIME", func(p Process) int { return secondsSince(p.Since) }),
		listing.Flag("STATE", "executing", "", func(p Process) bool { return p.Running }),
		listing.Text("INFO", func(p Process) string {
			if full {
				return sql.WithoutSecrets(p.Text)
			}
			return fmt.Sprintf("%.*s", briefText, sql.WithoutSecrets(p.Text))
		}).NullIf(func(p Process) bool { return !p.Running }),
	)
}

func showProcessList(r *Request) (listing.Listing, error) {
	columns := listing.Renamed(processColumns(r.Full), "Id", "User", "Host", "Db", "Command", "Time", "State", "Info")
	return visibleProcesses(r, columns), nil
}

func processListTable(r *Request) listing.Listing {
	return visibleProcesses(r, processColumns(true))
}

func visibleProcesses(r *Request, columns []listing.Column[Process]) listing.Listing {
	return listing.From(columns, func(scan *listing.Scan) []Process { return visibleWork(r, r.Session.ListProcesses(scan.Context())) })
}
