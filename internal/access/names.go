package access

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxNameLength = 64

// CheckName decides whether a user or a role may have a name. HTTP's login cannot carry a colon, and lists of
// accounts would be ambiguous with the others.
func CheckName(name string) error {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(`:,'"\`, r) }
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("a name has 1 to %d printable characters, and no colon, comma, quote or backslash", maxNameLength)
	}
	return nil
}

// NormalHost returns the one spelling of an account's host.
func NormalHost(host string) (string, error) {
	host = strings.ToLower(host)
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	isPattern := strings.ContainsAny(host, "%_") && strings.Trim(host, "0123456789abcdef.:%_") == "" && len(host) <= maxNameLength
	if !isPattern && host != localhost {
		return "", errors.New("a host is an IP address, a pattern such as '192.168.%', or localhost; names are not looked up")
	}
	return host, nil
}

// PrivilegeNamed returns the one with a name such as SELECT_PRIV, in any case, or else none.
func PrivilegeNamed(name string) Privileges {
	for bit, known := range privilegeNames {
		if strings.EqualFold(name, known) {
			return 1 << bit
		}
	}
	return 0
}
