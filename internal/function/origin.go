package function

import (
	"fmt"

	"tidemark/internal/sql"
	"tidemark/internal/types"
)

// Origin is all that a function was bound from, so that another node can bind an equal one.
type Origin struct {
	Kind OriginKind
	Env  Env
	Name string
	Args []Arg
	// Mode is that of a cast, and Scale that of an order key.
	Mode  CastMode
	Scale int
	// Descending and NullsFirst are those of a sort key.
	Descending, NullsFirst bool
}

// OriginKind says which of this package's binders an Origin is for.
type OriginKind uint8

const (
	fromName OriginKind = iota + 1
	fromBinder
	fromOperator
	fromLike
	fromRegexp
	fromCast
	fromOrderKey
	fromSortKey
	fromMean
)

var unlisted = map[string]func(Env, []Arg) (*Bound, error){}

// AddUnlisted tells how to bind again a function that comes from ResolveWith. One that has a Lambda is left to package
// expr. Call it only while packages are initialized.
func AddUnlisted(name string, bind func(Env, []Arg) (*Bound, error)) { unlisted[name] = bind }

// Origin returns what b was bound from.
func (b *Bound) Origin() Origin { return b.origin }

// Bind binds the function again.
func (o Origin) Bind() (*Bound, error) {
	switch o.Kind {
	case fromName:
		return Resolve(o.Env, o.Name, o.Args)
	case fromBinder:
		if bind := unlisted[o.Name]; bind != nil {
			return bind(o.Env, o.Args)
		}
	case fromOperator:
		return Operator(sql.Operator(o.Name), o.Args)
	case fromLike:
		return Like(o.Args)
	case fromRegexp:
		return Regexp(o.Args)
	case fromCast:
		return Cast(o.Env, o.Args[0].Type, o.Args[1].Type, o.Mode)
	case fromOrderKey:
		return OrderKey(o.Env, o.Args[0].Type, o.Scale), nil
	case fromSortKey:
		return SortKey(o.Args[0].Type, o.Descending, o.NullsFirst)
	case fromMean:
		return Mean(o.Args[0].Type, o.Args[1].Type)
	}
	return nil, fmt.Errorf("internal error: function %s does not say how it was bound", o.Name)
}

func argsOfTypes(all ...types.Type) []Arg {
	args := make([]Arg, len(all))
	for i, t := range all {
		args[i].Type = t
	}
	return args
}
