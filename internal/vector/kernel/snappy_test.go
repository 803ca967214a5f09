package kernel

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestExpandSnappy(t *testing.T) {
	sameAtEveryLevel(t, func(random *rand.Rand) []byte {
		text, _ := column[uint8](random, 1+random.IntN(1<<random.IntN(18)))
		for range random.IntN(300) {
			fresh, _ := column[uint8](random, random.IntN(1<<random.IntN(8)))
			text = append(text, fresh...)
			distance := 1 + random.IntN(len(text))>>random.IntN(8)
			for range random.IntN(90) {
				text = append(text, text[len(text)-distance])
			}
		}
		block := s2.EncodeSnappyBetter(nil, text)
		_, header := binary.Uvarint(block)
		src := block[header:]
		dst, buffer := column[uint8](random, len(text))
		if !ExpandSnappy(dst, src) || !bytes.Equal(dst, text) {
			t.Fatal("the text differs")
		}
		if ExpandSnappy(dst[1:], src) || ExpandSnappy(dst, src[:len(src)-1]) {
			t.Fatal("a block passes for one of another size")
		}
		if src[random.IntN(len(src))] = edgy[uint8](random); !ExpandSnappy(dst, src) {
			clear(dst)
		}
		return buffer
	})
}
