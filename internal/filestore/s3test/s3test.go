// Package s3test starts an S3 service for a test, behind a front that counts bytes and injects faults.
//
// The service is gofakes3, in memory. If TIDEMARK_TEST_S3 holds a URL such as http://key:secret@127.0.0.1:9000,
// it is that server, on which each test gets a bucket of its own.
package s3test

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"tidemark/internal/filestore"
)

// A Fault is what happens to a request.
type Fault int

// The faults.
const (
	None     Fault = iota
	Throttle       // 503 SlowDown, which clients retry
	Deny           // 403 AccessDenied, which fails at once
	Drop           // the connection closes before the request is served
	Cut            // the connection closes halfway through the first write of the reply's body
)

// A Server is a service with one empty bucket. It stops when its test ends.
type Server struct {
	Config filestore.S3Config
	Bucket string
	Store  *filestore.S3

	Requests, Downloaded, Uploaded atomic.Int64 // the last two count the bytes of bodies

	service http.Handler
	faults  atomic.Pointer[func(*http.Request) Fault]
}

// Start starts a server.
func Start(t testing.TB) *Server {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	s := &Server{Bucket: "test-" + strings.ToLower(rand.Text()), service: gofakes3.New(s3mem.New()).Server()}
	s.Config = filestore.S3Config{Region: "us-east-1", AccessKey: "test-access-key", SecretKey: "test-secret-key", PathStyle: true}
	if address := os.Getenv("TIDEMARK_TEST_S3"); address != "" {
		target, err := url.Parse(address)
		check(err)
		s.Config.AccessKey = target.User.Username()
		s.Config.SecretKey, _ = target.User.Password()
		proxy := httputil.NewSingleHostReverseProxy(target) // keeps the Host header, which is signed
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		proxy.Transport = &http.Transport{DisableCompression: true}
		s.service = proxy
	}
	front := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(front.Close)
	s.Config.Endpoint = front.URL

	keys := credentials.NewStaticV4(s.Config.AccessKey, s.Config.SecretKey, "")
	client, err := minio.New(front.Listener.Addr().String(), &minio.Options{Creds: keys, Region: s.Config.Region})
	check(err)
	check(client.MakeBucket(t.Context(), s.Bucket, minio.MakeBucketOptions{}))
	s.Store, err = filestore.NewS3(s.Config, s.Bucket)
	check(err)
	return s
}

// Properties returns what a statement needs to reach the server, as a list in SQL without parentheses.
func (s *Server) Properties() string {
	return fmt.Sprintf(`"s3.endpoint" = %q, "s3.region" = %q, "s3.access_key" = %q, "s3.secret_key" = %q, "use_path_style" = "true"`,
		s.Config.Endpoint, s.Config.Region, s.Config.AccessKey, s.Config.SecretKey)
}

// Inject has choose, which is called concurrently, decide the fault of each later request. Nil ends the faults.
func (s *Server) Inject(choose func(*http.Request) Fault) { s.faults.Store(&choose) }

// FailNext gives the next n requests a fault.
func (s *Server) FailNext(n int, fault Fault) {
	var seen atomic.Int64
	s.Inject(func(*http.Request) Fault {
		if seen.Add(1) <= int64(n) {
			return fault
		}
		return None
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.Requests.Add(1)
	fault := None
	if choose := s.faults.Load(); choose != nil && *choose != nil {
		fault = (*choose)(r)
	}
	switch fault {
	case Throttle:
		refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
	case Deny:
		refuse(w, r, http.StatusForbidden, "AccessDenied")
	case Drop:
		panic(http.ErrAbortHandler)
	default:
		s.Uploaded.Add(max(r.ContentLength, 0))
		s.service.ServeHTTP(&reply{ResponseWriter: w, sent: &s.Downloaded, cut: fault == Cut}, r)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
}

type reply struct {
	http.ResponseWriter
	sent *atomic.Int64
	cut  bool
}

func (r *reply) Write(p []byte) (int, error) {
	if r.cut {
		_, _ = r.ResponseWriter.Write(p[:len(p)/2])
		_ = http.NewResponseController(r.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	r.sent.Add(int64(len(p)))
	return r.ResponseWriter.Write(p)
}
