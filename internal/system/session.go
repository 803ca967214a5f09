package system

import (
	"fmt"
	"time"

	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Variable is a system variable as text.
type Variable struct {
	Name, Value string
}

func showVariables(r *Request) (listing.Listing, error) {
	return listing.Of([]listing.Column[Variable]{
		listing.Text("Variable_name", func(v Variable) string { return v.Name }),
		listing.Text("Value", func(v Variable) string { return v.Value }),
	}, r.Session.ListVariables(r.Global)...), nil
}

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

// Process is a connection at one moment.
type Process struct {
	ID                   int64
	User, Host, Database string
	Running              bool
	// Since is when the last statement began or ended.
	Since time.Time
	// Text may hold secrets.
	Text string
}

// briefText is how many characters of a statement are shown without FULL.
const briefText = 100

func showProcessList(r *Request) (listing.Listing, error) {
	return listing.Of([]listing.Column[Process]{
		listing.Int("Id", func(p Process) int64 { return p.ID }),
		listing.Text("User", func(p Process) string { return p.User }),
		listing.Text("Host", func(p Process) string { return p.Host }),
		listing.TextOrNull("Db", func(p Process) string { return p.Database }),
		listing.Flag("Command", "Query", "Sleep", func(p Process) bool { return p.Running }),
		listing.Int("Time", func(p Process) time.Duration { return time.Since(p.Since) / time.Second }),
		listing.Text("Info", func(p Process) string {
			if r.Full {
				return sql.WithoutSecrets(p.Text)
			}
			return fmt.Sprintf("%.*s", briefText, sql.WithoutSecrets(p.Text))
		}).NullIf(func(p Process) bool { return !p.Running }),
	}, r.Session.ListProcesses()...), nil
}
