package json

import (
	"fmt"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/types"
)

var debezium = Format{ByLine: true, LineEnd: "\n", Envelopes: &Envelopes{DeleteSign: "sign"}}

func event(operation, before, after, source string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"db":"shop",%s},"op":%q,"ts_ms":1}`, before, after, source, operation)
}

func TestEventsBecomeRows(t *testing.T) {
	request := requestFor(field("id", types.Int), field("name", types.String), field("sign", types.TinyInt), field(PositionField, types.BigInt))
	request.Keys = []int{0}
	const one, two, lsn = `{"id":1,"name":"a"}`, `{"ID":2,"name":"b"}`, `"lsn":70`
	for _, c := range []struct {
		message string
		want    []string
	}{
		{event("c", "null", one, lsn), []string{"1|a|0|70"}},
		{event("u", "null", one, lsn), []string{"1|a|0|70"}},
		{event("u", `{"id":1,"name":"z"}`, one, lsn), []string{"1|a|0|70"}},
		{event("u", one, two, lsn), []string{"1|a|1|70", "2|b|0|70"}},
		{event("d", `{"id":1,"name":"`+unavailable+`"}`, "null", lsn), []string{"1|NULL|1|70"}},
		{`{"schema":{"type":"struct"},"payload":` + event("r", "null", two, lsn) + "}", []string{"2|b|0|70"}},
		{event("r", "null", one, `"lsn":null`), []string{"1|a|0|0"}},
		{event("c", "null", one, `"file":"bin.000003","pos":5,"row":2`), []string{fmt.Sprint("1|a|0|", 3<<43+5<<11+2)}},
		{event("c", "null", one, `"file":"bin.000003","pos":5,"row":9000`), []string{fmt.Sprint("1|a|0|", 3<<43+6<<11-1)}},
		{"", nil}, {"null", nil}, {`{"schema":null,"payload":null}`, nil}, {event("m", "null", "null", lsn), nil},
		{event("c", "null", one, `"file":"bin.1","pos":4294967296`), []string{"...beyond the limit..."}},
		{event("c", "null", one, `"scn":"7"`), []string{"...no log position..."}},
		{event("d", `{"name":"a"}`, "null", lsn), []string{"...lacks the key 'id'"}},
		{event("u", one, `{"id":2,"name":"`+unavailable+`"}`, lsn), []string{"...REPLICA IDENTITY FULL"}},
		{event("c", "null", "null", lsn), []string{"no key..."}},
		{event("t", "null", "null", lsn), []string{"...TRUNCATE TABLE..."}},
		{event("x", "null", one, lsn), []string{"...unknown op 'x'"}},
		{one, []string{`...no "op"`}},
	} {
		var want []string
		for _, line := range []string{"1... ", "2... "} { // the second is matched, not walked
			for _, row := range c.want {
				want = append(want, line+row)
			}
		}
		expectRows(t, readAll(t, openMessages(t, debezium, c.message, c.message), request), want...)
	}

	request.Sequences = []int{1}
	got := readAll(t, openMessages(t, debezium, event("d", `{"id":1,"name":null}`, "null", lsn)), request)
	expectRows(t, got, "1! ...lacks the sequence 'name'...")
}

func TestEncodedValuesLoadRightOrAreRefused(t *testing.T) {
	named := func(name string) string { return `"type":"int64","name":"io.debezium.` + name + `"` }
	scaled := func(scale int) string {
		return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d","x":"y"}`, scale)
	}
	date, text, integer := types.Of(types.Date), types.Of(types.String), types.Of(types.BigInt)
	micros, money := types.Type{Kind: types.DateTime, Scale: 6}, types.Type{Kind: types.Decimal, Precision: 38, Scale: 2}
	for _, c := range []struct {
		schema, value string
		column        types.Type
		want          string
	}{
		{named("time.Date"), "19782", date, ": 2024-02-29"},
		{named("time.Date"), "-1", micros, ": 1969-12-31 00:00:00.000000"},
		{named("time.Date"), "19782", integer, ": 19782"},
		{named("time.Date"), "2147483647", date, "! ...valid date..."},
		{named("time.Timestamp"), "1709210096789", micros, ": 2024-02-29 12:34:56.789000"},
		{named("time.MicroTimestamp"), "-1", micros, ": 1969-12-31 23:59:59.999999"},
		{named("time.MicroTimestamp"), "9223372036825200000", micros, "! ...valid date..."},
		{named("time.NanoTimestamp"), "1709210096123456789", micros, ": 2024-02-29 12:34:56.123457"},
		{named("time.ZonedTimestamp"), `"2024-02-29T12:34:56.5Z"`, micros, ": 2024-02-29 12:34:56.500000"},
		{named("time.MicroTime"), "-3723000004", text, ": -01:02:03.000004"},
		{named("data.Bits"), `"AQI="`, integer, ": 513"},
		{named("data.VariableScaleDecimal"), `{"scale":1,"value":"MDk="}`, money, ": 1234.50"},
		{scaled(2), `"MDk="`, money, ": 123.45"},
		{scaled(3), `"+w=="`, text, ": -0.005"},
		{scaled(-2), `"AIA="`, integer, ": 12800"},
		{scaled(2), `"AQAAAAAAAAAA"`, money, ": 184467440737095516.16"},
		{scaled(2), `12.5`, money, ": 12.50"},
		{`"type":"string"`, `"1234"`, money, ": 1234.00"},
		{`"type":"bytes"`, `"aMOp"`, text, ": hé"},
		{`"type":"bytes"`, `"/w=="`, text, "! ...binary.handling.mode..."},
		{`"type":"array","items":{` + named("time.Date") + "}", "[19782, null]", types.ArrayOf(date), `: ["2024-02-29", null]`},
		{`"type":"array","items":{` + scaled(2) + "}", `["MDk=", "?"]`, types.ArrayOf(money), "! ...element 2: '?' is not base64"},
		{`"type":"string","name":"io.debezium.data.Json"`, `"{\"a\": [1]}"`, types.Of(types.JSON), `: {"a":[1]}`},
		{"", "[[19782]]", types.ArrayOf(types.ArrayOf(date)), `: [["2024-02-29"]]`},
		{"", `[1, "2"]`, text, `: [1, "2"]`},
		{"", "19782", date, ": 2024-02-29"},
		{"", "20240229", date, "! ...valid date..."},
		{"", "20240229123456", micros, "! field 'v': ...unit...unknown..."},
		{"", `"2024-02-29T12:34:56Z"`, micros, ": 2024-02-29 12:34:56.000000"},
		{"", `"12.5"`, money, ": 12.50"},
		{"", `"MDk="`, money, "! ...base64..."},
		{"", `"1234"`, money, "! ...base64..."},
		{"", `{"scale":2,"value":"MDk="}`, money, ": 123.45"},
	} {
		message := event("c", "null", `{"v":`+c.value+"}", `"lsn":1`)
		if c.schema != "" {
			message = `{"schema":{"fields":[{"fields":[{` + c.schema + `,"field":"v"}],"field":"after"}]},"payload":` + message + "}"
		}
		request := requestFor(format.Field{Name: "v", Type: c.column})
		request.Lenient = true // which must not make NULL of what was only not understood
		expectRows(t, readAll(t, openMessages(t, debezium, message, message), request), "1"+c.want, "2"+c.want)
	}
}
