package document

// Extractor finds values in JSON text. It checks all of the text, but builds only what it was asked for.
type Extractor struct {
	// Shallow says that the elements and the members' values of what is found may be given as null.
	Shallow bool

	builder Builder
	found   []byte
	err     error
}

// Extract follows the first steps of a path, as far as text can be followed in one pass. It returns where they lead,
// which is valid until the next call, and the steps that are left.
func (x *Extractor) Extract(text []byte, path Path) (Value, Path, error) {
	forward := 0
	for forward < len(path) && path[forward].Move <= ToElement && path[forward].Index >= 0 {
		forward++
	}
	x.found, x.builder.shallow = x.found[:0], x.Shallow && forward == len(path)
	x.builder.in.text, x.err = text, nil
	if !x.builder.in.endsAt(x.seek(0, path[:forward])) {
		if x.err == nil {
			x.err = explain(text)
		}
		return nil, nil, x.err
	}
	if len(x.found) == 0 {
		return nil, path[forward:], nil
	}
	return x.found, path[forward:], nil
}

// IsValid reports whether text is JSON.
func (x *Extractor) IsValid(text []byte) bool {
	in := &x.builder.in
	in.text = text
	return in.endsAt(in.skip(0, 0))
}

// seek reads the value at a position, and builds what the path leads to in it.
func (x *Extractor) seek(at int, path Path) (next int) {
	if at == stopped {
		return stopped
	}
	if len(path) == 0 {
		x.builder.Start(x.found[:0])
		next = x.builder.read(at)
		if x.found, x.err = x.builder.Finish(); x.err != nil {
			return stopped
		}
		return next
	}
	in, step, opener := &x.builder.in, &path[0], byte('{')
	if step.Move == ToElement {
		opener = '['
	}
	c, at := in.token(at)
	if c != opener {
		return in.skip(at, 0)
	}
	at, more := in.enter(at, closerOf(opener))
	for i := 0; more; i++ {
		wanted := i == step.Index
		if step.Move == ToMember {
			var name []byte
			name, at = in.key(at)
			wanted = string(name) == step.Key.name
		}
		if wanted {
			x.found = x.found[:0] // of members with one key the last counts
			at = x.seek(at, path[1:])
		} else {
			at = in.skip(at, 0)
		}
		at, more = in.advance(at, closerOf(opener))
	}
	return at
}
