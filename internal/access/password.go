package access

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/hex"
	"strings"
)

// Hash is SHA-1 of SHA-1 of a password, which is all that MySQL's native login needs. It is empty for no password.
type Hash string

// HashOf returns the hash of a password.
func HashOf(password string) Hash {
	if password == "" {
		return ""
	}
	once := sha1.Sum([]byte(password))
	twice := sha1.Sum(once[:])
	return Hash(twice[:])
}

// ParseHash reads MySQL's text of a hash: a star and 40 hexadecimal digits, or nothing for no password.
func ParseHash(text string) (_ Hash, ok bool) {
	digits, starred := strings.CutPrefix(text, "*")
	sum, err := hex.DecodeString(digits)
	return Hash(sum), text == "" || starred && err == nil && len(sum) == sha1.Size
}

// Proof shows that a client knows the password with a hash. A client that offers no password has the nil Proof.
type Proof func(Hash) bool

// PasswordProof is that of a client which sends the password itself.
func PasswordProof(password string) Proof {
	if password == "" {
		return nil
	}
	return func(hash Hash) bool { return hash.equals([]byte(HashOf(password))) }
}

// ScrambleProof is that of a MySQL client, which answers a challenge with
// SHA1(password) XOR SHA1(challenge + hash).
func ScrambleProof(challenge, answer string) Proof {
	if answer == "" || answer == "\x00" { // some clients send a lone NUL for no password
		return nil
	}
	return func(hash Hash) bool {
		once := sha1.Sum([]byte(challenge + string(hash)))
		subtle.XORBytes(once[:], once[:], []byte(answer))
		twice := sha1.Sum(once[:])
		return len(answer) == sha1.Size && hash.equals(twice[:])
	}
}

func (h Hash) equals(sum []byte) bool { return subtle.ConstantTimeCompare([]byte(h), sum) == 1 }

// Admits reports whether a client at an IP address may log in to the account. Without a password that is from
// loopback only, and never to AdminUser.
func (u *User) Admits(address string, proof Proof) bool {
	if proof != nil {
		return proof(u.Password)
	}
	return u.Password == "" && IsLoopback(address) && u.Identity != AdminUser
}
