package hive

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"

	"tidemark/internal/files"
	"tidemark/internal/hive/hivetest"
)

func TestTypes(t *testing.T) {
	for text, want := range map[string]string{
		"decimal": "DECIMAL(10,0)", "decimal(38,4)": "DECIMAL(38,4)", "char(3)": "VARCHAR(12)", "varchar(65535)": "STRING", "timestamp": "DATETIME(6)",
		"map<string,array<decimal(5,2)>>": "MAP<STRING,ARRAY<DECIMAL(5,2)>>", "array<int,int>": "", "array<": "", "void": "", "varchar(x)": "",
	} {
		if got, known := typeOf(text, 0); known != (want != "") || known && got.String() != want {
			t.Errorf("%s: got %s, %v", text, got, known)
		}
	}
}

func FuzzTypeOf(f *testing.F) {
	f.Add("struct<a:map<int,varchar(3)>,`b`:array<decimal(9,2)>>")
	f.Fuzz(func(t *testing.T, text string) {
		if got, known := typeOf(text, 0); known && got.String() == "" {
			t.Errorf("%q has no name", text)
		}
	})
}

// listen serves each connection by a function, which must close it.
func listen(t *testing.T, serve func(net.Conn)) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve(conn)
		}
	}()
	return listener.Addr().String()
}

func catalogAt(t *testing.T, uris string) *Catalog {
	t.Helper()
	c, err := NewCatalog(files.Env{}, "lake", map[string]string{"type": "hms", "hive.metastore.uris": uris})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheNextMetastoreTakesOver(t *testing.T) {
	metastore := hivetest.Start(t)
	metastore.Put(hivetest.Table{Database: "sea", Name: "calls"})
	other := listen(t, func(conn net.Conn) {
		_, _ = conn.Write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
		_ = conn.Close()
	})
	if names, err := catalogAt(t, "thrift://"+other+", "+metastore.URI).Databases(t.Context()); !slices.Equal(names, []string{"sea"}) {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestASilentMetastoreCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent := listen(t, func(conn net.Conn) {
		cancel()
		<-t.Context().Done()
		_ = conn.Close()
	})
	if _, err := catalogAt(t, "thrift://"+silent).Databases(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
