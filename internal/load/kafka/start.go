package kafka

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/types"
)

// The places in a partition that have names.
const (
	Beginning = "OFFSET_BEGINNING"
	End       = "OFFSET_END"
)

type startKind uint8

const (
	atOffset startKind = iota
	atBeginning
	atEnd
	atTime
)

// Start is where reading a partition begins.
type Start struct {
	kind  startKind
	value int64 // an offset, or milliseconds since 1970
}

// At returns the start at an offset.
func At(offset int64) Start { return Start{atOffset, offset} }

// Offset returns the offset, if the start is given as one.
func (s Start) Offset() (offset int64, exact bool) { return s.value, s.kind == atOffset }

// ForNewPartition returns where a partition starts that was added since the others started at s.
// All of it is newer than their end was.
func (s Start) ForNewPartition() Start {
	if s.kind == atTime {
		return s
	}
	return Start{kind: atBeginning}
}

// ParseStart parses an offset, the name of a place, or a time in a zone.
func ParseStart(text string, zone *time.Location) (Start, error) {
	switch {
	case strings.EqualFold(text, Beginning):
		return Start{kind: atBeginning}, nil
	case strings.EqualFold(text, End):
		return Start{kind: atEnd}, nil
	}
	if offset, err := strconv.ParseUint(text, 10, 63); err == nil {
		return At(int64(offset)), nil
	}
	if at, err := time.ParseInLocation(time.DateTime, text, zone); err == nil {
		return Start{atTime, max(at.UnixMilli(), 0)}, nil
	}
	return Start{}, fmt.Errorf("%s is not an offset, %s, %s or a time such as 2026-01-02 03:04:05", types.Quote(text), Beginning, End)
}

// PairStarts checks a list of starts against one of partitions, and returns the text of each by its partition.
func PairStarts(partitionList, startList string) (map[int32]string, error) {
	partitions, err := ParsePartitions(partitionList)
	if err != nil || startList == "" {
		return nil, err
	}
	texts := splitList(startList)
	if len(texts) != len(partitions) {
		return nil, fmt.Errorf("%s has %d entries, but %s has %d", OffsetsProperty, len(texts), PartitionsProperty, len(partitions))
	}
	starts, times := make(map[int32]string), 0
	for i, text := range texts {
		start, err := ParseStart(text, time.UTC)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", OffsetsProperty, err)
		}
		if starts[partitions[i]] = text; start.kind == atTime {
			times++
		}
	}
	if times != 0 && times != len(texts) {
		return nil, fmt.Errorf("either all of %s are times, or none is", OffsetsProperty)
	}
	return starts, nil
}
