package function

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/itoa"
)

var partitionFunctions = []definition{
	define("auto_partition_name", "('range', unit, t) or ('list', x, ...)", "The name that an automatic partition gets for a value.",
		"auto_partition_name('range', 'month', '2031-05-17')", "p20310501000000", bindPartitionName),
}

// AppendRangeName appends the name of the automatic partition whose range starts at a DATE or DATETIME.
func AppendRangeName(dst []byte, t types.Type, low int64) []byte {
	date, ticks := types.FloorDiv(low, t.TicksPerDay())
	year, month, day := types.Civil(date)
	second := ticks * types.SecondsPerDay / t.TicksPerDay()
	dst = itoa.AppendPadded(append(dst, 'p'), uint64(year*10000+month*100+day), len("yyyyMMdd"))
	return itoa.AppendPadded(dst, uint64(second/3600*10000+second/60%60*100+second%60), len("HHmmss"))
}

// AppendListName appends what a value adds to the "p" that starts the name of an automatic list partition:
// its letters and digits, other characters in hexadecimal, and then its length.
func AppendListName(dst, text []byte, null bool) []byte {
	if null {
		return append(dst, 'X')
	}
	if bytes.HasPrefix(text, []byte("-")) {
		dst = append(dst, '_')
	}
	var length int64
	for _, c := range string(text) {
		if length++; '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' {
			dst = append(dst, byte(c))
		} else {
			dst = fmt.Appendf(dst, "%02x", c)
		}
	}
	return strconv.AppendInt(dst, length, 10)
}

func bindPartitionName(b *binding) error {
	if len(b.args) < 2 {
		return errArguments
	}
	switch method, unit := strings.ToLower(b.constantText(0)), strings.ToLower(b.constantText(1)); {
	case method == "list":
		return takes(stringType).orMore().with(seesNulls).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			dst = append(dst, 'p')
			for arg := 1; arg < len(f.args); arg++ {
				dst = AppendListName(dst, f.text(arg), f.isNull(arg))
			}
			return dst
		}))(b)
	case method == "range" && types.IsPeriod(unit):
		t := types.DateTimeOf(types.MaxTimeScale)
		if len(b.args) > 2 && b.args[2].Type.Kind == types.Date { // days are few enough for a table of results
			t = b.args[2].Type
		}
		return takes(stringType, stringType, t).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return AppendRangeName(dst, t, t.PeriodStart(f.int(2), unit, 0))
		}))(b)
	}
	return sqlerr.New(sqlerr.General, "auto_partition_name takes the constant 'list', or 'range' and a constant unit: %s", types.PeriodUnits)
}
