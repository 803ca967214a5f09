package fileload

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"tidemark/internal/catalog"
	"tidemark/internal/client"
	"tidemark/internal/types"
)

// columnSet is the declared columns of a table.
type columnSet []client.Column

var hiddenColumns = columnSet{{Name: catalog.DeleteSignName}, {Name: catalog.SequenceName}}

func (set columnSet) names() (names []string) {
	for _, column := range set {
		names = append(names, column.Name)
	}
	return names
}

// named returns the column of a name in any case, or nil.
func (set columnSet) named(name string) *client.Column {
	for _, columns := range []columnSet{set, hiddenColumns} {
		if i := slices.IndexFunc(columns, func(column client.Column) bool { return strings.EqualFold(column.Name, name) }); i >= 0 {
			return &columns[i]
		}
	}
	return nil
}

// resembling also finds order_id by "Order ID", if that can mean no other column.
func (set columnSet) resembling(name string) *client.Column {
	if column := set.named(name); column != nil || name == "" {
		return column
	}
	var found *client.Column
	for i, bare := 0, withoutGaps(name); i < len(set); i++ {
		if !strings.EqualFold(withoutGaps(set[i].Name), bare) {
			continue
		}
		if found != nil {
			return nil
		}
		found = &set[i]
	}
	return found
}

func withoutGaps(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return r
	}, name)
}

// count returns how many of the cells name a column.
func (set columnSet) count(cells []string) (n int) {
	for _, cell := range cells {
		if set.resembling(strings.TrimSpace(cell)) != nil {
			n++
		}
	}
	return n
}

// matching is how the fields of a file go to the columns of a table.
type matching struct {
	// targets has each field's column, or nil.
	targets          []*client.Column
	unknown, missing []string
}

func (set columnSet) match(names []string, find func(string) *client.Column) (*matching, error) {
	m, fieldOf := &matching{}, map[*client.Column]int{}
	for field, name := range names {
		column := find(name)
		if earlier, taken := fieldOf[column]; taken {
			return nil, fmt.Errorf("fields %d and %d both name the column %s; give others with --columns", earlier+1, field+1, types.Quote(column.Name))
		}
		if m.targets = append(m.targets, column); column != nil {
			fieldOf[column] = field
		} else if name != "" {
			m.unknown = append(m.unknown, name)
		}
	}
	for i := range set {
		if _, given := fieldOf[&set[i]]; !given {
			m.missing = append(m.missing, set[i].Name)
		}
	}
	if len(fieldOf) == 0 {
		return nil, fmt.Errorf("no name in the file is a column of the table; the file has %s, and the table has %s", list(names), list(set.names()))
	}
	return m, nil
}

// check refuses to leave out a file's values unasked.
func (m *matching) check(o *Options) error {
	switch {
	case m.unknown == nil || o.SkipUnknown:
		return nil
	case m.missing == nil:
		return fmt.Errorf("the table has no column %s; add --skip-unknown to load the others", list(m.unknown))
	}
	return fmt.Errorf("the table has no column %s, and the file has no %s; correct the names, or add --skip-unknown to load the others",
		list(m.unknown), list(m.missing))
}

func list(names []string) string {
	const most = 12
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, types.Quote(name))
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

// notationOf returns how a column's values may be spelled, or nil if they are taken as they are.
func notationOf(column *client.Column) *notation {
	switch name := column.Type; {
	case strings.HasPrefix(name, "DATE"):
		return dates
	case strings.HasSuffix(name, "INT"), strings.HasPrefix(name, "DECIMAL"), name == "FLOAT", name == "DOUBLE":
		return numbers
	}
	return nil
}

// hidden lists the hidden columns that the file has, as a header does.
func (m *matching) hidden() string {
	var names []string
	for i := range hiddenColumns {
		if slices.Contains(m.targets, &hiddenColumns[i]) {
			names = append(names, hiddenColumns[i].Name)
		}
	}
	return strings.Join(names, ",")
}
