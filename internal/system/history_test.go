package system

import (
	"cmp"
	"errors"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

func TestHistoryKeepsTheLatestWithinItsBounds(t *testing.T) {
	const writers, each = 4, 3 * recentQueries / 4
	history, long := NewHistory(writers/2), strings.Repeat("€", slowTextBytes)
	var running sync.WaitGroup
	for writer := range uint32(writers) {
		running.Go(func() {
			for i := range int64(each) {
				history.AddQuery(writer, &Query{Text: long, ReturnedRows: i}, errors.New(long), i%16 == 0)
			}
		})
	}
	running.Wait()
	byNumber := func(a, b Query) int { return cmp.Compare(a.ReturnedRows, b.ReturnedRows) }
	recent, slow := history.recent.sorted(byNumber), history.slow.sorted(byNumber)
	if len(recent) != recentQueries || len(slow) != slowQueries {
		t.Fatalf("kept %d recent and %d slow statements", len(recent), len(slow))
	}
	if oldest := recent[0].ReturnedRows; oldest != each-recentQueries/writers {
		t.Errorf("the oldest that was kept is number %d", oldest)
	}
	for text, most := range map[string]int{recent[0].Text: recentTextBytes, slow[0].Text: slowTextBytes, slow[0].message: messageBytes} {
		if len(text) > most || len(text) <= most-utf8.UTFMax || !utf8.ValidString(text) {
			t.Errorf("a text of at most %d bytes has %d, or a broken character", most, len(text))
		}
	}
}
