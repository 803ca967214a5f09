// Package jsonfunc holds the functions of JSON and VARIANT.
package jsonfunc

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/types/document"
)

func init() { //nolint:gochecknoinits // package function cannot import this one
	function.AddFamily("JSON and VARIANT", slices.Concat(readingFunctions, searchingFunctions, makingFunctions, variantFunctions))
}

var (
	jsonType    = types.Of(types.JSON)
	variantType = types.Of(types.Variant)
	stringType  = types.Of(types.String)
	booleanType = types.Of(types.Boolean)
	intType     = types.Of(types.Int)
)

// A role is what an argument is to its function.
type role uint8

const (
	source       role = iota // JSON, or its text, which is read only as far as is needed
	outline                  // a source of which only the outermost level at the path matters
	whole                    // JSON, to which text is cast
	anyPath                  // a path
	definitePath             // a path without wildcards
	operand                  // any value, which becomes JSON. Text is a string, and NULL is null.
	text
)

// signature gives the roles of the arguments.
type signature struct {
	required, optional []role
	// repeated may follow any number of times.
	repeated []role
	traits   function.Trait
}

func takes(required ...role) signature { return signature{required: required} }

func (s signature) andPerhaps(optional ...role) signature {
	s.optional = optional
	return s
}

func (s signature) andMore(repeated ...role) signature {
	s.repeated = repeated
	return s
}

func (s signature) with(traits function.Trait) signature {
	s.traits = traits
	return s
}

func (s signature) rolesFor(count int) []role {
	roles := slices.Clone(s.required)
	if len(roles) < count {
		roles = append(roles, s.optional...)
	}
	for len(roles) < count && len(s.repeated) > 0 {
		roles = append(roles, s.repeated...)
	}
	return roles
}

// gives returns the binder of a function whose kernel works through a call of its own.
func (s signature) gives(result types.Type, newKernel func(c *call) function.Kernel) function.Binder {
	return func(b *function.Binding) error {
		roles, traits := s.rolesFor(len(b.Args())), s.traits
		if len(roles) != len(b.Args()) {
			return function.ErrArguments
		}
		for i, r := range roles {
			more, err := bindArgument(b, i, r)
			if err != nil {
				return err
			}
			traits |= more
		}
		params, env := b.Params, b.Env()
		return b.Gives(result, traits, func() function.Kernel {
			c := &call{env: env, params: params, roles: roles, paths: make([]parsedPath, len(roles))}
			c.extractor.Shallow = slices.Contains(roles, outline)
			return newKernel(c)
		})
	}
}

func bindArgument(b *function.Binding, i int, r role) (function.Trait, error) {
	arg := b.Args()[i]
	switch kind := arg.Type.Kind; {
	case r == anyPath || r == definitePath:
		if b.Params[i] = stringType; arg.Constant == nil || (!kind.IsString() && !arg.Constant.Null) {
			return function.CanFail, nil
		} else if arg.Constant.Null {
			return 0, nil
		}
		path, err := parsePath(arg.Constant.Bytes, r)
		if i > 1 || !path.IsDefinite() { // the array of matches may pass a limit
			return function.CanFail, err
		}
		return 0, err
	case r == text:
		if !kind.IsString() {
			b.Params[i] = stringType
		}
	case r <= outline && kind.IsString() && arg.Constant == nil:
		if b.Env().StrictCast {
			return function.CanFail, nil
		}
		return function.MakesNulls, nil
	case r == operand && (kind.IsString() || (kind.IsInteger() && !arg.Type.IsWide())):
	case !kind.IsDocument():
		b.Params[i] = jsonType
	}
	return 0, nil
}

func parsePath(written string, r role) (document.Path, error) {
	path, err := document.ParsePath(written)
	if err == nil && r == definitePath && !path.IsDefinite() {
		return nil, sqlerr.New(sqlerr.General, "the JSON path %s may not have a wildcard here", types.Quote(written))
	}
	return path, err
}

// call is the working memory of one kernel. Its methods read the current row, and what they return is valid until
// the next row. Where they find nothing, or have failed the call, they return Missing.
type call struct {
	env       function.Env
	params    []types.Type
	roles     []role
	paths     []parsedPath // by argument
	extractor document.Extractor
	builder   document.Builder
	scratch   []byte
	scan      columnScan
}

// parsedPath is the latest path of an argument, which is parsed again only when it changes.
type parsedPath struct {
	written           string
	steps             document.Path
	valid, isDefinite bool
}

func (c *call) path(f *function.Frame, arg int) *parsedPath {
	p := &c.paths[arg]
	if written := f.Text(arg); !p.valid || p.written != string(written) {
		steps, err := parsePath(string(written), c.roles[arg])
		*p = parsedPath{string(written), steps, err == nil, steps.IsDefinite()}
		f.Fail(err)
	}
	return p
}

// approach returns the first argument, or a part of it and the rest of the path.
func (c *call) approach(f *function.Frame, path document.Path) (document.Value, document.Path) {
	if c.params[0].Kind.IsDocument() {
		return f.Text(0), path
	}
	v, rest, err := c.extractor.Extract(f.Text(0), path)
	if err != nil && c.env.StrictCast {
		f.Fail(sqlerr.New(sqlerr.BadValue, "%w: %w", types.InvalidText(jsonType, f.Text(0)), err))
	} else if err != nil {
		f.Null()
	}
	return v, rest
}

// find returns what the paths from one argument on lead to in the first: one value, or an array of all if there is
// a wildcard or a second path. With no path it is the whole document.
func (c *call) find(f *function.Frame, firstPath int) document.Value {
	if len(c.roles) != firstPath+1 {
		v, _ := c.approach(f, nil)
		if len(c.roles) == firstPath {
			return v
		}
		return c.gather(f, func(visit func(document.Value)) {
			for arg := firstPath; arg < len(c.roles); arg++ {
				c.path(f, arg).steps.Each(v, visit)
			}
		})
	}
	path := c.path(f, firstPath)
	if v, sure := c.scanned(f, firstPath, path); sure {
		return v
	}
	v, rest := c.approach(f, path.steps)
	if path.isDefinite {
		return rest.Find(v)
	}
	return c.gather(f, func(visit func(document.Value)) { rest.Each(v, visit) })
}

func (c *call) gather(f *function.Frame, each func(visit func(document.Value))) document.Value {
	c.builder.Start(c.scratch[:0])
	c.builder.BeginArray()
	each(c.builder.Value)
	if c.scratch = c.finish(f); document.Value(c.scratch).Len() == 0 {
		return nil
	}
	return c.scratch
}

func (c *call) finish(f *function.Frame) []byte {
	out, err := c.builder.Finish()
	f.Fail(err)
	return out
}

// ofFound adapts a function of what the paths after the first argument lead to. Where that is nothing it gives NULL.
func ofFound[T any](c *call, compute func(f *function.Frame, v document.Value) T) func(f *function.Frame) T {
	return func(f *function.Frame) (result T) {
		if v := c.find(f, 1); v != nil {
			return compute(f, v)
		}
		f.Null()
		return result
	}
}
