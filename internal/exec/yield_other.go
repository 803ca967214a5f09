//go:build !linux

package exec

// yieldThread leaves it to the kernel, where Go offers no such call.
func yieldThread() {}
