package cdc

import (
	"errors"
	"strconv"
	"strings"
)

// count is a flag's whole number, with an optional k or M.
type count int

var countUnits = []struct {
	suffix string
	size   int
}{{"M", 1_000_000}, {"k", 1_000}, {"", 1}}

func (c *count) Set(text string) error {
	for _, unit := range countUnits {
		digits, found := strings.CutSuffix(text, unit.suffix)
		if n, err := strconv.ParseUint(digits, 10, 32); found && err == nil {
			*c = count(int(n) * unit.size)
			return nil
		}
	}
	return errors.New("want a count such as 5000, 200k or 10M")
}

func (c *count) String() string {
	for _, unit := range countUnits {
		if n := int(*c); n > 0 && n%unit.size == 0 {
			return strconv.Itoa(n/unit.size) + unit.suffix
		}
	}
	return "0"
}
