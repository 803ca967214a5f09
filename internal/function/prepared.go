package function

import (
	"bytes"

	"tidemark/internal/vector"
)

// prepared holds what a kernel makes of some of its text arguments, such as a compiled pattern, and
// makes it again only when they change.
type prepared[T any] struct {
	from, to int // the positions of the arguments, of which any may be absent
	build    func(f *frame) (T, error)

	value   T
	built   bool
	sources [][]byte
	// The application of a kernel throughout which the arguments are constant, and value stands.
	frame  *frame
	serial uint64
}

func prepare[T any](from, to int, build func(f *frame) (T, error)) *prepared[T] {
	return &prepared[T]{from: from, to: to, build: build}
}

// at returns the value for the current row. If there is none it fails the call, and returns what
// build did.
func (p *prepared[T]) at(f *frame) T {
	if p.frame != f || p.serial != f.serial {
		p.refresh(f)
	}
	return p.value
}

func (p *prepared[T]) refresh(f *frame) {
	args, constant := f.args[p.from:min(p.to, len(f.args))], true
	p.sources, p.frame = vector.Resize(p.sources, len(args)), nil
	for i, arg := range args {
		constant = constant && arg.IsConst()
		if text := arg.Bytes(f.row); !bytes.Equal(text, p.sources[i]) {
			p.sources[i], p.built = append(p.sources[i][:0], text...), false
		}
	}
	if !p.built {
		var err error
		p.value, err = p.build(f)
		p.built = err == nil
		f.fail(err)
	}
	if p.built && constant {
		p.frame, p.serial = f, f.serial
	}
}

// checkConstant refuses a bad text argument while binding, if it is a constant. Any other can fail
// at a row.
func checkConstant[T any](b *binding, arg int, check func(text []byte) (T, error)) error {
	if arg >= len(b.args) || b.isNull(arg) {
		return nil
	}
	if b.args[arg].Constant == nil || !b.args[arg].Type.Kind.IsString() {
		b.has(canFail)
		return nil
	}
	_, err := check([]byte(b.constantText(arg)))
	return err
}
