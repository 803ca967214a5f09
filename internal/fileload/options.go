package fileload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"tidemark/internal/client"
	"tidemark/internal/format"
	"tidemark/internal/load"
	"tidemark/internal/types"
)

// Unset is the value of Options.Header and Options.Footer that leaves them to the file.
const Unset = -1

// Options are the flags of the command, after which the fields are named.
type Options struct {
	Table client.Table

	Create   bool
	Key      []string
	Sequence string

	Format, Compression, Encoding string
	Separator                     string
	Header, Footer                int
	Columns                       []string
	DateOrder, Decimal            string
	Null                          []string
	Trim, SkipUnknown             bool

	MaxFilterRatio float64
	// Set has further headers of Stream Load, each as name=value.
	Set   []string
	Again bool
}

// NewOptions returns the defaults.
func NewOptions() Options { return Options{Header: Unset, Footer: Unset} }

var (
	formatNames = []string{"csv", "json", "debezium_json", "parquet", "orc", "arrow"}
	// ownHeaders are those that the command decides.
	ownHeaders = []string{
		"format", "compress_type", "column_separator", "line_delimiter", "enclose", "trim_double_quotes",
		"skip_lines", "columns", "hidden_columns", "jsonpaths", "max_filter_ratio",
	}
)

// Validate refuses what no file could be loaded with.
func (o *Options) Validate() error {
	switch {
	case o.Table.Database == "" || o.Table.Name == "":
		return errors.New("name the table with its database, as in shop.orders")
	case !o.Create && (o.Key != nil || o.Sequence != ""):
		return errors.New("--key and --sequence need --create")
	case o.Sequence != "" && o.Key == nil:
		return errors.New("--sequence needs --key")
	case o.Header < Unset || o.Footer < Unset:
		return errors.New("--header and --footer must not be negative")
	case !(o.MaxFilterRatio >= 0 && o.MaxFilterRatio <= 1):
		return errors.New("--max-filter-ratio must be from 0 to 1")
	}
	if _, err := htmlindex.Get(o.Encoding); err != nil && o.Encoding != "" {
		return fmt.Errorf("--encoding: %s is not known; use a name such as windows-1252, utf-16le, shift_jis or gbk", types.Quote(o.Encoding))
	}
	if _, err := format.CodecNamed(o.Compression); err != nil && o.Compression != "" {
		return fmt.Errorf("--compression: %w", err)
	}
	_, err := o.headers()
	return errors.Join(err,
		chooseFrom("--format", &o.Format, formatNames...),
		chooseFrom("--date-order", &o.DateOrder, dates.choices...),
		chooseFrom("--decimal", &o.Decimal, numbers.choices...))
}

// chooseFrom puts a flag's value, if it has one, in lower case.
func chooseFrom(flag string, value *string, choices ...string) error {
	if _, err := load.OneOf(*value, choices...); err != nil && *value != "" {
		return fmt.Errorf("%s: %w", flag, err)
	}
	*value = strings.ToLower(*value)
	return nil
}

// headers returns those that the flags ask for in every load.
func (o *Options) headers() (map[string]string, error) {
	headers := map[string]string{"max_filter_ratio": strconv.FormatFloat(o.MaxFilterRatio, 'g', -1, 64)}
	for _, setting := range o.Set {
		name, value, _ := strings.Cut(setting, "=")
		name, trial := strings.ToLower(strings.TrimSpace(name)), load.NewOptions()
		switch known, err := trial.Set(name, value); {
		case !known || value == "" || slices.Contains(ownHeaders, name):
			return nil, fmt.Errorf("--set: %s is not name=value for a header that this command leaves to you", types.Quote(setting))
		case err != nil:
			return nil, fmt.Errorf("--set %s: %w", name, err)
		}
		headers[name] = value
	}
	return headers, nil
}

// csvFlag returns a flag that is given and applies to CSV alone, if any is.
func (o *Options) csvFlag() string {
	given := []bool{o.Separator != "", o.Header != Unset, o.Footer != Unset, o.Columns != nil, o.DateOrder != "", o.Decimal != "", o.Null != nil, o.Trim}
	if i := slices.Index(given, true); i >= 0 {
		return []string{"--separator", "--header", "--footer", "--columns", "--date-order", "--decimal", "--null", "--trim"}[i]
	}
	return ""
}

// parseHeaders returns what a server will make of a load's headers.
func parseHeaders(headers map[string]string) (load.Options, error) {
	options := load.NewOptions()
	for name, value := range headers {
		if _, err := options.Set(name, value); err != nil {
			return options, fmt.Errorf("%s: %w", name, err)
		}
	}
	return options, options.Validate()
}
