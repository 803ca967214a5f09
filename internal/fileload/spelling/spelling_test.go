package spelling

import (
	"errors"
	"strconv"
	"testing"

	"tidemark/internal/types"
)

func TestNumbersUnderEachMark(t *testing.T) {
	for text, want := range map[string][2]string{
		"1,234": {"1234", "1.234"}, "0,234": {"", "0.234"}, "1234,567": {"", "1234.567"}, "1.234.567": {"", "1234567"},
		"1'234.5": {"1234.5", ""}, "1,234 567": {"", ""}, "1,23,456": {"", ""}, "12-": {"-12", "-12"}, "-": {"", ""}, ".": {"", ""},
		"1.25E+3": {"1250", ""}, "1,25e-3": {"", "1.25e-3"}, "1e": {"", ""}, "$5": {"", ""},
	} {
		for i, mark := range []byte{Point, Comma} {
			if got, _, ok := AppendNumber(nil, []byte(text), mark); ok != (want[i] != "") || (ok && string(got) != want[i]) {
				t.Errorf("%s with the mark %c is %s (%t), and should be %q", text, mark, got, ok, want[i])
			}
		}
	}
}

func FuzzWhatIsReadIsPlain(f *testing.F) {
	for _, seed := range []string{"1.234,5", "(1 234)", "1.5E+3", "31-Jan-31 3:04 PM", "310517", "Jan 3, 2031"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, mark := range []byte{Point, Comma} {
			plain, _, ok := AppendNumber(nil, text, mark)
			if _, err := strconv.ParseFloat(string(plain), 64); ok && err != nil && !errors.Is(err, strconv.ErrRange) {
				t.Errorf("%q became %q", text, plain)
			}
		}
		date, isDate := ParseDate(text)
		for _, order := range []Order{DayFirst, MonthFirst, YearFirst} {
			if plain, ok := date.Append(nil, order); isDate && ok {
				if _, ok := types.ParseDate(plain[:len("2031-05-17")], nil); !ok {
					t.Errorf("%q became %q", text, plain)
				}
			}
		}
	})
}
