package access

// Hash is SHA-1 of SHA-1 of a password, which is all that MySQL's native login needs. It is empty for no password.
type Hash string
