package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxFiles is the most that one pattern or table may have.
	MaxFiles = 1_000_000
	// maxChoices bounds the numbers in a range such as {1..31}.
	maxChoices = 10_000
	wildcards  = "*?{"
)

// ErrTooManyFiles is for more than MaxFiles.
var ErrTooManyFiles = fmt.Errorf("there are more than the limit of %d files", MaxFiles)

// Glob returns, in order of name, the files that match a pattern. In it * and ? stand for text without a slash, ** for any
// folders, {a,b} for one of several texts and {1..9} for one of the numbers. A name that starts with a dot must be spelt so.
func Glob(ctx context.Context, source Source, pattern string) ([]File, error) {
	fixed := strings.IndexAny(pattern, wildcards)
	if fixed < 0 {
		file, err := source.Stat(ctx, pattern)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return []File{file}, err
	}
	whole, err := compileGlob(pattern)
	if err != nil {
		return nil, err
	}
	folder := pattern[:strings.LastIndexByte(pattern[:fixed], '/')+1]
	wantsHidden := strings.Contains("/"+pattern[len(folder):], "/.")
	listing := source.List(ctx, pattern[:fixed])
	if local, isLocal := source.(*Local); isLocal {
		if err := checkNoParent(pattern); err != nil {
			return nil, err
		}
		listing = local.list(ctx, pattern[:fixed], folderTest(pattern))
	}
	var found []File
	for file, err := range listing {
		if err != nil {
			return nil, err
		}
		if !whole.MatchString(file.Name) || !wantsHidden && strings.Contains("/"+file.Name[len(folder):], "/.") {
			continue
		}
		if found = append(found, file); len(found) > MaxFiles {
			return nil, ErrTooManyFiles
		}
	}
	slices.SortFunc(found, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// folderTest tells the folders, named with a final slash, in which a valid pattern may have a match.
func folderTest(pattern string) func(folder string) bool {
	var levels []*regexp.Regexp
	anyBelow := false
	for part := range strings.SplitSeq(pattern, "/") {
		level, err := compileGlob(part)
		if anyBelow = err != nil || strings.Contains(part, "**"); anyBelow { // an error: braces hold a slash
			break
		}
		levels = append(levels, level)
	}
	return func(folder string) bool {
		parts := strings.Split(strings.TrimSuffix(folder, "/"), "/")
		if len(parts) > len(levels) {
			return anyBelow
		}
		return (anyBelow || len(parts) < len(levels)) && levels[len(parts)-1].MatchString(parts[len(parts)-1])
	}
}

var numberRange = regexp.MustCompile(`^\{(\d{1,9})\.\.(\d{1,9})\}`)

func compileGlob(pattern string) (*regexp.Regexp, error) {
	var out strings.Builder
	open := 0
	for rest := pattern; rest != ""; {
		text, length := regexp.QuoteMeta(rest[:1]), 1
		switch ends := numberRange.FindStringSubmatch(rest); {
		case strings.HasPrefix(rest, "**/"):
			text, length = `(?:.*/)?`, len("**/")
		case strings.HasPrefix(rest, "**"):
			text, length = `.*`, len("**")
		case rest[0] == '*':
			text = `[^/]*`
		case rest[0] == '?':
			text = `[^/]`
		case ends != nil:
			numbers, err := spellRange(ends[1], ends[2])
			if err != nil {
				return nil, err
			}
			text, length = `(?:`+strings.Join(numbers, "|")+`)`, len(ends[0])
		case rest[0] == '{':
			text, open = `(?:`, open+1
		case rest[0] == ',' && open > 0:
			text = `|`
		case rest[0] == '}' && open > 0:
			text, open = `)`, open-1
		}
		if out.WriteString(text); out.Len() > 100*maxChoices {
			return nil, errors.New("the pattern has too many choices")
		}
		rest = rest[length:]
	}
	if open > 0 {
		return nil, fmt.Errorf("the pattern %q has a { without its }", pattern)
	}
	return regexp.Compile(`(?s)^` + out.String() + `$`)
}

// spellRange pads the numbers with zeros if the first is padded.
func spellRange(from, to string) (numbers []string, _ error) {
	first, _ := strconv.Atoi(from)
	last, _ := strconv.Atoi(to)
	if last < first || last-first >= maxChoices {
		return nil, fmt.Errorf("the range {%s..%s} must ascend, and have at most %d numbers", from, to, maxChoices)
	}
	width := 0
	if from[0] == '0' {
		width = len(from)
	}
	for n := first; n <= last; n++ {
		numbers = append(numbers, fmt.Sprintf("%0*d", width, n))
	}
	return numbers, nil
}
