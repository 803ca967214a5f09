package system

import (
	"cmp"
	"strings"

	"tidemark/internal/listing"
	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// mysqlTypes describes the kinds as MySQL would. An empty name stands for our own.
var mysqlTypes = map[types.Kind]struct {
	bare, full string
	digits     int
}{
	types.Boolean:  {bare: "tinyint", full: "tinyint(1)", digits: 1},
	types.TinyInt:  {full: "tinyint(4)", digits: 3},
	types.SmallInt: {full: "smallint(6)", digits: 5},
	types.Int:      {full: "int(11)", digits: 10},
	types.BigInt:   {full: "bigint(20)", digits: 19},
	types.LargeInt: {bare: "bigint unsigned", digits: 39},
	types.Float:    {digits: 12},
	types.Double:   {digits: 22},
	types.String:   {bare: "varchar"},
}

// inMySQLWords reports whether the column's own type is one of MySQL's that we lack, such as INT UNSIGNED.
func (f field) inMySQLWords() bool { return f.of.dialect == sql.MySQL && f.Domain != types.Domain{} }

// dataType is the name of the type without its arguments.
func (f field) dataType() string {
	if f.inMySQLWords() {
		name, _, _ := strings.Cut(strings.TrimSuffix(f.declaredType(), " unsigned"), "(")
		return name
	}
	return cmp.Or(mysqlTypes[f.Type.Kind].bare, strings.ToLower(f.Type.Kind.String()))
}

func (f field) columnType() string {
	if full := mysqlTypes[f.Type.Kind].full; full != "" && !f.inMySQLWords() {
		return full
	}
	return f.declaredType()
}

// unmeasured is the size of a type to which that size does not apply.
const unmeasured = -1

func measure(name string, size func(field) int) listing.Column[field] {
	return listing.Int(name, size).NullIf(func(f field) bool { return size(f) == unmeasured })
}

func (f field) octets() int {
	if f.notText() {
		return unmeasured
	}
	return int(f.Type.Length)
}

func (f field) characters() int { return cmp.Or(int(f.Domain.Characters), f.octets()) }

func (f field) precision() int {
	switch {
	case f.Type.Kind == types.Decimal:
		return int(f.Type.Precision)
	case f.Domain.Bits != 0:
		_, greatest := f.Domain.Range(f.Type)
		return len(types.AppendIntegral(nil, f.Type, greatest))
	}
	return cmp.Or(mysqlTypes[f.Type.Kind].digits, unmeasured)
}

func (f field) scale() int {
	if f.precision() == unmeasured || f.Type.Kind.IsFloat() {
		return unmeasured
	}
	return int(f.Type.Scale)
}

func (f field) clockScale() int {
	if f.Type.Kind != types.DateTime && f.Type.Kind != types.Time {
		return unmeasured
	}
	return int(f.Type.Scale)
}
