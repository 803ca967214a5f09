//go:build !linux

package memory

// MakeTable returns n zeros of bulk data.
func MakeTable[T any](n int) []T { return make([]T, n) }
