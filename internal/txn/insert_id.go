package txn

import "sync"

// InsertID is what a statement tells its client of an AUTO_INCREMENT column: the first value that
// it generated, or else the last that it was given.
type InsertID struct {
	Value     int64
	Generated bool
}

// NoteID offers a value for the running statement's InsertID. It is safe for concurrent use.
func (w *Writer) NoteID(id InsertID) {
	noted := &w.tx.noted
	noted.Lock()
	defer noted.Unlock()
	if !noted.Generated {
		noted.InsertID = id
	}
}

type notedID struct {
	sync.Mutex
	InsertID
}

// TakeInsertID returns and forgets what the writers of a statement that has ended noted.
func (tx *Txn) TakeInsertID() (id InsertID) {
	id, tx.noted.InsertID = tx.noted.InsertID, InsertID{}
	return id
}
