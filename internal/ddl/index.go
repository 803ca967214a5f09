package ddl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/function/words"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

// MaxIndexes is the most indexes that a table declares.
const MaxIndexes = 512

const (
	bloomColumnsProperty = "bloom_filter_columns"
	defaultGram          = 2
	maxGram              = 255
	// tokenGram serves tokenbf_v1, which names no length.
	tokenGram = 4
)

func (b *builder) addIndexes() error {
	for i := range b.create.Indexes {
		if err := addIndex(b.schema, &b.create.Indexes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (e *editor) addIndex(add *sql.AddIndex) error {
	if add.IfNotExists && e.schema.FindIndex(add.Index.Name) >= 0 {
		return nil
	}
	return addIndex(e.schema, &add.Index)
}

func (e *editor) dropIndex(drop *sql.DropIndex) error {
	at := e.schema.FindIndex(drop.Name)
	if at >= 0 {
		e.schema.Indexes = slices.Delete(slices.Clone(e.schema.Indexes), at, at+1)
	} else if !drop.IfExists {
		return UnknownIndex(e.table, drop.Name)
	}
	return nil
}

// UnknownIndex returns the error for a name that none of the table's indexes has.
func UnknownIndex(table *catalog.Table, name string) error {
	return sqlerr.New(sqlerr.UnknownIndex, "Unknown index '%s' in table '%s'", name, table.Name)
}

func addIndex(schema *catalog.Schema, definition *sql.IndexDefinition) error {
	if err := CheckName("index", definition.Name); err != nil {
		return err
	}
	if schema.FindIndex(definition.Name) >= 0 {
		return sqlerr.New(sqlerr.DuplicateIndex, "Duplicate index name '%s'", definition.Name)
	}
	if len(DeclaredIndexes(schema)) == MaxIndexes {
		return fmt.Errorf("index '%s' is one more than the limit of %d", definition.Name, MaxIndexes)
	}
	positions, err := findColumns(schema, []string{definition.Column}, "index '"+definition.Name+"'")
	if err != nil {
		return err
	}
	index := catalog.Index{
		Name: definition.Name, Column: schema.Columns[positions[0]].ID, Method: definition.Method,
		SkipIndex: definition.SkipIndex, Granularity: definition.Granularity, Comment: definition.Comment,
	}
	if index.SkipIndex {
		err = setSkipKind(&index, definition.Arguments)
	} else {
		err = setIndexProperties(&index, definition.Properties)
	}
	if err == nil {
		err = checkIndexed(&schema.Columns[positions[0]], &index)
	}
	if err != nil {
		return fmt.Errorf("index '%s': %w", index.Name, err)
	}
	schema.Indexes = append(slices.Clip(schema.Indexes), index)
	return nil
}

// DeclaredIndexes returns the indexes that have names.
func DeclaredIndexes(schema *catalog.Schema) []catalog.Index {
	return slices.DeleteFunc(slices.Clone(schema.Indexes), func(index catalog.Index) bool { return index.Name == "" })
}

// checkIndexed refuses a column that the index cannot cover.
func checkIndexed(column *catalog.Column, index *catalog.Index) error {
	if column.Merge != catalog.MergeNone && !index.SkipIndex {
		return fmt.Errorf("column '%s' is a value of an Aggregate table, where only keys can be indexed", column.Name)
	}
	t := column.Type
	if t.Kind == types.Array && index.Kind != catalog.Ngram {
		t = t.Element()
	}
	fits := t.Kind <= types.String
	switch {
	case t.Kind == types.Variant:
		fits = index.Kind != catalog.Ngram
	case index.Kind == catalog.Ngram, index.Splitter.Parser != words.Whole:
		if !t.Kind.IsString() {
			return fmt.Errorf("it needs a string column, and '%s' is of type %s", column.Name, column.Type)
		}
	}
	if !fits && (column.Type.Kind != types.Array || index.Kind != catalog.Inverted) {
		return fmt.Errorf("column '%s' of type %s cannot be indexed so", column.Name, column.Type)
	}
	return nil
}

var skipKinds = map[string]struct {
	kind        catalog.IndexKind
	least, most int // arguments
}{
	"minmax": {catalog.MinMax, 0, 0}, "set": {catalog.Inverted, 1, 1}, "bloom_filter": {catalog.Bloom, 0, 1},
	"ngrambf_v1": {catalog.Ngram, 4, 4}, "tokenbf_v1": {catalog.Ngram, 3, 3},
}

// setSkipKind leaves aside the arguments that give sizes and rates, since a filter is sized by what it holds.
func setSkipKind(index *catalog.Index, arguments []string) (err error) {
	rule, known := skipKinds[index.Method]
	switch {
	case !known:
		return fmt.Errorf("unknown kind '%s'; expected one of %s", index.Method, strings.Join(slices.Sorted(maps.Keys(skipKinds)), ", "))
	case len(arguments) < rule.least || len(arguments) > rule.most:
		return fmt.Errorf("%s takes %d arguments, not %d", index.Method, rule.most, len(arguments))
	case index.Method == "tokenbf_v1":
		index.Gram = tokenGram
	case rule.kind == catalog.Ngram:
		err = setGram(index, arguments[0])
	}
	if index.Kind = rule.kind; len(arguments) > 0 {
		index.Method += "(" + strings.Join(arguments, ", ") + ")"
	}
	return err
}

func setGram(index *catalog.Index, value string) (err error) {
	if index.Gram, err = strconv.Atoi(value); err != nil || index.Gram < 1 || index.Gram > maxGram {
		return fmt.Errorf("expected a gram size from 1 to %d", maxGram)
	}
	return nil
}

var parsers = map[string]words.Parser{
	"none": words.Whole, "english": words.English, "unicode": words.Unicode, "standard": words.Unicode, "chinese": words.Unicode,
}

func anyCount(_ *catalog.Index, value string) error { return checkCount(nil, value) }

func anyOf(choices ...string) func(*catalog.Index, string) error {
	return func(_ *catalog.Index, value string) error { return checkChoice(value, choices...) }
}

// indexProperties has, for each kind of index, what checks a property and gives it its effect.
var indexProperties = map[catalog.IndexKind]map[string]func(index *catalog.Index, value string) error{
	catalog.Ngram: {"gram_size": setGram, "bf_size": anyCount},
	catalog.Inverted: {
		"parser": func(index *catalog.Index, value string) error {
			index.Splitter.Parser = parsers[strings.ToLower(value)]
			return checkChoice(value, slices.Sorted(maps.Keys(parsers))...)
		},
		"lower_case": func(index *catalog.Index, value string) error {
			index.Splitter.KeepsCase = strings.EqualFold(value, "false")
			return checkChoice(value, "true", "false")
		},
		"stopwords": func(index *catalog.Index, value string) error {
			index.Splitter.KeepsStopWords = true
			return checkChoice(value, "none")
		},
		"char_filter_pattern": func(index *catalog.Index, value string) error {
			if index.Splitter.Replaced = value; value == "" || !words.IsASCII(value) {
				return errors.New("expected some ASCII characters")
			}
			return nil
		},
		"char_filter_replacement": func(index *catalog.Index, value string) error {
			if len(value) != 1 || !words.IsASCII(value) {
				return errors.New("expected one ASCII character")
			}
			index.Splitter.Replacement = value[0]
			return nil
		},
		"char_filter_type": anyOf("char_replace"),
		"parser_mode":      anyOf("coarse_grained", "fine_grained"),
		"support_phrase":   anyOf("true", "false"),
		"dict_compression": anyOf("true", "false"),
		"ignore_above":     anyCount,
	},
}

func setIndexProperties(index *catalog.Index, list []sql.Property) (err error) {
	if index.Properties, err = propertyMap(list); err != nil {
		return err
	}
	if index.Method == "NGRAM_BF" {
		index.Kind, index.Gram = catalog.Ngram, defaultGram
	}
	splitter := &index.Splitter
	splitter.Replacement = ' '
	for _, given := range list {
		apply := indexProperties[index.Kind][given.Key]
		if apply == nil {
			return fmt.Errorf("unknown property '%s'", given.Key)
		}
		if err := apply(index, given.Value); err != nil {
			return fmt.Errorf("property '%s' = '%s': %w", given.Key, given.Value, err)
		}
	}
	switch _, filtered := index.Properties["char_filter_type"]; {
	case filtered != (splitter.Replaced != ""):
		return errors.New("the properties 'char_filter_type' and 'char_filter_pattern' go together")
	case splitter.Parser == words.Whole:
		*splitter = words.Splitter{}
	case !filtered:
		splitter.Replacement = 0
	}
	return nil
}

// setBloomColumns replaces the indexes that have no name.
func setBloomColumns(schema *catalog.Schema, list string) error {
	var names []string
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.Trim(name, " `"); name != "" {
			names = append(names, name)
		}
	}
	positions, err := findColumns(schema, names, "the list")
	if err != nil {
		return err
	}
	schema.Indexes = DeclaredIndexes(schema)
	for _, position := range positions {
		index := catalog.Index{Column: schema.Columns[position].ID, Kind: catalog.Bloom}
		if err := checkIndexed(&schema.Columns[position], &index); err != nil {
			return err
		}
		schema.Indexes = append(schema.Indexes, index)
	}
	return nil
}

// indexTexts returns the entries that follow the columns in a table's definition.
func indexTexts(schema *catalog.Schema, mode sql.Mode) (entries []string) {
	for _, index := range DeclaredIndexes(schema) {
		text, column := "INDEX "+sql.QuoteName(index.Name)+" ", sql.QuoteName(schema.Columns[schema.Indexed(&index)].Name)
		if index.SkipIndex {
			text += column + " TYPE " + index.Method
		} else {
			text += "(" + column + ") USING " + index.Method
		}
		if index.Granularity > 0 {
			text += fmt.Sprint(" GRANULARITY ", index.Granularity)
		}
		if len(index.Properties) > 0 {
			text += " PROPERTIES " + IndexPropertiesText(&index, mode)
		}
		if index.Comment != "" {
			text += " COMMENT " + mode.QuoteString(index.Comment)
		}
		entries = append(entries, text)
	}
	return entries
}

// IndexPropertiesText returns the parenthesised list of an index's properties, or "" if it has none.
func IndexPropertiesText(index *catalog.Index, mode sql.Mode) string {
	if len(index.Properties) == 0 {
		return ""
	}
	return "(" + strings.Join(propertyTexts(index.Properties, mode), ", ") + ")"
}
