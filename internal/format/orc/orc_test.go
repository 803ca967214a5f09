package orc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/format/columnar/columnartest"
	"tidemark/internal/types"
)

type streams = [streamKinds][]byte

// stamps stores instants as a writer in a zone does.
func stamps(t *testing.T, zoneName string, instants ...time.Time) streams {
	zone, err := types.LoadZone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	var seconds, fractions []int64
	for _, instant := range instants {
		seconds = append(seconds, instant.UnixMilli()/1000-time.Date(2015, 1, 1, 0, 0, 0, 0, zone).Unix())
		fractions = append(fractions, int64(instant.Nanosecond())<<3)
	}
	return streams{dataStream: literals(true, seconds...), secondaryStream: literals(false, fractions...)}
}

func TestValues(t *testing.T) {
	winter, summer := time.Date(2026, 1, 10, 12, 0, 0, 999_999_600, time.UTC), time.Date(2026, 7, 10, 12, 0, 0, 0, time.UTC)
	early := time.Date(1960, 1, 10, 12, 0, 0, 5e8, time.UTC)
	decimals := binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(nil, 15), -12345), 7)
	for name, c := range map[string]struct {
		file testFile
		want string
	}{
		"a falling run of version 1": {testFile{rows: 4, kind: intKind, streams: streams{dataStream: {1, 0xfe, 2}}}, "1|-1|-3|-5"},
		"a short repeat":             {testFile{rows: 3, kind: intKind, encoding: withRunsV2, streams: streams{dataStream: {0x08, 1, 1}}}, "-129|-129|-129"},
		"falling deltas": {
			testFile{rows: 4, kind: intKind, encoding: withRunsV2, streams: streams{dataStream: {0xc6, 3, 40, 3, 0x5f}}}, "20|18|13|-2",
		},
		"a patch over a negative base": {
			testFile{rows: 3, kind: intKind, encoding: withRunsV2, streams: streams{dataStream: {0x86, 2, 0x05, 0x21, 0x85, 0x01, 0x20, 0x43}}}, "-5|44|-3",
		},
		"decimals of their own scales": {
			testFile{rows: 3, kind: decimalKind, precision: 9, scale: 2, streams: streams{dataStream: decimals, secondaryStream: literals(true, 1, 3, -2)}},
			"1.50|-12.35|700.00",
		},
		"a filled CHAR": {
			testFile{rows: 3, kind: charKind, streams: streams{dataStream: []byte("a   b c  "), lengthStream: literals(false, 3, 4, 2)}}, "a| b c|",
		},
		"a dictionary of nothing": {
			testFile{rows: 2, kind: stringKind, encoding: withDictionary, streams: streams{presentStream: {0xff, 0}}}, "NULL|NULL",
		},
		"the writer's clock": {
			testFile{rows: 3, kind: timestampKind, zone: "America/Chicago", streams: stamps(t, "America/Chicago", winter, summer, early)},
			"2026-01-10 06:00:01.000000|2026-07-10 07:00:00.000000|1960-01-10 06:00:00.500000",
		},
		"a writer at an offset": {
			testFile{rows: 1, kind: timestampKind, zone: "GMT+05:30", streams: stamps(t, "+05:30", summer)}, "2026-07-10 17:30:00.000000",
		},
		"an instant": {testFile{rows: 1, kind: instantKind, zone: "Asia/Tokyo", streams: stamps(t, "UTC", summer)}, "2026-07-10 13:00:00.000000"},
		"Julian days": {
			testFile{rows: 3, kind: dateKind, julian: true, streams: streams{dataStream: literals(true, -719164, -141428, -141427)}},
			"0001-01-01|1582-10-04|1582-10-15",
		},
	} {
		for _, c.file.blockBytes = range []int{0, 3} {
			load := columnartest.Load{Format: Format{}, Zone: time.FixedZone("", 3600)}
			err := load.Read(c.file.write())
			if got := strings.Join(load.Columns["v"], "|"); got != c.want || err != nil {
				t.Errorf("%s: got %s (%v), want %s", name, got, err, c.want)
			}
		}
	}
}

func TestAValueOutsideItsTypeIsRejectedOrNull(t *testing.T) {
	data := testFile{rows: 3, kind: dateKind, streams: streams{dataStream: literals(true, 0, math.MaxInt32, 1)}}.write()
	load := columnartest.Load{Format: Format{}}
	err := load.Read(data)
	if err != nil || len(load.Rejects) != 1 || load.Rejects[0].Line != 2 || !strings.Contains(load.Rejects[0].Reason.Error(), "2147483647 is out of range for DATE") {
		t.Errorf("got %v, %v", load.Rejects, err)
	}
	load.Lenient = true
	if err := load.Read(data); err != nil || !slices.Equal(load.Columns["v"], []string{"1970-01-01", "NULL", "1970-01-02"}) {
		t.Errorf("got %v, %v", load.Columns, err)
	}
}

func TestALargeStripeNeedsLittleMemory(t *testing.T) {
	const rows, width = 100_000, 120
	var text []byte
	for row := range rows {
		text = fmt.Appendf(text, "%0*d", width, row)
	}
	lengths := literals(false, slices.Repeat([]int64{width}, rows)...)
	file := testFile{rows: rows, kind: stringKind, blockBytes: 50_000, streams: streams{dataStream: text, lengthStream: lengths}}
	load := columnartest.Load{Format: Format{}}
	if err := load.Read(file.write()); err != nil || strings.Join(load.Columns["v"], "") != string(text) {
		t.Fatalf("the values differ: %v", err)
	}
	if peak := load.Peak; peak > rows*width/6 {
		t.Errorf("it took %d bytes", peak)
	}
}

func TestFalseClaimsAreRefused(t *testing.T) {
	one := literals(false, 1)
	for want, file := range map[string]testFile{
		"its footer claims 1099511627776 bytes":     {postscript: message{}.number(1, 1<<40)},
		"size of blocks claims 1073741824 bytes":    {blockBytes: 9, postscript: message{}.number(3, 1<<30)},
		"codec number 3":                            {postscript: message{}.number(2, 3)},
		"stripe 1 claims 1099511627776 rows":        {rows: 1 << 40},
		"'v' in stripe 1: before byte 5: the data":  {rows: 1 << 30, kind: intKind, streams: streams{dataStream: one}},
		"dictionary claims 1073741824 entries":      {rows: 1 << 30, kind: stringKind, encoding: withDictionary, entries: 1 << 30},
		"a string claims 1099511627776 bytes":       {rows: 1, kind: stringKind, streams: streams{lengthStream: literals(false, 1<<40)}},
		"it needs 32 MiB of memory":                 {rows: 1, kind: stringKind, streams: streams{lengthStream: literals(false, 32<<20)}},
		"refers to entry 1 of a dictionary of 0":    {rows: 1, kind: stringKind, encoding: withDictionary, streams: streams{dataStream: one}},
		"writer is in an unknown time zone 'Atlan'": {rows: 1, kind: timestampKind, zone: "Atlan"},
		"more than 128 bits": {
			rows: 1, kind: decimalKind, streams: streams{dataStream: bytes.Repeat([]byte{0xff}, 30), secondaryStream: one},
		},
	} {
		load := columnartest.Load{Format: Format{}}
		if err := load.Read(file.write()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzStreams reaches the decoders of values, which changes to a whole file seldom do.
func FuzzStreams(f *testing.F) {
	f.Add(uint8(intKind), uint8(withRunsV2), uint16(3), []byte{0x86, 2, 0x05, 0x21, 0x85, 0x01, 0x20, 0x43}, []byte{}, []byte{})
	f.Add(uint8(stringKind), uint8(withDictionary), uint16(3), []byte{0, 0, 1}, []byte{0, 0, 1}, []byte{0, 0xff})
	f.Add(uint8(decimalKind), uint8(0), uint16(3), []byte{1, 2, 3}, []byte{0, 0, 1}, []byte{})
	f.Fuzz(func(t *testing.T, k, encoding uint8, rows uint16, data, extra, present []byte) {
		file := testFile{rows: int(rows), kind: kind(k) % (instantKind + 1), encoding: int(encoding & 3), entries: int(encoding >> 2), julian: true, zone: "Asia/Tokyo"}
		file.streams = streams{presentStream: present, dataStream: data, lengthStream: extra, dictionaryStream: data, secondaryStream: extra}
		load := columnartest.Load{Format: Format{}}
		if err := load.Read(file.write()); err != nil && strings.Contains(err.Error(), "internal error") {
			t.Fatal(err)
		}
	})
}
