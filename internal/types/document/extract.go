package document

// Extractor finds values in JSON text. It checks all of the text, but builds only what it was asked for.
type Extractor struct {
	// Shallow says that the elements and the members' values of what is found may be given as null.
	Shallow bool

	builder Builder
	found   []byte
}

// Extract follows the first steps of a path, as far as text can be followed in one pass. It returns where they lead,
// which is valid until the next call, and the steps that are left.
func (x *Extractor) Extract(text []byte, path Path) (Value, Path, error) {
	forward := 0
	for forward < len(path) && path[forward].Move <= ToElement && path[forward].Index >= 0 {
		forward++
	}
	in := x.builder.startTokens(text)
	x.found, x.builder.shallow = x.found[:0], x.Shallow && forward == len(path)
	err := x.seek(in, path[:forward])
	if err == nil {
		err = in.finish()
	}
	if err != nil {
		return nil, nil, explain(err)
	}
	if len(x.found) == 0 {
		return nil, path[forward:], nil
	}
	return x.found, path[forward:], nil
}

// Check says why text is not JSON, if it is not.
func (x *Extractor) Check(text []byte) error {
	in := x.builder.startTokens(text)
	if _, err := in.ReadValue(); err != nil {
		return explain(err)
	}
	return in.finish()
}

func (x *Extractor) seek(in *tokens, path Path) error {
	if len(path) == 0 {
		x.builder.Start(x.found[:0])
		x.builder.Fail(x.builder.read())
		var err error
		x.found, err = x.builder.Finish()
		return err
	}
	step, opener, closer := &path[0], in.PeekKind(), byte('}')
	if step.Move == ToElement {
		closer = ']'
	}
	if byte(opener)+'}'-'{' != closer {
		_, err := in.ReadValue()
		return err
	}
	_, err := in.ReadToken()
	for i := 0; err == nil && byte(in.PeekKind()) != closer; i++ {
		wanted := i == step.Index
		if step.Move == ToMember {
			key, err := in.ReadValue()
			if err != nil {
				return err
			}
			wanted = string(in.unquote(key)) == step.Key.name
		}
		if wanted {
			x.found = x.found[:0] // of members with one key the last counts
			err = x.seek(in, path[1:])
		} else {
			_, err = in.ReadValue()
		}
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}
