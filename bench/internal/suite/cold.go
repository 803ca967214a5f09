package suite

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"tidemark/bench/internal/engine"
	"tidemark/bench/internal/report"
)

const bucketName = "bench"

// bucket is S3 in this process's memory. It counts what it sends.
type bucket struct {
	*httptest.Server
	sent, requests atomic.Int64
}

type countingReply struct {
	http.ResponseWriter
	sent *atomic.Int64
}

func (r countingReply) Write(p []byte) (int, error) {
	r.sent.Add(int64(len(p)))
	return r.ResponseWriter.Write(p)
}

func startBucket() (*bucket, error) {
	b, objects := new(bucket), s3mem.New()
	if err := objects.CreateBucket(bucketName); err != nil {
		return nil, err
	}
	service := gofakes3.New(objects).Server()
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		service.ServeHTTP(countingReply{w, &b.sent}, r)
	}))
	return b, nil
}

// measureCold moves the tables to a bucket, and compares the queries with what they took before.
func (w *Workload) measureCold(e *engine.Engine, hot timings) ([]report.Figure, error) {
	b, err := startBucket()
	if err != nil {
		return nil, err
	}
	defer b.Close()
	start := time.Now()
	stored, err := w.cool(e, b)
	if err != nil {
		return nil, err
	}
	figures := []report.Figure{{Name: "moving to the bucket, s", Value: time.Since(start).Seconds()}}
	for _, query := range w.definition.Selective {
		if err := w.restart(e, engine.Threads); err != nil {
			return nil, err
		}
		sent, requests := b.sent.Load(), b.requests.Load()
		result, err := e.Query(query)
		if sent, requests = b.sent.Load()-sent, b.requests.Load()-requests; err != nil {
			return nil, err
		}
		log.Printf("uncached: %d rows, %d requests, %d of %d bytes: %s", len(result.Rows), requests, sent, stored, query)
		name := fmt.Sprintf("selective query %d, uncached: %% of the table fetched", len(figures))
		figures = append(figures, report.Figure{Name: name, Value: 100 * float64(sent) / float64(stored)})
	}
	if err := w.restart(e, engine.Threads); err != nil {
		return nil, err
	}
	first, err := w.runEach(e)
	if err != nil {
		return nil, err
	}
	log.Printf("so far: %d requests, %d bytes", b.requests.Load(), b.sent.Load())
	warm, err := w.warmTimes(e)
	if err != nil {
		return nil, err
	}
	return append(figures,
		report.Figure{Name: "first runs: time on cold data / on hot", Value: w.compare("cold, first", first, hot.first)},
		report.Figure{Name: "warm: time on cold data / on hot", Value: w.compare("cold", warm, hot.warm)}), nil
}

// cool returns the bytes of the tables, once all are in the bucket.
func (w *Workload) cool(e *engine.Engine, b *bucket) (stored int64, err error) {
	statements := []string{
		fmt.Sprintf(`CREATE RESOURCE bucket PROPERTIES ("type" = "s3", "s3.endpoint" = %q, "s3.bucket" = %q, "s3.access_key" = "a", "s3.secret_key" = "b")`,
			b.URL, bucketName),
		`CREATE STORAGE POLICY at_once PROPERTIES ("storage_resource" = "bucket", "cooldown_ttl" = "0")`,
	}
	for _, t := range w.data.Tables {
		statements = append(statements, fmt.Sprintf(`ALTER TABLE %s SET ("storage_policy" = "at_once")`, t.Name))
	}
	if _, err := e.Run(engine.SQL(statements...)...); err != nil {
		return 0, err
	}
	for _, t := range w.data.Tables {
		bytes, err := awaitCold(e, t.Name)
		if stored += bytes; err != nil {
			return 0, err
		}
	}
	return stored, nil
}

func awaitCold(e *engine.Engine, table string) (stored int64, _ error) {
	const localColumn, remoteColumn = 8, 9
	for deadline := time.Now().Add(10 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		tablets, err := e.Query("SHOW TABLETS FROM " + table)
		if err != nil {
			return 0, err
		}
		if slices.ContainsFunc(tablets.Rows, func(row []string) bool { return row[localColumn] != "0" }) {
			continue
		}
		for _, row := range tablets.Rows {
			var bytes int64
			if _, err := fmt.Sscan(row[remoteColumn], &bytes); err != nil {
				return 0, err
			}
			stored += bytes
		}
		return stored, nil
	}
	return 0, errors.New("the rows do not move")
}
