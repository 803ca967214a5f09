//go:build !linux

package slots

// yieldThread leaves it to the kernel, where Go offers no such call.
func yieldThread() {}
