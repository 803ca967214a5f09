package filestore

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"
)

// A pattern whose only wildcard is * means what it does to the standard library, and no folder of a match is passed by.
func FuzzGlob(f *testing.F) {
	f.Add("a*/?é/*.csv", "ab/cé/d.csv")
	f.Add("**/{a,b/c}/{08..10}", "x/y/b/c/09")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		compiled, err := compileGlob(pattern)
		if err != nil || !utf8.ValidString(name) {
			return
		}
		matches := compiled.MatchString(name)
		if !strings.ContainsAny(pattern, `{[\?`) && !strings.Contains(pattern, "**") {
			if want, _ := path.Match(pattern, name); matches != want {
				t.Errorf("%q on %q: got %v", pattern, name, matches)
			}
		}
		for i := range name {
			if matches && name[i] == '/' && !folderTest(pattern)(name[:i+1]) {
				t.Errorf("%q matches %q, and does not enter %q", pattern, name, name[:i+1])
			}
		}
	})
}
