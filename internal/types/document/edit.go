package document

// Edit is a way of changing what a path leads to.
type Edit uint8

// The edits. Set adds or replaces.
const (
	Insert Edit = 1 << iota
	Replace
	Remove
	Set = Insert | Replace
)

// Edited writes v with one change at a definite path, which for Remove is not empty. A new member or element goes
// last. Nothing changes if the path's parent is missing.
func (b *Builder) Edited(v Value, path Path, edit Edit, with Value) {
	switch {
	case len(path) == 0 && edit&Replace != 0:
		b.Value(with)
	case len(path) == 0:
		b.Value(v)
	case path[0].Move == ToMember && v.Kind() == Object:
		b.editedObject(v, path, edit, with)
	case path[0].Move == ToElement && v.Kind() == Array:
		b.editedArray(v, path, edit, with)
	case path[0].Move == ToElement && len(path) == 1 && path[0].Index > 0 && edit&Insert != 0:
		b.BeginArray() // as in MySQL, what is no array stands for an array of itself
		b.Value(v)
		b.Value(with)
		b.End()
	default:
		b.Value(v)
	}
}

func (b *Builder) editedObject(v Value, path Path, edit Edit, with Value) {
	b.BeginObject()
	name, found, last := path[0].Key.name, false, len(path) == 1
	for key, value := range v.Members() {
		if string(key) != name {
			b.Key(key)
			b.Value(value)
		} else if found = true; !last || edit != Remove {
			b.Key(key)
			b.Edited(value, path[1:], edit, with)
		}
	}
	if !found && last && edit&Insert != 0 {
		b.Name(path[0].Key)
		b.Value(with)
	}
	b.End()
}

func (b *Builder) editedArray(v Value, path Path, edit Edit, with Value) {
	b.BeginArray()
	at, last := path[0].position(v.Len()), len(path) == 1
	if at < 0 && last && edit&Insert != 0 {
		b.Value(with)
	}
	for i, element := range v.Elements() {
		if i != at {
			b.Value(element)
		} else if !last || edit != Remove {
			b.Edited(element, path[1:], edit, with)
		}
	}
	if at >= v.Len() && last && edit&Insert != 0 {
		b.Value(with)
	}
	b.End()
}
