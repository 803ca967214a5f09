package dataset

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
)

// chunkOrders is how many orders are formatted and written at once.
const chunkOrders = 4096

// writeBase writes the customers, and the orders in files of at most fileBytes.
func (s *shop) writeBase(dir string, fileBytes int) error {
	var text []byte
	for id := 1; id <= Customers; id++ {
		c := s.customer(id)
		text = fmt.Appendf(text, "%d,Customer %06d,%s,%s,%s\n", id, id, regions[c.region], segments[c.segment], formatDay(c.signupDay))
	}
	if err := writeFile(filepath.Join(dir, customerFile), text); err != nil {
		return err
	}

	files := orderFiles{dir: dir, limit: fileBytes}
	for chunk := range s.baseChunks() {
		text = text[:0]
		for _, number := range chunk {
			text = append(s.appendOrder(text, s.order(number, s.baseVersion(number))), '\n')
		}
		if err := files.write(text); err != nil {
			return errors.Join(err, files.finish())
		}
	}
	return files.finish()
}

// baseChunks yields the order numbers in file order. Unless shuffled that is
// key order with about 2% of the rows a little out of place, as in a real export.
func (s *shop) baseChunks() iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		r := newRandom(s.Seed, forFileOrder, 0)
		key := r.next()
		buffer := make([]int, chunkOrders)
		for first := 0; first < s.Keys; first += chunkOrders {
			chunk := buffer[:min(chunkOrders, s.Keys-first)]
			for i := range chunk {
				chunk[i] = first + i
				if s.Shuffled {
					chunk[i] = permute(first+i, s.Keys, key)
				}
			}
			for range len(chunk) / 100 {
				i, j := r.below(len(chunk)), r.below(len(chunk))
				chunk[i], chunk[j] = chunk[j], chunk[i]
			}
			if !yield(chunk) {
				return
			}
		}
	}
}

// orderFiles starts a new file whenever a write would pass the limit.
type orderFiles struct {
	dir     string
	limit   int
	count   int
	current *os.File
	written int
}

func (f *orderFiles) write(lines []byte) error {
	if f.current == nil || f.written+len(lines) > f.limit {
		if err := f.finish(); err != nil {
			return err
		}
		f.count++
		file, err := os.Create(filepath.Join(f.dir, fmt.Sprintf("orders-%03d.csv", f.count)))
		if err != nil {
			return err
		}
		f.current, f.written = file, 0
	}
	f.written += len(lines)
	_, err := f.current.Write(lines)
	return err
}

func (f *orderFiles) finish() error {
	file := f.current
	if file == nil {
		return nil
	}
	f.current = nil
	return syncAndClose(file)
}
