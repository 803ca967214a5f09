//go:build !linux

package memory

// MakeTable returns n zeros of bulk data.
func MakeTable[T any](n int) []T { return make([]T, n) }

// AskHugePages does nothing on this system.
func AskHugePages[T any]([]T) {}
