package jointable

import (
	"sync/atomic"

	"tidemark/internal/vector"
	"tidemark/internal/vector/kernel"
)

// copyWordsPerRow bounds the memory of the copies of a bitmap that workers fill by themselves.
const copyWordsPerRow = 1

func markWords(places int) int { return max(vector.MaskWords(places), kernel.MinMarkWords) }

// markPlaces sets in marks the places that placesOf lists for each of the chunks, but never place 0.
// Workers would fight over the lines of a small bitmap, so each fills a copy. They share a large one.
func markPlaces(c *Crew, marks vector.Mask, chunks []*vector.Batch, placesOf func(chunk int, s *scratch) []uint32) error {
	defer marks.Unset(0)
	rows := rowsIn(chunks)
	tasks := min(c.tasksFor(rows), c.Workers)
	if tasks == 1 {
		return c.eachChunk(len(chunks), 1, func(_, chunk int, s *scratch) { marks.SetAll(placesOf(chunk, s)) })
	}
	if (tasks-1)*len(marks) > copyWordsPerRow*rows {
		return c.eachChunk(len(chunks), tasks, func(_, chunk int, s *scratch) {
			for _, place := range placesOf(chunk, s) {
				atomic.OrUint64(&marks[place/64], 1<<(place%64))
			}
		})
	}
	var memory stock
	defer memory.release()
	words, err := takeZeros[uint64](c, &memory, (tasks-1)*len(marks))
	if err != nil {
		return err
	}
	copies := []vector.Mask{marks}
	for ; len(words) > 0; words = words[len(marks):] {
		copies = append(copies, words[:len(marks)])
	}
	err = c.eachChunk(len(chunks), tasks, func(task, chunk int, s *scratch) { copies[task].SetAll(placesOf(chunk, s)) })
	if err != nil {
		return err
	}
	return c.eachRange(len(marks), c.tasksFor((tasks-1)*len(marks)), func(_, from, to int) {
		for _, other := range copies[1:] {
			marks[from:to].Or(other[from:to])
		}
	})
}

func rowsIn(chunks []*vector.Batch) (rows int) {
	for _, chunk := range chunks {
		rows += chunk.Len
	}
	return rows
}

// countMarks returns how many bits precede each task's share of the words, and then how many there are.
func countMarks(c *Crew, marks vector.Mask) ([]int, error) {
	counts := make([]int, c.tasksFor(len(marks)/2)+1)
	err := c.eachRange(len(marks), len(counts)-1, func(task, from, to int) { counts[task+1] += marks[from:to].Count() })
	for i := 1; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
	return counts, err
}
