// Package kernel holds the innermost loops over columns. Generated assembly takes whole groups of
// rows. Each kernel's one Go loop takes the rest, serves other processors, and is the tests' oracle.
package kernel

import (
	"os"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Unsigned is the storage of a narrow integer or a dictionary code.
type Unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

// Level is a set of instructions that kernels may use. Each includes those before it.
type Level int32

// The levels. AVX2 comes with BMI1, BMI2 and POPCNT; AVX512 is the F, BW, DQ and VL sets.
const (
	Portable Level = iota
	AVX2
	AVX512
)

var levelNames = [...]string{Portable: "portable", AVX2: "avx2", AVX512: "avx512"}

func (l Level) String() string { return levelNames[l] }

// LevelVariable names the environment variable that lowers the level at start.
const LevelVariable = "TIDEMARK_SIMD"

var (
	supported = detect()
	current   atomic.Int32
)

func init() {
	level, _ := ParseLevel(os.Getenv(LevelVariable))
	SetLevel(level)
}

func detect() Level {
	x86 := &cpu.X86
	switch {
	case unsafe.Sizeof(0) < 8 || !x86.HasAVX2 || !x86.HasBMI1 || !x86.HasBMI2 || !x86.HasPOPCNT:
		return Portable
	case x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL:
		return AVX512
	default:
		return AVX2
	}
}

// ParseLevel returns the level of that name. An empty name is the highest level; an unknown one is
// Portable, and not ok.
func ParseLevel(name string) (level Level, ok bool) {
	if name == "" {
		return AVX512, true
	}
	for i, known := range levelNames {
		if strings.EqualFold(name, known) {
			return Level(i), true
		}
	}
	return Portable, false
}

// Levels returns the levels that this processor supports, ascending.
func Levels() []Level { return []Level{Portable, AVX2, AVX512}[:supported+1] }

// CurrentLevel returns the level in use.
func CurrentLevel() Level { return Level(current.Load()) }

// SetLevel makes kernels use level, or the processor's highest if that is lower, and returns the
// level before.
func SetLevel(level Level) Level { return Level(current.Swap(int32(min(level, supported)))) }

// wholeGroups returns how many of n rows assembly takes, in groups of a power of two.
func wholeGroups(n, group int) int {
	if n < group || CurrentLevel() == Portable {
		return 0
	}
	return n &^ (group - 1)
}

// address returns where values start, for assembly that serves several widths.
func address[T any](values []T) *byte { return (*byte)(unsafe.Pointer(unsafe.SliceData(values))) }

// widthOf returns the bytes in a T. It is a constant in each instance of a kernel.
func widthOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
