package load

import (
	"maps"
	"slices"

	"tidemark/internal/catalog"
	"tidemark/internal/format"
	"tidemark/internal/format/arrow"
	"tidemark/internal/format/json"
	"tidemark/internal/format/orc"
	"tidemark/internal/format/parquet"
)

// family is the formats that take the same options.
type family uint8

const (
	csvFamily family = iota
	jsonFamily
	// binaryFamily has no options, and no input of it is empty.
	binaryFamily
)

// knownFormat makes a format from a load's options.
type knownFormat struct {
	family family
	make   func(o *Options) (format.Format, error)
}

var formats = map[string]knownFormat{
	"csv":                      {csvFamily, csvWithHeader(0)},
	"csv_with_names":           {csvFamily, csvWithHeader(1)},
	"csv_with_names_and_types": {csvFamily, csvWithHeader(2)},
	"parquet":                  withoutOptions(parquet.Format{}),
	"orc":                      withoutOptions(orc.Format{}),
	"arrow":                    withoutOptions(arrow.Format{}),
	"json":                     {jsonFamily, jsonOf(nil)},
	"debezium_json":            {jsonFamily, jsonOf(&json.Envelopes{DeleteSign: catalog.DeleteSignName})},
}

func formatNames() []string { return slices.Sorted(maps.Keys(formats)) }

func withoutOptions(f format.Format) knownFormat {
	return knownFormat{binaryFamily, func(*Options) (format.Format, error) { return f, nil }}
}

func csvWithHeader(rows int) func(*Options) (format.Format, error) {
	return func(o *Options) (format.Format, error) {
		f := o.CSV
		f.HeaderRows = rows
		return f, f.Dialect.Validate()
	}
}

func jsonOf(envelopes *json.Envelopes) func(*Options) (format.Format, error) {
	return func(o *Options) (format.Format, error) {
		f := json.Format{
			ByLine: o.JSON.ByLine, LineEnd: o.CSV.Dialect.LineEnd, OuterArray: o.JSON.OuterArray,
			Root: o.JSON.Root, Paths: o.JSON.Paths, Envelopes: envelopes,
		}
		return f, f.Validate()
	}
}
