package orc

import (
	"io"

	"tidemark/internal/format/columnar"
	"tidemark/internal/memory"
)

// OpenFile implements columnar.FileFormat.
func (Format) OpenFile(data *io.SectionReader, account *memory.Account) (columnar.File, error) {
	f, err := open(data, account)
	if err != nil {
		return nil, err
	}
	return columnar.NewFile(f, columnsOf(f.columns)), nil
}

func (f *file) Groups() int { return len(f.stripes) }

func (f *file) Rows(stripe int) int64 { return f.stripes[stripe].rows }

// Statistics reads none of those that a file has.
func (*file) Statistics(int, int, *columnar.Values) (nulls int64) { return -1 }

func (f *file) Over(data *io.SectionReader, account *memory.Account) columnar.Indexed[*stripeLayout] {
	other := *f
	other.data, other.account, other.metadata = data, account, stream{}
	return &other
}

func (f *file) Extents(list []columnar.Extent, group *columnar.Group[*stripeLayout], position int) []columnar.Extent {
	var add func(c *column)
	add = func(c *column) {
		for _, place := range group.Layout.columns[c.number].streams {
			if place.length > 0 {
				list = append(list, columnar.Extent{Start: place.offset, End: place.end()})
			}
		}
		for i := range c.parts {
			add(&c.parts[i])
		}
	}
	add(&f.columns[position])
	return list
}
