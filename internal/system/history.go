package system

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tidemark/internal/listing"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// How many entries the logs keep, and how many bytes of each text.
const (
	recentQueries = 8192
	slowQueries   = 1024
	recentLoads   = 4096 // and as many batches of jobs
	mostShards    = 128

	recentTextBytes = 1 << 10
	slowTextBytes   = 16 << 10
	messageBytes    = 512
)

// History holds the latest statements and loads of a node. It is safe for concurrent use.
type History struct {
	recent, slow ring[Query]
	loads        ring[Load]
}

// NewHistory returns one that so many workers can add to at once.
func NewHistory(workers int) *History {
	shards := min(2*workers, mostShards)
	return &History{
		recent: newRing[Query](shards, recentQueries/shards),
		slow:   newRing[Query](1, slowQueries),
		loads:  newRing[Load](2, recentLoads),
	}
}

// Run is what a statement and a load that have ended have in common.
type Run struct {
	Client
	Began time.Time
	Took  time.Duration

	code    sqlerr.Code // 0 after a success
	message string
}

// RunSince returns that of work which ends now.
func RunSince(began time.Time, client Client) Run {
	return Run{Client: client, Began: began, Took: time.Since(began)}
}

func (r Run) run() Run { return r }

func (r Run) succeeded() bool { return r.code == 0 }

func (r *Run) setError(err error) {
	if err != nil {
		r.code, r.message = sqlerr.CodeOf(err), clip(err.Error(), messageBytes)
	}
}

// clip returns the start of a text, in a form that does not keep the rest in memory.
func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return strings.Clone(text[:bytes])
}

// Query is a statement that has ended.
type Query struct {
	Run
	ConnectionID uint32
	// Text may hold secrets.
	Text                       string
	ReturnedRows, AffectedRows int64
}

// AddQuery records a statement, and may change q. A session always gives the same number as the writer.
func (h *History) AddQuery(writer uint32, q *Query, err error, slow bool) {
	q.setError(err)
	if slow {
		q.Text = clip(q.Text, slowTextBytes)
		h.slow.add(writer, q)
	}
	q.Text = clip(q.Text, recentTextBytes)
	h.recent.add(writer, q)
}

// Load is a Stream Load, a LOAD DATA or a batch of a job that has ended.
type Load struct {
	Run
	Table, Label, Job string
	TxnID             int64
	TwoPhase          bool
	load.Counts
	// ErrorLog is the id of the log of rejected rows, if there is one.
	ErrorLog string
}

// AddLoad records a load, and may change l.
func (h *History) AddLoad(l *Load, err error) {
	if l.setError(err); err != nil {
		l.Loaded = 0
	}
	for _, name := range []*string{&l.Database, &l.Table, &l.Label} {
		*name = strings.Clone(clip(*name, messageBytes)) // it may be a part of a request of any size
	}
	var part uint32
	if l.Job != "" { // batches never stop, and would push out all else
		part = 1
	}
	h.loads.add(part, l)
}

type logged interface {
	work
	run() Run
}

// logTable lists a log from its oldest entry on. Its own columns go between those that all logs have.
func logTable[R logged](r *Request, log *ring[R], message func(R) string, own ...listing.Column[R]) listing.Listing {
	const microseconds = 6
	succeeded := func(row R) bool { return row.run().succeeded() }
	columns := slices.Concat([]listing.Column[R]{
		listing.Typed("START_TIME", types.DateTimeOf(microseconds), func(row R) types.Value {
			return types.IntValue(types.DateTimeAt(row.run().Began.In(r.Zone), microseconds))
		}),
		listing.Typed("DURATION_MS", types.DecimalOf(18, 3), func(row R) types.Value { return types.IntValue(row.run().Took.Microseconds()) }),
	}, clientColumns[R](), own, []listing.Column[R]{
		listing.Int("ERROR_CODE", func(row R) sqlerr.Code { return row.run().code }).NullIf(succeeded),
		listing.Text("ERROR_MESSAGE", message).NullIf(succeeded),
	})
	return ofVisibleWork(r, columns, func() []R {
		return log.sorted(func(a, b R) int { return a.run().Began.Compare(b.run().Began) })
	})
}

// errorText withholds the error of a statement that holds a secret, which it might quote.
func (q Query) errorText() string {
	if sql.WithoutSecrets(q.Text) != q.Text {
		return sql.Masked
	}
	return q.message
}

func queriesTable(r *Request, log *ring[Query]) listing.Listing {
	return logTable(r, log, Query.errorText,
		listing.Int("CONNECTION_ID", func(q Query) uint32 { return q.ConnectionID }).NullIf(func(q Query) bool { return q.ConnectionID == 0 }),
		listing.Text("QUERY", func(q Query) string { return sql.WithoutSecrets(q.Text) }),
		listing.Int("RETURNED_ROWS", func(q Query) int64 { return q.ReturnedRows }),
		listing.Int("AFFECTED_ROWS", func(q Query) int64 { return q.AffectedRows }),
	)
}

func recentQueriesTable(r *Request) listing.Listing { return queriesTable(r, &r.Server.History.recent) }

func slowQueriesTable(r *Request) listing.Listing { return queriesTable(r, &r.Server.History.slow) }

func (l Load) state() string {
	switch {
	case !l.succeeded():
		return "FAILED"
	case l.TwoPhase:
		return "PRECOMMITTED"
	}
	return "COMMITTED"
}

func loadsTable(r *Request) listing.Listing {
	return logTable(r, &r.Server.History.loads, func(l Load) string { return l.message },
		listing.TextOrNull(tableName, func(l Load) string { return l.Table }),
		listing.TextOrNull("JOB_NAME", func(l Load) string { return l.Job }),
		listing.TextOrNull("LABEL", func(l Load) string { return l.Label }),
		listing.Int("TXN_ID", func(l Load) int64 { return l.TxnID }).NullIf(func(l Load) bool { return l.TxnID == 0 }),
		listing.Text("STATE", Load.state),
		listing.Int("LOADED_ROWS", func(l Load) int64 { return l.Loaded }),
		listing.Int("REJECTED_ROWS", func(l Load) int64 { return l.Rejected }),
		listing.Int("UNSELECTED_ROWS", func(l Load) int64 { return l.Unselected }),
		listing.TextOrNull("ERROR_LOG", func(l Load) string { return l.ErrorLog }),
	)
}
