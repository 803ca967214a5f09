package hashtable

import (
	"bytes"
	"sync"

	"tidemark/internal/vector"
)

const (
	vocabularyStrings = 1 << 11
	vocabularyBytes   = 64 << 10
	// minSharedRows keeps small statements from making a vocabulary.
	minSharedRows = 256
)

// Vocabulary gives the entries of small dictionaries the same word in all the sets that share it, so
// that comparing them reads no string, whatever page they came from. The zero value is ready.
type Vocabulary struct {
	mu      sync.Mutex
	numbers vector.StringSet
	// strings never moves, so an entry can be read while others are added.
	strings source
}

// add returns the word for a string, or 0 if there is no room for it.
func (v *Vocabulary) add(view *texts, text []byte) uint64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.strings.data == nil {
		v.strings = source{data: make([]byte, vocabularyBytes), offsets: make([]uint32, vocabularyStrings+1)}
	}
	if shelf := view.shelf(vocabularyShelf); len(*shelf) == 0 {
		*shelf = []source{v.strings}
	}
	number, known := v.numbers.Find(text)
	if !known {
		end := v.strings.offsets[v.numbers.Len()]
		if v.numbers.Len() == vocabularyStrings || int(end)+len(text) > vocabularyBytes {
			return 0
		}
		number = v.numbers.Add(text)
		v.strings.offsets[number+1] = end + uint32(copy(v.strings.data[end:], text))
	}
	return referTo(vocabularyShelf, 0) | uint64(number)
}

// speaker is one goroutine's use of a vocabulary. It takes the lock only for a string that is new to it.
type speaker struct {
	vocabulary *Vocabulary // nil if there is none
	wordOf     map[uint64]uint64
	full       bool
}

// share replaces the words of a dictionary's entries by the vocabulary's, as far as that has room.
func (s *speaker) share(view *texts, entries []described) {
	if s.vocabulary == nil || len(entries) > vocabularyStrings/4 {
		return
	}
	if s.wordOf == nil {
		s.wordOf = make(map[uint64]uint64)
	}
	for i, entry := range entries {
		if entry.word&refers == 0 {
			continue
		}
		text := view.bytes(entry.word)
		word := s.wordOf[entry.hash]
		if word == 0 && !s.full {
			if word = s.vocabulary.add(view, text); word != 0 {
				s.wordOf[entry.hash] = word
			}
			s.full = word == 0
		}
		if word != 0 && bytes.Equal(view.bytes(word), text) {
			entries[i].word = word
		}
	}
}
