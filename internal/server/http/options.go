package http

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/engine"
	"tidemark/internal/format/csv"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

const defaultTimeout = 72 * time.Hour

// options is what a load's headers ask for.
type options struct {
	engine.LoadRequest
	timeout time.Duration
	merge   bool
}

// header is a name that Stream Load knows, and how it takes a value that is not empty.
type header struct {
	name  string
	apply func(o *options, value string) error
}

// headers lists every header that has a say in what is loaded, so that none is ever ignored.
var headers = []header{
	{"format", (*options).setFormat},
	{"column_separator", func(o *options, v string) error { return unescape(&o.Format.Dialect.Separator, v) }},
	{"line_delimiter", func(o *options, v string) error { return unescape(&o.Format.Dialect.LineEnd, v) }},
	{"enclose", func(o *options, v string) error { return unescape(&o.Format.Dialect.Enclose, v) }},
	{"escape", func(o *options, v string) error { return unescape(&o.Format.Dialect.Escape, v) }},
	{"trim_double_quotes", (*options).setTrimQuotes},
	{"skip_lines", (*options).setSkipLines},
	{"columns", func(o *options, v string) (err error) { o.Rules.Columns, err = sql.ParseColumnMapping(v); return err }},
	{"where", func(o *options, v string) (err error) { o.Rules.Where, err = sql.ParseExpr(v); return err }},
	{"delete", func(o *options, v string) (err error) { o.Rules.DeleteOn, err = sql.ParseExpr(v); return err }},
	{"merge_type", (*options).setMergeType},
	{"hidden_columns", (*options).setHiddenColumns},
	{"function_column.sequence_col", func(o *options, v string) error { o.Rules.Sequence = bareName(v); return nil }},
	{"partitions", func(o *options, v string) error { o.Partitions = splitNames(v); return nil }},
	{"time_zone", (*options).setZone},
	{"timezone", (*options).setZone},
	{"timeout", (*options).setTimeout},

	{"strict_mode", only("true")},
	{"max_filter_ratio", requireNoFiltering},
	{"empty_field_as_null", only("false")},
	{"compress_type", only("plain", "none")},
	{"Content-Encoding", only("identity")},
	{"two_phase_commit", only("false")},
	{"group_commit", only("off_mode")},
	{"partial_columns", only("false")},
	{"unique_key_update_mode", only("UPSERT")},
	{"partial_update_new_key_behavior", only("APPEND", "ERROR")}, // has no effect on whole rows
	{"temporary_partitions", only()},
	{"jsonpaths", only()},
	{"json_root", only()},
	{"strip_outer_array", only("false")},
	{"sql", only()},
}

func parseOptions(given http.Header) (*options, error) {
	o := &options{timeout: defaultTimeout}
	o.Format.Dialect = csv.Dialect{Separator: "\t", LineEnd: "\n"}
	for _, header := range headers {
		values := given.Values(header.name)
		if len(slices.Compact(slices.Clone(values))) > 1 {
			return nil, fmt.Errorf("header %s is given twice, with different values", header.name)
		}
		if len(values) == 0 || values[0] == "" {
			continue
		}
		if err := header.apply(o, values[0]); err != nil {
			return nil, fmt.Errorf("header %s: %w", header.name, err)
		}
	}
	if o.merge != (o.Rules.DeleteOn != nil) {
		return nil, errors.New(`the headers "merge_type: MERGE" and "delete" must be given together`)
	}
	return o, o.Format.Dialect.Validate()
}

// only accepts a header with the values that ask for what every load does anyway.
func only(accepted ...string) func(*options, string) error {
	return func(_ *options, value string) error {
		if len(accepted) == 0 {
			return errors.New("it is not supported")
		}
		_, err := oneOf(value, accepted...)
		return err
	}
}

// oneOf returns which of the keywords a value is.
func oneOf(value string, keywords ...string) (int, error) {
	i := slices.IndexFunc(keywords, func(keyword string) bool { return strings.EqualFold(keyword, value) })
	if i < 0 {
		return 0, fmt.Errorf("%s is not supported; use %s", types.Quote(value), strings.Join(keywords, " or "))
	}
	return i, nil
}

func requireNoFiltering(_ *options, value string) error {
	if ratio, err := strconv.ParseFloat(value, 64); err != nil || ratio != 0 {
		return fmt.Errorf("%s is not supported; use 0, since one bad row fails a load", types.Quote(value))
	}
	return nil
}

func (o *options) setFormat(value string) (err error) {
	o.Format.HeaderRows, err = oneOf(value, "csv", "csv_with_names", "csv_with_names_and_types")
	return err
}

func (o *options) setTrimQuotes(value string) error {
	choice, err := oneOf(value, "false", "true")
	o.Format.Dialect.TrimQuotes = choice == 1
	return err
}

func (o *options) setSkipLines(value string) (err error) {
	o.Format.SkipLines, err = wholeNumber(value, 0)
	return err
}

func (o *options) setTimeout(value string) error {
	seconds, err := wholeNumber(value, 1)
	o.timeout = time.Duration(seconds) * time.Second
	return err
}

func (o *options) setMergeType(value string) error {
	_, err := oneOf(value, "APPEND", "DELETE", "MERGE")
	o.Rules.DeleteAll, o.merge = strings.EqualFold(value, "DELETE"), strings.EqualFold(value, "MERGE")
	return err
}

func (o *options) setHiddenColumns(value string) error {
	o.Rules.Hidden = splitNames(value)
	for _, name := range o.Rules.Hidden {
		if _, err := oneOf(name, catalog.DeleteSignName, catalog.SequenceName); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) setZone(value string) (err error) {
	o.Zone, err = types.LoadZone(value)
	return err
}

func wholeNumber(value string, least int64) (int, error) {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || n < least {
		return 0, fmt.Errorf("%s is not a whole number from %d to 2147483647", types.Quote(value), least)
	}
	return int(n), nil
}

func bareName(text string) string { return strings.Trim(strings.TrimSpace(text), "`") }

func splitNames(list string) []string {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		names = append(names, bareName(name))
	}
	return names
}

var (
	escapes      = regexp.MustCompile(`\\[tnr]|\\[xX][[:xdigit:]]*`)
	namedEscapes = map[string]string{`\t`: "\t", `\n`: "\n", `\r`: "\r"}
)

// unescape resolves \t, \n, \r and \x with pairs of hex digits. Any other backslash is itself.
func unescape(dst *string, value string) (err error) {
	*dst = escapes.ReplaceAllStringFunc(value, func(escape string) string {
		if named, ok := namedEscapes[escape]; ok {
			return named
		}
		digits := escape[len(`\x`):]
		decoded, bad := hex.DecodeString(digits)
		if bad != nil || digits == "" {
			err = fmt.Errorf(`in %s, \x must be followed by pairs of hexadecimal digits`, types.Quote(value))
		}
		return string(decoded)
	})
	return err
}
