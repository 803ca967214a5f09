package randsql

import (
	"fmt"
	"strconv"
	"time"
)

// kind is a family of types whose values both dialects define alike.
type kind byte

const (
	integer  kind = 'i'
	decimal  kind = 'd' // always of scale 2, since the dialects give up scale differently
	double   kind = 'f' // always a multiple of a quarter, so sums are exact in any order
	varchar  kind = 's'
	date     kind = 't'
	datetime kind = 'm'
	boolean  kind = 'b'
	// inexact is a quotient or the like. It is only ever a result's last column, and nothing
	// sorts, groups or filters by it.
	inexact kind = 'q'
)

// exactKinds repeats the kinds that are to be drawn more often.
var exactKinds = []kind{integer, integer, integer, integer, varchar, varchar, decimal, double, date, datetime, boolean}

// narrower gives for a kind another whose values it holds, and which converts to it unasked.
var narrower = map[kind]kind{decimal: integer, double: integer, datetime: date}

var typeNames = map[kind]string{
	integer: "BIGINT", decimal: "DECIMAL(18,2)", double: "DOUBLE", varchar: "VARCHAR", date: "DATE", datetime: "DATETIME", boolean: "BOOLEAN",
}

// lowest is the least number of a value. Each kind numbers its values, and but for strings the
// numbers are in the values' order. Those of integers, decimals and doubles also add up.
const lowest = -2

var words = []string{"", "a", "ab", "B", "a ", "né", "a long shared start 1", "a long shared start 2", "ba%", "12"}

// word gives each number a string of its own.
func word(n int) string {
	n -= lowest
	if n < len(words) {
		return words[n]
	}
	return words[n%len(words)] + "#" + strconv.Itoa(n/len(words))
}

// literal writes the value of a number, the same for both dialects.
func (k kind) literal(n int) string {
	leapDay := time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)
	switch k {
	case decimal:
		return fmt.Sprintf("%.2f", float64(n)*0.25)
	case double:
		return fmt.Sprintf("CAST(%g AS DOUBLE)", float64(n)*0.25)
	case varchar:
		return "'" + word(n) + "'"
	case date:
		return leapDay.AddDate(0, 0, n*31).Format("DATE '" + time.DateOnly + "'")
	case datetime:
		return leapDay.Add(time.Duration(n) * 372 * time.Hour).Format("TIMESTAMP '" + time.DateTime + "'")
	case boolean:
		return strconv.FormatBool(n > 1)
	default:
		return strconv.Itoa(n)
	}
}
