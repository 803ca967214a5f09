package ship

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"tidemark/internal/catalog"
	"tidemark/internal/expr"
	"tidemark/internal/function"
	"tidemark/internal/function/aggregate"
	"tidemark/internal/function/generator"
	"tidemark/internal/plan"
	"tidemark/internal/plan/optimize"
	"tidemark/internal/storage/shred"
	"tidemark/internal/types"
)

// concreteTypes has all that may stand in an interface. The other kinds of node run only on a front end.
var concreteTypes = typesOf(
	new(plan.Scan), new(plan.Values), new(plan.Filter), new(plan.Project), new(plan.Aggregate), new(plan.Join), new(plan.Sort),
	new(plan.Limit), new(plan.UnionAll), new(plan.Window), new(plan.Expand), new(plan.Generate), new(plan.With),
	new(plan.SharedScan), new(plan.Exchange),
	new(expr.Column), new(expr.Constant), new(expr.Compare), new(expr.In), new(expr.IsNull), new(expr.And), new(expr.Or),
	new(expr.Not), new(expr.Case), new(expr.Coalesce), new(expr.Call),
)

func typesOf(values ...any) (all []reflect.Type) {
	for _, value := range values {
		all = append(all, reflect.TypeOf(value))
	}
	return all
}

func numberOfType(t reflect.Type) int {
	number := slices.Index(concreteTypes, t)
	if number < 0 {
		check(fmt.Errorf("internal error: a %s cannot be sent to another node", t))
	}
	return number
}

var typeType, timeType = reflect.TypeFor[types.Type](), reflect.TypeFor[time.Time]()

// specialValue writes a struct that has unexported fields, if v is one. The decoder's method is its inverse.
func (e *encoder) specialValue(v reflect.Value) bool {
	switch v.Type() {
	case typeType:
		encoded, err := v.Interface().(types.Type).MarshalBinary()
		check(err)
		e.Bytes(encoded)
	case timeType:
		t := v.Interface().(time.Time)
		e.Int(t.Unix())
		e.Int(int64(t.Nanosecond()))
		put(e, t.Location().String())
	default:
		return false
	}
	return true
}

func (d *decoder) specialValue(place any) bool {
	switch place := place.(type) {
	case *types.Type:
		check(place.UnmarshalBinary(d.Bytes()))
	case *time.Time:
		*place = time.Unix(d.Int(), d.Int()).In(zoneNamed(get[string](d)))
	default:
		return false
	}
	return true
}

func zoneNamed(name string) *time.Location {
	if name == time.UTC.String() {
		return time.UTC
	}
	return must(types.LoadZone(name))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// specialPointer writes what is made anew at the other end, if pointer is that. The decoder's method is its inverse.
func (e *encoder) specialPointer(pointer any) bool {
	switch p := pointer.(type) {
	case *expr.Column:
		put(e, p.ID)
		put(e, p.Name)
		put(e, p.Type())
	case *expr.Constant:
		put(e, p.Type())
		put(e, p.Value)
	case *function.Bound:
		put(e, expr.OriginOf(p))
	case *aggregate.Function:
		put(e, p.Origin())
	case *generator.Function:
		put(e, p.Name)
		put(e, p.Args)
	case *shred.Path:
		put(e, p.Expr())
		put(e, p.Column)
		put(e, p.Zone)
	case *catalog.Table:
		put(e, p.ID)
		put(e, p.Derived)
	case *plan.Scan:
		e.scan(*p)
	case *plan.Exchange:
		exchange := *p
		if exchange.FromFront {
			exchange.Input, exchange.Keys = nil, nil
		}
		put(e, exchange)
	default:
		return false
	}
	return true
}

func (d *decoder) specialPointer(place any) bool {
	switch place := place.(type) {
	case **expr.Column:
		*place = expr.NewColumn(get[expr.ColumnID](d), get[string](d), get[types.Type](d))
	case **expr.Constant:
		*place = expr.NewConstant(get[types.Type](d), get[types.Value](d))
	case **function.Bound:
		*place = must(get[expr.Origin](d).Bind())
	case **aggregate.Function:
		*place = must(get[aggregate.Origin](d).Resolve())
	case **generator.Function:
		*place = must(generator.Resolve(get[string](d), get[[]types.Type](d)))
	case **shred.Path:
		path, _ := shred.PathOf(get[expr.Expr](d))
		path.Column, path.Zone = get[int](d), get[string](d)
		*place = path
	case **catalog.Table:
		*place = must(d.tables(get[catalog.ID](d), get[uint64](d)))
	case **plan.Scan:
		*place = d.scan()
	default:
		return false
	}
	return true
}

func (e *encoder) scan(scan plan.Scan) {
	var partitions []catalog.ID
	if scan.Partitions != nil {
		partitions = make([]catalog.ID, len(scan.Partitions))
	}
	for i, partition := range scan.Partitions {
		partitions[i] = partition.ID
	}
	put(e, partitions)
	put(e, scan.Indexed != nil)
	scan.Partitions, scan.Indexed = nil, nil
	put(e, scan)
}

func (d *decoder) scan() *plan.Scan {
	partitions, indexed, scan := get[[]catalog.ID](d), get[bool](d), get[plan.Scan](d)
	if indexed {
		scan.Indexed = optimize.IndexConditions(&scan)
	}
	if partitions == nil {
		return &scan
	}
	byID := map[catalog.ID]*catalog.Partition{}
	for _, list := range scan.Stored().Lists() {
		for _, partition := range list {
			byID[partition.ID] = partition
		}
	}
	scan.Partitions = make([]*catalog.Partition, len(partitions))
	for i, id := range partitions {
		if scan.Partitions[i] = byID[id]; byID[id] == nil {
			check(fmt.Errorf("a partition of table '%s' was dropped while the statement ran", scan.Stored().Name))
		}
	}
	return &scan
}
