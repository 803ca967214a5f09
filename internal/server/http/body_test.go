package http

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestCompressedBodies(t *testing.T) {
	f := newFixture(t, plainRows)
	body := gzipped("1,a,1\n2,") + gzipped("b,2")
	reply := f.load(body, commas, "compress_type: GZ", "Content-Encoding: anything")
	if f.counts(reply, 2, 0, 0); reply.LoadBytes != int64(len(body)) {
		t.Errorf("got %+v", reply)
	}
	f.counts(f.load(body, commas, "Content-Encoding: gzip"), 2, 0, 0)
	f.counts(f.load("", "compress_type: zstd"), 0, 0, 0)
	f.counts(f.load(gzipped(""), "compress_type: gz"), 0, 0, 0)
	f.fails(f.load(body[:len(body)-1], commas, "compress_type: gz"), "cut off")
	f.expect("SELECT count(*) FROM t", "4")
}

func TestGroupCommit(t *testing.T) {
	f := newFixture(t, versioned)
	for header, grouped := range map[string]bool{
		"comment: x": true, "label: own": false, "partial_columns: true": false, "group_commit: off_mode": false,
	} {
		reply := f.load("1,a,1", commas, "group_commit: ASYNC_MODE", header)
		if f.succeeds(reply); reply.GroupCommit != grouped || strings.HasPrefix(reply.Label, "group_commit_") != grouped {
			t.Errorf("%s: got %+v", header, reply)
		}
	}
	f.expect("SET group_commit = Sync_Mode; INSERT INTO t VALUES (2, 'b', 1); SELECT @@group_commit, count(*) FROM t", "sync_mode|2")
}

func (r *rawLoad) sendChunk(text string) { r.send(fmt.Sprintf("%x\r\n%s\r\n", len(text), text)) }

func TestALoadFailsWhileItsClientRests(t *testing.T) {
	f := newFixture(t, versioned)
	load := f.open(commas, "label: stream", "Expect: 100-continue", "Transfer-Encoding: chunked")
	load.reply()
	load.sendChunk("x,y,z\n" + strings.Join(manyChunks(100_000), ""))
	for deadline := time.Now().Add(time.Minute); f.load("", "label: stream").Status != "Success"; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the label is still taken")
		}
	}
	for range 20 {
		load.sendChunk(strings.Repeat("1,a,1\n", 100_000))
	}
	load.sendChunk("")
	f.fails(load.reply(), "^line 1: ")
}
