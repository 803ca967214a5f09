package load

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/format/csv"
	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
	"tidemark/internal/types"
)

const defaultTimeout = 72 * time.Hour

// Options is all that a load is asked to do with its input, whichever way that arrives.
type Options struct {
	// Format is the name of one, in lower case. It takes its options from CSV or JSON.
	Format      string
	CSV         csv.Format
	JSON        JSONOptions
	Compression format.Codec

	Rules      Rules
	Partitions *sql.PartitionNames // nil: all
	// MaxFilterRatio is the greatest share of rejected rows, among those and the loaded ones.
	MaxFilterRatio float64
	Zone           *time.Location // nil: the session's
	Timeout        time.Duration

	// These are what Set was told, as far as the fields above do not show it.
	mergeType                                     string
	hasDelete, hasByLine, hasMode, partial, fuzzy bool
}

// JSONOptions say how documents are laid out, and where their fields are.
type JSONOptions struct {
	Paths, Root        string
	ByLine, OuterArray bool
}

// NewOptions returns the defaults.
func NewOptions() Options {
	return Options{
		Format: "csv", CSV: csv.Format{Dialect: csv.Dialect{Separator: "\t", LineEnd: "\n"}},
		JSON: JSONOptions{ByLine: true}, Timeout: defaultTimeout,
	}
}

type setter func(o *Options, value string) error

// setters has every option that has a say in what is loaded.
var setters = map[string]setter{
	"format":              (*Options).setFormat,
	"compress_type":       func(o *Options, v string) (err error) { o.Compression, err = format.CodecNamed(v); return err },
	"column_separator":    func(o *Options, v string) error { return unescape(&o.CSV.Dialect.Separator, v) },
	"line_delimiter":      func(o *Options, v string) error { return unescape(&o.CSV.Dialect.LineEnd, v) },
	"enclose":             func(o *Options, v string) error { return unescape(&o.CSV.Dialect.Enclose, v) },
	"escape":              func(o *Options, v string) error { return unescape(&o.CSV.Dialect.Escape, v) },
	"trim_double_quotes":  func(o *Options, v string) error { return setFlag(&o.CSV.Dialect.TrimQuotes, v) },
	"empty_field_as_null": func(o *Options, v string) error { return setFlag(&o.CSV.Dialect.EmptyAsNull, v) },
	"strict_nulls":        func(o *Options, v string) error { return setFlag(&o.CSV.Dialect.OnlyMarkedNulls, v) },
	"skip_lines":          func(o *Options, v string) (err error) { o.CSV.SkipLines, err = wholeNumber(v, 0); return err },

	"jsonpaths":         func(o *Options, v string) error { o.JSON.Paths = v; return nil },
	"json_root":         func(o *Options, v string) error { o.JSON.Root = v; return nil },
	"read_json_by_line": func(o *Options, v string) error { o.hasByLine = true; return setFlag(&o.JSON.ByLine, v) },
	"strip_outer_array": (*Options).setOuterArray,
	"fuzzy_parse":       func(o *Options, v string) error { return setFlag(&o.fuzzy, v) },
	"num_as_string":     func(_ *Options, v string) error { return setFlag(new(bool), v) }, // no digit is ever lost

	"columns":          func(o *Options, v string) (err error) { o.Rules.Columns, err = parse.ColumnMapping(v); return err },
	"strict_columns":   func(o *Options, v string) error { return setFlag(&o.Rules.OnlyColumns, v) },
	"where":            func(o *Options, v string) (err error) { o.Rules.Where, err = parse.Expr(sql.Mode{}, v); return err },
	"partitions":       func(o *Options, v string) error { return o.setPartitions(v, false) },
	"strict_mode":      (*Options).setStrict,
	"max_filter_ratio": (*Options).setMaxFilterRatio,
	"time_zone":        (*Options).setZone,
	"timezone":         (*Options).setZone,
	"timeout":          (*Options).setTimeout,

	"merge_type":                      (*Options).setMergeType,
	"delete":                          (*Options).setDelete,
	"hidden_columns":                  (*Options).setHiddenColumns,
	"function_column.sequence_col":    func(o *Options, v string) error { o.Rules.Sequence = bareName(v); return nil },
	"partial_columns":                 (*Options).setPartial,
	"unique_key_update_mode":          (*Options).setUpdateMode,
	"partial_update_new_key_behavior": (*Options).setNewKeyBehavior,
	"temporary_partitions":            func(o *Options, v string) error { return o.setPartitions(v, true) },
}

// Set gives an option a value as it is written in a header or a property, and reports whether the name
// is an option's. An empty value changes nothing. The error does not name the option.
func (o *Options) Set(name, value string) (known bool, err error) {
	set, known := setters[strings.ToLower(name)]
	if !known || value == "" {
		return known, nil
	}
	return true, set(o, value)
}

// OptionNames lists those that Set knows.
func OptionNames() []string { return slices.Sorted(maps.Keys(setters)) }

// Validate refuses options that contradict each other.
func (o *Options) Validate() error {
	_, err := o.NewFormat()
	switch merges := o.mergeType == "MERGE"; {
	case err != nil:
		return err
	case merges && o.Rules.DeleteOn == nil, o.hasDelete && !merges:
		return errors.New(`"merge_type: MERGE" and "delete" must be given together`)
	case formats[o.Format].family != jsonFamily && o.JSON.Paths+o.JSON.Root != "":
		return fmt.Errorf("jsonpaths and json_root need the format json, not %s", o.Format)
	case o.partial && o.Rules.Update == WholeRows:
		return errors.New("partial_columns is true, but unique_key_update_mode is UPSERT")
	case o.Rules.Update == FlexibleColumns:
		return o.validateFlexible()
	}
	return nil
}

func (o *Options) validateFlexible() error {
	if o.Format != "json" {
		return fmt.Errorf("UPDATE_FLEXIBLE_COLUMNS needs the format json, not %s", o.Format)
	}
	r := &o.Rules
	for _, option := range []struct {
		name  string
		given bool
	}{
		{"columns", r.Columns != nil}, {"jsonpaths", o.JSON.Paths != ""}, {"where", r.Where != nil || r.Preceding != nil},
		{"merge_type", o.mergeType != "" || r.DeleteAll || r.DeleteOn != nil}, {"hidden_columns", r.Hidden != nil},
		{"function_column.sequence_col", r.Sequence != ""}, {"fuzzy_parse", o.fuzzy},
	} {
		if option.given {
			return fmt.Errorf("UPDATE_FLEXIBLE_COLUMNS cannot be combined with %s", option.name)
		}
	}
	return nil
}

// NewFormat returns the format that the options describe.
func (o *Options) NewFormat() (format.Format, error) {
	if _, err := OneOf(o.Format, formatNames()...); err != nil {
		return nil, fmt.Errorf("format: %w", err)
	}
	return formats[o.Format].make(o)
}

// OneOf returns which of the keywords a value is, ignoring case.
func OneOf(value string, keywords ...string) (int, error) {
	i := slices.IndexFunc(keywords, func(keyword string) bool { return strings.EqualFold(keyword, value) })
	if i < 0 {
		return 0, fmt.Errorf("%s is not supported; use %s", types.Quote(value), strings.Join(keywords, " or "))
	}
	return i, nil
}

func setFlag(flag *bool, value string) error {
	choice, err := OneOf(value, "false", "true")
	*flag = choice == 1
	return err
}

func (o *Options) setFormat(value string) error {
	o.Format = strings.ToLower(value)
	_, err := OneOf(value, formatNames()...)
	return err
}

func (o *Options) setOuterArray(value string) error {
	err := setFlag(&o.JSON.OuterArray, value)
	if !o.hasByLine {
		o.JSON.ByLine = !o.JSON.OuterArray
	}
	return err
}

func (o *Options) setStrict(value string) error {
	var strict bool
	err := setFlag(&strict, value)
	o.Rules.Lenient = !strict
	return err
}

func (o *Options) setMaxFilterRatio(value string) (err error) {
	if o.MaxFilterRatio, err = strconv.ParseFloat(value, 64); err == nil && o.MaxFilterRatio >= 0 && o.MaxFilterRatio <= 1 {
		return nil
	}
	return fmt.Errorf("%s is not a number from 0 to 1", types.Quote(value))
}

func (o *Options) setPartitions(list string, temporary bool) error {
	if o.Partitions != nil && o.Partitions.Temporary != temporary {
		return errors.New("partitions and temporary_partitions cannot both be given")
	}
	o.Partitions = &sql.PartitionNames{Names: splitNames(list), Temporary: temporary}
	return nil
}

func (o *Options) setZone(value string) (err error) {
	o.Zone, err = types.LoadZone(value)
	return err
}

func (o *Options) setTimeout(value string) error {
	seconds, err := wholeNumber(value, 1)
	o.Timeout = time.Duration(seconds) * time.Second
	return err
}

func (o *Options) setMergeType(value string) error {
	_, err := OneOf(value, "APPEND", "DELETE", "MERGE")
	o.mergeType = strings.ToUpper(value)
	o.Rules.DeleteAll = o.mergeType == "DELETE"
	return err
}

func (o *Options) setDelete(value string) (err error) {
	o.hasDelete = true
	o.Rules.DeleteOn, err = parse.Expr(sql.Mode{}, value)
	return err
}

func (o *Options) setHiddenColumns(value string) error {
	o.Rules.Hidden = splitNames(value)
	for _, name := range o.Rules.Hidden {
		if _, err := OneOf(name, catalog.DeleteSignName, catalog.SequenceName); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) setPartial(value string) error {
	err := setFlag(&o.partial, value)
	if !o.hasMode {
		if o.Rules.Update = WholeRows; o.partial {
			o.Rules.Update = FixedColumns
		}
	}
	return err
}

func (o *Options) setUpdateMode(value string) error {
	mode, err := OneOf(value, "UPSERT", "UPDATE_FIXED_COLUMNS", "UPDATE_FLEXIBLE_COLUMNS")
	o.Rules.Update, o.hasMode = UpdateMode(mode), true
	return err
}

func (o *Options) setNewKeyBehavior(value string) error {
	choice, err := OneOf(value, "APPEND", "ERROR")
	o.Rules.RefuseNewKeys = choice == 1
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
