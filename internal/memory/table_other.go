//go:build !linux

package memory

// MakeTable returns n zeros that will be used in random order.
func MakeTable[T any](n int) []T { return make([]T, n) }
