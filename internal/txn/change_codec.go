package txn

import (
	"bytes"
	"encoding/gob"

	"tidemark/internal/catalog"
	"tidemark/internal/storage/wire"
)

// A change is logged as two parts of one gob stream: an empty change, which brings the descriptions of all
// types, and then the change itself. Reading descriptions takes far longer than reading a change, and a
// start may replay thousands, so a decoder goes on from one entry to the next while they stay the same.

func writeChange(w *wire.Writer, change *catalog.Change) error {
	var stream bytes.Buffer
	encoder := gob.NewEncoder(&stream)
	for _, part := range []*catalog.Change{{}, change} {
		stream.Reset()
		if err := encoder.Encode(part); err != nil {
			return err
		}
		w.Bytes(stream.Bytes())
	}
	return nil
}

// changeReader serves one goroutine. The zero value is ready.
type changeReader struct {
	descriptions []byte
	source       bytes.Reader
	decoder      *gob.Decoder
}

func (c *changeReader) read(r *wire.Reader, change *catalog.Change) error {
	if descriptions := r.Bytes(); c.decoder == nil || !bytes.Equal(descriptions, c.descriptions) {
		c.descriptions, c.decoder = bytes.Clone(descriptions), gob.NewDecoder(&c.source)
		if err := c.decode(descriptions, new(catalog.Change)); err != nil {
			return err
		}
	}
	return c.decode(r.Bytes(), change)
}

func (c *changeReader) decode(part []byte, change *catalog.Change) error {
	c.source.Reset(part)
	if err := c.decoder.Decode(change); err != nil {
		c.decoder = nil
		return wire.Corrupt("a catalog change does not decode: %v", err)
	}
	return nil
}
