package engine

// InTransaction reports whether writes are waiting for a COMMIT. Each statement commits as it ends.
func (*Session) InTransaction() bool { return false }
