package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tidemark/internal/engine"
)

// byteSize is an amount of memory, as a flag.
type byteSize int64

const (
	mebibyte byteSize = 1 << 20
	gibibyte byteSize = 1 << 30

	leastMemory byteSize = engine.LeastMemoryLimit
)

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kib": 1 << 10, "kb": 1e3,
	"m": 1 << 20, "mib": 1 << 20, "mb": 1e6,
	"g": 1 << 30, "gib": 1 << 30, "gb": 1e9,
	"t": 1 << 40, "tib": 1 << 40, "tb": 1e12,
}

func (s *byteSize) Set(text string) error {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	scale, known := sizeUnits[strings.ToLower(strings.TrimSpace(unit))]
	switch bytes := number * scale; {
	case err != nil || !known:
		return errors.New("expected a size such as 512MiB or 1.5GiB")
	case bytes < float64(leastMemory):
		return fmt.Errorf("the least is %s", leastMemory)
	case bytes >= math.MaxInt64:
		return errors.New("the size is too large")
	default:
		*s = byteSize(bytes)
		return nil
	}
}

func (s byteSize) String() string {
	if s%gibibyte == 0 {
		return fmt.Sprintf("%dGiB", s/gibibyte)
	}
	return fmt.Sprintf("%dMiB", s/mebibyte)
}

func (*byteSize) Type() string { return "size" }
