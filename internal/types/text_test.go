package types

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"tidemark/internal/types/itoa"
)

func TestCalendarMatchesTheStandardLibrary(t *testing.T) {
	for date := int64(MinDate); date <= MaxDate; date++ {
		at := time.Unix(date*SecondsPerDay, 0).UTC()
		wantYear, wantMonth, wantDay := at.Date()
		year, month, day := Civil(date)
		back, ok := MakeDate(year, month, day)
		if year != wantYear || month != int(wantMonth) || day != wantDay || !ok || back != date ||
			(Weekday(date)+1)%7 != int(at.Weekday()) {
			t.Fatalf("%s: got %d-%d-%d, weekday %d, and back %d, %t", at, year, month, day, Weekday(date), back, ok)
		}
		if _, hasNext := MakeDate(year, month, day+1); hasNext == (at.Add(24*time.Hour).Day() == 1) {
			t.Fatalf("%s: the month ends on the wrong day", at)
		}
	}
}

func TestSpellings(t *testing.T) {
	const refused = ""
	tokyo, err := LoadZone("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	for typ, cases := range map[Type]map[string]string{
		Of(Boolean): {"ON": "1", "F": "0", "no": "0", "2": refused, "": refused, "truer": refused},
		Of(TinyInt): {"-128": "-128", "+07\t": "7", "128": refused, "5.000": "5", "5.01": refused, "1e1": refused, "-": refused},
		Of(BigInt):  {"-9223372036854775808": "-9223372036854775808", "9223372036854775808": refused},
		DecimalOf(5, 2): {
			"8.": "8.00", "-.125": "-0.13", "999.995": refused, "12e-3": "0.01", "0e99999999999": "0.00", ".": refused, "1e": refused,
		},
		Of(Double): {
			"1e16": "1e+16", "0.0001": "0.0001", "0.00009": "9e-05", "-INF": "-Infinity", "nan": "NaN",
			"1e999": refused, "0x10": refused, "1_0": refused,
		},
		Of(Float): {"0.0001": "0.0001", "9999999": "9999999", "10000000": "1e+07", "0.3": "0.3", "1e39": refused},
		Of(Date): {
			"2031/5/7": "2031-05-07", "310507": "2031-05-07", "99-1-1": "1999-01-01", "2031-05-07 23:59:59.9": "2031-05-07",
			"2031-05-07T20:00Z": "2031-05-08", "2100-02-29": refused, "2031-00-10": refused, "2031-05-071": refused, "2031": refused,
		},
		DateTimeOf(2): {
			"2031-12-31 23:59:59.995": "2032-01-01 00:00:00.00", "20310507080910.5": "2031-05-07 08:09:10.50",
			"1969-12-31 23:59:59.125": "1969-12-31 23:59:59.13", "2031-5-7 8": "2031-05-07 08:00:00.00",
			"2031-05-07 08:00:00-03:30": "2031-05-07 20:30:00.00", "2031-07-01 08:00:00 Europe/Lisbon": "2031-07-01 16:00:00.00",
			"9999-12-31 23:59:59.999": refused, "2031-05-07 24:00:00": refused, "2031-05-07 08:00:00 Local": refused,
		},
		TimeOf(0):    {"-838:59:59": "-838:59:59", "839:00:00": refused, "1:2": "01:02:00"},
		VarcharOf(3): {"aé": "aé", "éé": refused},
	} {
		for text, want := range cases {
			got := refused
			if v, err := Parse(typ, []byte(text), ParseOptions{Fractions: ZeroFractions, Zone: tokyo}); err == nil {
				got = string(AppendText(nil, typ, v))
			}
			if got != want {
				t.Errorf("%q as %s: got %q, want %q", text, typ, got, want)
			}
		}
	}
}

func TestTextReadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 50000 {
		precision := 1 + r.IntN(MaxPrecision)
		typ := []Type{
			Of(SmallInt), Of(BigInt), Of(LargeInt), DecimalOf(precision, r.IntN(precision+1)),
			Of(Date), DateTimeOf(r.IntN(7)), TimeOf(r.IntN(7)), Of(Double),
		}[r.IntN(8)]
		v := Value{Int: randomInt128(r)}
		for typ.Class() == Integral && !typ.Holds(v.Int) {
			v.Int, _ = Rescale(v.Int, -1, TowardZero)
		}
		if typ.Kind == Double {
			v = Value{Float: math.Float64frombits(r.Uint64())}
		}
		text := AppendText(nil, typ, v)
		if back, err := Parse(typ, text, ParseOptions{}); err != nil || Compare(typ.Class(), back, v) != 0 {
			t.Fatalf("%s %v printed as %s and read back as %v, %v", typ, v, text, back, err)
		}
	}
}

func TestCommonShapesTakeTheShortWay(t *testing.T) {
	for _, text := range []string{"2039-12-29 19:59:09.25", "2039-12-29T19:59:09Z"} {
		if _, _, ok := parsePlainMoment([]byte(text), nil); !ok {
			t.Errorf("%s was left to the general parser", text)
		}
	}
	for typ, text := range map[Type]string{
		Of(Int): " -12 ", DecimalOf(30, 2): "1.2345e3", Of(Date): "31/5/7", DateTimeOf(3): "2031-05-07T08:09:10+02:00", Of(Boolean): "True",
	} {
		parser, bytes := NewParser(typ, ParseOptions{}), []byte(text)
		if allocations := testing.AllocsPerRun(10, func() { parser.Int128(bytes) }); allocations > 0 {
			t.Errorf("reading %q as %s allocates", text, typ)
		}
	}
}

func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"0", "-12.505", "1e-3", ".5", "999999999999999999", "-1700e-2", "123456789012345678901234567890.55"} {
		f.Add(seed, uint8(2))
	}
	f.Fuzz(func(t *testing.T, text string, scale uint8) {
		typ := DecimalOf(MaxPrecision, int(scale%(MaxPrecision+1)))
		v, err := Parse(typ, []byte(text), ParseOptions{})
		position, _ := LocateText([]byte(text), int(typ.Scale))
		n, valid := splitNumeral([]byte(text))
		if !valid && err == nil {
			t.Fatalf("%q was accepted", text)
		}
		if !valid || max(n.exponent, -n.exponent) > 500 {
			return
		}
		text = strings.TrimSpace(text)
		exact, _ := new(big.Rat).SetString(text)
		exact.Mul(exact, new(big.Rat).SetInt(bigPow10(int(typ.Scale))))
		want := roundRat(exact, HalfAway)
		fits := want.CmpAbs(bigPow10(MaxPrecision)) < 0
		if fits != (err == nil) || (fits && toBig(v.Int).Cmp(want) != 0) {
			t.Fatalf("%q as %s: got %s, %v; want %s", text, typ, v.Int, err, want)
		}
		if fits && (toBig(position.Floor).Cmp(roundRat(exact, Down)) != 0 || position.Exact != exact.IsInt()) {
			t.Fatalf("%q at scale %d is placed at %+v", text, typ.Scale, position)
		}
		wantFloat, floatErr := strconv.ParseFloat(text, 64)
		if got, ok := ParseFloat([]byte(text), Double); ok != (floatErr == nil) || got != wantFloat {
			t.Fatalf("%q as DOUBLE: got %g, want %g", text, got, wantFloat)
		}
	})
}

func FuzzDateTimes(f *testing.F) {
	for _, seed := range []string{"2031-05-07 08:09:10.123", "20310507", "31-5-7T8:9+0530", "0000-01-01 00:00:00",
		"2031-05-07T23:09:10Z", "0000-01-01 00:00:00.5Z", "2031-05-07 08:09:10.Z", "2031-05-07 08:09:10ZZ"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, zone := range []*time.Location{nil, time.UTC, time.FixedZone("east", 19800)} {
			seconds, fraction, ok := parseMoment([]byte(text), zone)
			if plain, plainFraction, isPlain := parsePlainMoment([]byte(text), zone); isPlain &&
				(!ok || plain != seconds || string(plainFraction) != string(fraction)) {
				t.Fatalf("the two parsers differ on %q in %s", text, zone)
			}
		}
		for _, typ := range []Type{Of(Date), DateTimeOf(0), DateTimeOf(6), TimeOf(3)} {
			if v, err := Parse(typ, []byte(text), ParseOptions{}); err == nil && !typ.Holds(v.Int) {
				t.Fatalf("%q is read as a %s out of range", text, typ)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for typ, text := range map[Type]string{Of(BigInt): "12345678", DecimalOf(12, 2): "1234.56", DateTimeOf(0): "2031-05-07 08:09:10"} {
		b.Run(typ.String(), func(b *testing.B) {
			parser, bytes := NewParser(typ, ParseOptions{}), []byte(text)
			for b.Loop() {
				parser.Int64(bytes)
			}
		})
	}
}

func TestDigitsMatchTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []int64{0, math.MinInt64, math.MaxInt64}
	for power := range MaxPow10 + 1 {
		values = append(values, Pow10(power)-1, Pow10(power), -Pow10(power))
	}
	for range 50_000 {
		values = append(values, int64(random.Uint64())>>random.IntN(64))
	}
	for _, v := range values {
		if got, want := string(itoa.AppendInt([]byte("n"), v)), fmt.Sprint("n", v); got != want {
			t.Fatalf("%s came out as %s", want, got)
		}
		width, all := random.IntN(21), fmt.Sprintf("%020d", uint64(v))
		if got := string(itoa.AppendPadded(nil, uint64(v), width)); got != all[20-width:] {
			t.Fatalf("the last %d digits of %s came out as %s", width, all, got)
		}
	}
}
