package hive

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	api "github.com/beltran/gohive/hive_metastore"

	"tidemark/internal/files"
	"tidemark/internal/format"
	"tidemark/internal/format/columnar"
	"tidemark/internal/format/csv"
	"tidemark/internal/format/json"
	"tidemark/internal/format/orc"
	"tidemark/internal/format/parquet"
	"tidemark/internal/sql/parse"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

func fieldsOf(columns []*api.FieldSchema) []format.Field {
	fields := make([]format.Field, len(columns))
	for i, column := range columns {
		t, known := typeOf(strings.ToLower(column.Type), 0)
		if fields[i] = (format.Field{Name: column.Name, Type: t}); !known || t.Check() != nil {
			fields[i].Type, fields[i].Unreadable = types.Of(types.String), fmt.Errorf("its type, %s, is not supported", column.Type)
		}
	}
	return fields
}

var plainTypes = map[string]types.Type{
	"boolean": types.Of(types.Boolean), "tinyint": types.Of(types.TinyInt), "smallint": types.Of(types.SmallInt), "int": types.Of(types.Int),
	"integer": types.Of(types.Int), "bigint": types.Of(types.BigInt), "float": types.Of(types.Float), "double": types.Of(types.Double),
	"string": types.Of(types.String), "binary": types.Of(types.String), "decimal": types.DecimalOf(10, 0), "date": types.Of(types.Date),
	"timestamp": types.DateTimeOf(types.MaxTimeScale), "timestamp with local time zone": types.DateTimeOf(types.MaxTimeScale),
}

var nestedKinds = map[string]types.Kind{"array": types.Array, "map": types.Map, "struct": types.Struct}

func typeOf(text string, depth int) (_ types.Type, known bool) {
	text = strings.TrimSpace(text)
	name, inner, _ := strings.Cut(text, "<")
	kind, isNested := nestedKinds[name]
	switch t, isPlain := plainTypes[text]; {
	case isPlain:
		return t, true
	case strings.HasPrefix(text, "varchar("), strings.HasPrefix(text, "char("):
		return stringOf(text)
	case strings.HasPrefix(text, "decimal("):
		t, err := parse.Type(text)
		return t, err == nil
	case !isNested || !strings.HasSuffix(inner, ">") || depth == columnar.MaxNesting:
		return t, false
	}
	var fields []types.Field
	for _, part := range splitParts(inner[:len(inner)-1]) {
		var field types.Field
		if kind == types.Struct {
			field.Name, part, _ = strings.Cut(part, ":")
			field.Name = strings.Trim(field.Name, " `")
		}
		if field.Type, known = typeOf(part, depth+1); !known {
			return types.Type{}, false
		}
		if field.Type.Kind.IsString() {
			field.Type = types.Of(types.String)
		}
		fields = append(fields, field)
	}
	if kind == types.Array && len(fields) != 1 || kind == types.Map && len(fields) != 2 {
		return types.Type{}, false
	}
	return types.Composite(kind, fields...), true
}

// stringOf has room for any characters, which are what Hive's lengths count.
func stringOf(text string) (_ types.Type, known bool) {
	_, digits, _ := strings.Cut(strings.TrimSuffix(text, ")"), "(")
	characters, err := strconv.ParseUint(digits, 10, 16)
	if t := types.VarcharOf(int(characters) * utf8.UTFMax); characters > 0 && t.Length <= types.MaxVarcharLength {
		return t, true
	}
	return types.Of(types.String), err == nil
}

// splitParts cuts at the commas that no bracket encloses.
func splitParts(text string) (parts []string) {
	open, start := 0, 0
	for i, c := range text {
		switch {
		case c == '<' || c == '(':
			open++
		case c == '>' || c == ')':
			open--
		case c == ',' && open == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// markUnreadable refuses the nested columns of delimited text, whose parts have delimiters of their own.
func markUnreadable(columns []format.Field, layout *files.Layout) {
	_, delimited := layout.Format.(csv.Format)
	for i := range columns {
		if delimited && columns[i].Type.Kind.IsNested() {
			columns[i].Unreadable = errors.New("ARRAY, MAP and STRUCT are not supported in Hive's text format")
		}
	}
}

func lastName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

// layoutOf returns how the files of a table or a partition are written.
func layoutOf(storage *api.StorageDescriptor, tableParameters map[string]string) (*files.Layout, error) {
	serde := cmp.Or(storage.SerdeInfo, new(api.SerDeInfo))
	setting := func(name string) (string, bool) {
		if value, set := tableParameters[name]; set {
			return value, true
		}
		value, set := serde.Parameters[name]
		return value, set
	}
	layout := &files.Layout{Tolerant: true}
	var err error
	switch input, rows := lastName(storage.InputFormat), lastName(serde.SerializationLib); {
	case input == "MapredParquetInputFormat":
		layout.Format = parquet.Format{}
	case input == "OrcInputFormat":
		layout.Format = orc.Format{}
	case input == "TextInputFormat" && rows == "JsonSerDe":
		layout.Format = json.Format{ByLine: true, LineEnd: "\n"}
	case input == "TextInputFormat" && (rows == "LazySimpleSerDe" || rows == "OpenCSVSerde"):
		layout.Format, err = delimitedFormat(rows == "OpenCSVSerde", setting)
	default:
		err = sqlerr.New(sqlerr.Unsupported, "the format %s with %s is not supported; Parquet, ORC and text are", input, rows)
	}
	return layout, err
}

func delimitedFormat(quoted bool, setting func(name string) (string, bool)) (csv.Format, error) {
	value := func(name string) string {
		text, _ := setting(name)
		return text
	}
	f := csv.Format{Dialect: csv.Dialect{LineEnd: "\n"}}
	if quoted {
		f.Dialect.Separator, f.Dialect.Enclose = cmp.Or(value("separatorChar"), ","), cmp.Or(value("quoteChar"), `"`)
		if escape := cmp.Or(value("escapeChar"), `\`); escape != f.Dialect.Enclose {
			f.Dialect.Escape = escape
		}
	} else {
		f.Dialect.Separator = delimiter(cmp.Or(value("field.delim"), value("serialization.format"), "1"))
	}
	f.SkipLines, _ = strconv.Atoi(value("skip.header.line.count"))
	null, setsNull := setting("serialization.null.format")
	f.Dialect.EmptyAsNull = setsNull && null == ""
	for name, differs := range map[string]bool{
		"serialization.null.format": null != "" && null != `\N`,
		"escape.delim":              value("escape.delim") != "",
		"skip.footer.line.count":    cmp.Or(value("skip.footer.line.count"), "0") != "0",
		"serialization.encoding":    !strings.EqualFold(cmp.Or(value("serialization.encoding"), "UTF-8"), "UTF-8"),
	} {
		if differs {
			return f, sqlerr.New(sqlerr.Unsupported, "text with %s = %s is not supported", name, types.Quote(value(name)))
		}
	}
	return f, f.Dialect.Validate()
}

// delimiter reads a setting that is the number of a byte, or else starts with the byte itself.
func delimiter(text string) string {
	if number, err := strconv.ParseInt(text, 10, 8); err == nil {
		return string([]byte{byte(number)})
	}
	return text[:1]
}
