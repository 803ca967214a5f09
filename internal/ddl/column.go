package ddl

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

var mergeWords = [...]string{
	catalog.MergeNone: "", catalog.MergeSum: "SUM", catalog.MergeMin: "MIN", catalog.MergeMax: "MAX",
	catalog.MergeReplace: "REPLACE", catalog.MergeReplaceIfNotNull: "REPLACE_IF_NOT_NULL",
	catalog.MergeBitmapUnion: "BITMAP_UNION", catalog.MergeHLLUnion: "HLL_UNION", catalog.MergeFirst: "FIRST",
}

func (b *builder) addColumns() error {
	if len(b.create.Columns) > MaxColumns {
		return fmt.Errorf("%d columns are more than the limit of %d", len(b.create.Columns), MaxColumns)
	}
	for _, definition := range b.create.Columns {
		if err := CheckName("column", definition.Name); err != nil {
			return err
		}
		if b.schema.Find(definition.Name) >= 0 {
			return sqlerr.New(sqlerr.DuplicateColumn, "Duplicate column name '%s'", definition.Name)
		}
		column, err := b.newColumn(definition)
		if err != nil {
			return fmt.Errorf("column '%s': %w", definition.Name, err)
		}
		addColumn(b.schema, column)
	}
	return nil
}

// addColumn gives the column an ID, and returns its position.
func addColumn(schema *catalog.Schema, column catalog.Column) int {
	column.ID = schema.NextColumnID
	schema.NextColumnID++
	schema.Columns = append(schema.Columns, column)
	return len(schema.Columns) - 1
}

func (b *builder) newColumn(definition sql.ColumnDefinition) (catalog.Column, error) {
	column := catalog.Column{
		Name:     definition.Name,
		Type:     definition.Type,
		Domain:   definition.Domain,
		Nullable: !definition.NotNull && !b.inPrimaryKey(definition.Name),
		Merge:    catalog.Merge(slices.Index(mergeWords[:], definition.Aggregation)),
		Comment:  definition.Comment,
	}
	unites := column.Merge == catalog.MergeBitmapUnion || column.Merge == catalog.MergeHLLUnion
	switch {
	case strings.HasPrefix(strings.ToUpper(column.Name), catalog.HiddenPrefix):
		return column, fmt.Errorf("names that start with %s are kept for hidden columns", catalog.HiddenPrefix)
	case definition.Null && !column.Nullable:
		return column, errors.New("a column of the PRIMARY KEY cannot be NULL")
	case column.Type.Contains(types.Time):
		return column, errors.New("TIME is a type of results and cannot be stored")
	case !mergeTakes(column.Merge, column.Type.Kind):
		return column, fmt.Errorf("%s does not take the type %s", definition.Aggregation, column.Type)
	case column.Merge == catalog.MergeReplaceIfNotNull && definition.NotNull:
		return column, errors.New("a REPLACE_IF_NOT_NULL column cannot be NOT NULL")
	case unites && definition.Null:
		return column, fmt.Errorf("a %s column cannot be NULL", definition.Aggregation)
	case unites:
		column.Nullable, column.Default = false, catalog.ConstantDefault
	}
	if err := b.setDefault(&column, definition.Default); err != nil {
		return column, fmt.Errorf("bad DEFAULT: %w", err)
	}
	return column, b.setOnUpdate(&column, definition.OnUpdate)
}

func mergeTakes(merge catalog.Merge, kind types.Kind) bool {
	switch merge {
	case catalog.MergeSum:
		return kind.IsNumeric()
	case catalog.MergeMin, catalog.MergeMax:
		return kind.IsScalar()
	case catalog.MergeBitmapUnion:
		return kind == types.Bitmap
	case catalog.MergeHLLUnion:
		return kind == types.HLL
	default:
		return true
	}
}

// checkMerges requires an aggregation on the value columns of an Aggregate table and on no others.
func (b *builder) checkMerges() error {
	for i, column := range b.schema.Columns {
		isKey, merges := slices.Contains(b.schema.Key, i), column.Merge != catalog.MergeNone
		switch {
		case merges && b.schema.Model != catalog.Aggregate:
			return fmt.Errorf("column '%s' cannot have %s in a %s KEY table",
				column.Name, mergeWords[column.Merge], modelWords[b.schema.Model])
		case merges && isKey:
			return fmt.Errorf("key column '%s' cannot have %s", column.Name, mergeWords[column.Merge])
		case !merges && !isKey && b.schema.Model == catalog.Aggregate:
			return fmt.Errorf("value column '%s' of an Aggregate table needs an aggregation, such as SUM or REPLACE", column.Name)
		}
	}
	return nil
}

const emptyBitmapWord = "BITMAP_EMPTY"

func (b *builder) setDefault(column *catalog.Column, value sql.Expr) (err error) {
	switch value := value.(type) {
	case *sql.Call:
		return b.setNamedDefault(column, value)
	case *sql.Literal:
		switch {
		case value.Kind == sql.NullLiteral && column.Nullable:
			return nil
		case value.Kind == sql.NullLiteral:
			return errors.New("the column is NOT NULL")
		case column.Type.Kind.IsSketch():
			return fmt.Errorf("a literal is no value of the type %s", column.Type)
		}
		column.Default, column.DefaultText = catalog.ConstantDefault, value.Text
		if column.DefaultValue, err = types.Parse(column.Type, []byte(value.Text), b.options); column.DefaultValue.Null {
			return errors.New("the null of a VARIANT is written NULL")
		} else if err == nil {
			err = column.Domain.Check(column.Type, column.DefaultValue)
		}
	}
	return err
}

var namedNumbers = map[string]float64{"pi": math.Pi, "e": math.E}

func (b *builder) setNamedDefault(column *catalog.Column, call *sql.Call) error {
	kind, bare := column.Type.Kind, len(call.Args) == 0
	number, isNumber := namedNumbers[call.Name]
	scale, isClock := clockScale(call)
	switch {
	case isNumber && bare && kind.IsNumeric():
		return b.setDefault(column, &sql.Literal{Kind: sql.DecimalLiteral, Text: strconv.FormatFloat(number, 'f', -1, 64)})
	case call.Name == "array" && kind == types.Array, call.Name == "map" && kind == types.Map:
		// In a value's text a string would stay one, where an INSERT parses it.
		if !bare && (column.Type.Contains(types.JSON) || column.Type.Contains(types.Variant)) {
			return errors.New("a value with documents in it is written as its text, in quotes")
		}
		text, err := appendNestedText(nil, call)
		if err != nil {
			return err
		}
		return b.setDefault(column, &sql.Literal{Kind: sql.StringLiteral, Text: string(text)})
	case call.Name == "bitmap_empty" && bare && kind == types.Bitmap:
		column.Default, column.DefaultText = catalog.ConstantDefault, emptyBitmapWord
	case (call.Name == "current_date" || call.Name == "today") && bare && kind == types.Date:
		column.Default, column.DefaultText = catalog.ClockDefault, "CURRENT_DATE"
	case isClock && kind == types.DateTime && scale <= column.Type.Scale:
		column.Default, column.DefaultText, column.ClockScale = catalog.ClockDefault, clockText(scale), scale
	default:
		return fmt.Errorf("%s, as written, is no default for the type %s", strings.ToUpper(call.Name), column.Type)
	}
	return nil
}

// appendNestedText writes literals, and ARRAYs and MAPs of them, as text that converts to a nested type.
func appendNestedText(dst []byte, e sql.Expr) (_ []byte, err error) {
	if literal, ok := e.(*sql.Literal); ok {
		switch literal.Kind {
		case sql.NullLiteral:
			return append(dst, "null"...), nil
		case sql.StringLiteral, sql.DateLiteral, sql.TimestampLiteral:
			return document.AppendQuoted(dst, []byte(literal.Text)), nil
		default:
			return append(dst, literal.Text...), nil
		}
	}
	call, ok := e.(*sql.Call)
	if !ok || call.Name != "array" && call.Name != "map" {
		return nil, errors.New("an ARRAY or a MAP may have only literals in it")
	}
	brackets, separators := "[]", ",,"
	if call.Name == "map" {
		brackets, separators = "{}", ",:"
	}
	dst = append(dst, brackets[0])
	for i, arg := range call.Args {
		if i > 0 {
			dst = append(dst, separators[i%2])
		}
		if dst, err = appendNestedText(dst, arg); err != nil {
			return nil, err
		}
	}
	return append(dst, brackets[1]), nil
}

func clockText(scale uint8) string {
	if scale == 0 {
		return "CURRENT_TIMESTAMP"
	}
	return fmt.Sprintf("CURRENT_TIMESTAMP(%d)", scale)
}

// clockScale returns p if e is CURRENT_TIMESTAMP[(p)], under any of its names.
func clockScale(e sql.Expr) (scale uint8, ok bool) {
	call, isCall := e.(*sql.Call)
	if !isCall || call.Name != "current_timestamp" && call.Name != "now" && call.Name != "now64" || len(call.Args) > 1 {
		return 0, false
	}
	if len(call.Args) == 0 && call.Name == "now64" {
		return 3, true
	}
	if len(call.Args) == 0 {
		return 0, true
	}
	literal, isLiteral := call.Args[0].(*sql.Literal)
	if !isLiteral {
		return 0, false
	}
	parsed, err := strconv.ParseUint(literal.Text, 10, 8)
	return uint8(parsed), err == nil
}

func (b *builder) setOnUpdate(column *catalog.Column, value sql.Expr) error {
	if value == nil {
		return nil
	}
	scale, isClock := clockScale(value)
	if isClock && b.create.Dialect == sql.MySQL && column.Default != catalog.ClockDefault && column.Type == types.DateTimeOf(int(scale)) {
		column.ClockOnUpdate, column.ClockScale = true, scale // MySQL lets it go with any default
		return nil
	}
	if !isClock || column.Type.Kind != types.DateTime || column.Default != catalog.ClockDefault || scale != column.ClockScale {
		return errors.New("ON UPDATE takes CURRENT_TIMESTAMP, after DEFAULT CURRENT_TIMESTAMP of the same precision")
	}
	column.ClockOnUpdate = true
	return nil
}
