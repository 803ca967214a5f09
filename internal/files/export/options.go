package export

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tidemark/internal/format/csv"
	"tidemark/internal/load"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

const leastFileSize = 1 << 10

type options struct {
	parquet     bool
	headerRows  int
	dialect     csv.Dialect
	codec       string
	withBOM     bool
	maxFileSize int64
	// suffix follows a dot in each name.
	suffix, successFile string
}

var propertyNames = []string{"column_separator", "line_delimiter", "max_file_size", "compress_type", "file_suffix", "success_file_name", "with_bom"}

func parseOptions(format string, properties []sql.Property) (o options, err error) {
	if format == "orc" {
		return o, sqlerr.New(sqlerr.Unsupported, "writing ORC is not supported; use FORMAT AS parquet or csv")
	}
	if o.headerRows, err = load.OneOf(format, "csv", "csv_with_names", "csv_with_names_and_types", "parquet"); err != nil {
		return o, fmt.Errorf("the format %w", err)
	}
	o.parquet, o.maxFileSize = format == "parquet", 1<<30
	text := load.NewOptions()
	for _, property := range properties {
		switch name, value := strings.ToLower(property.Key), property.Value; name {
		case "column_separator", "line_delimiter":
			_, err = text.Set(name, value)
		case "compress_type":
			o.codec = value
		case "with_bom":
			o.withBOM, err = strconv.ParseBool(value)
		case "max_file_size":
			o.maxFileSize, err = parseSize(value)
		case "file_suffix":
			o.suffix, err = strings.TrimPrefix(value, "."), checkName(value)
		case "success_file_name":
			o.successFile, err = value, checkName(value)
		default:
			return o, fmt.Errorf("INTO OUTFILE has no property '%s'%s", property.Key, sqlerr.Suggestion(name, propertyNames))
		}
		if err != nil {
			return o, fmt.Errorf("%s: %w", property.Key, err)
		}
	}
	o.dialect, o.dialect.Enclose = text.CSV.Dialect, `"`
	if o.parquet {
		o.codec, o.suffix = cmp.Or(o.codec, "snappy"), cmp.Or(o.suffix, "parquet")
	}
	return o, o.dialect.Validate()
}

func checkName(name string) error {
	if strings.ContainsAny(name, `/\`) || name == "." || name == ".." {
		return errors.New("it must be the name of a file, without a folder")
	}
	return nil
}

var sizeText = regexp.MustCompile(`^(\d{1,12}) *([KMG]?)B?$`)

func parseSize(text string) (int64, error) {
	const most = 128 << 30
	if parts := sizeText.FindStringSubmatch(strings.ToUpper(text)); parts != nil {
		count, _ := strconv.ParseInt(parts[1], 10, 64)
		if unit := int64(1) << (10 * strings.Index(" KMG", parts[2])); count <= most/unit && count*unit >= leastFileSize {
			return count * unit, nil
		}
	}
	return 0, fmt.Errorf("%s is not a size from 1KB to 128GB", types.Quote(text))
}
