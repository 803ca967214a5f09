package function

import (
	secure "crypto/rand"
	"encoding/binary"
	"math/rand/v2"

	"tidemark/internal/sqlerr"
)

var randomFunctions = []definition{
	define("rand random", "([seed]) or (least, greatest)",
		"A new DOUBLE from 0 up to 1 for each row, or an integer between two constants. A constant seed fixes each worker's series.",
		"rand() < 1", "1", bindRandom),
	define("uuid", "()", "A new random UUID for each row.", "length(uuid())", "36",
		takes().with(volatile).givesWithState(stringType, drawUUIDs)),
}

// drawUUIDs gives version 4 of RFC 9562, from a generator that is as hard to predict as its seed.
func drawUUIDs() kernel {
	var seed [32]byte
	_, _ = secure.Read(seed[:]) // it never fails
	source := rand.NewChaCha8(seed)
	return toText(func(dst []byte, _ *frame) []byte {
		a, b := source.Uint64()&^0xf000|0x4000, source.Uint64()>>2|1<<63
		var digits [32]byte
		for i, part := range [...]uint64{a >> 32, a, b >> 32, b} {
			binary.BigEndian.PutUint64(digits[8*i:], inHex(uint32(part)))
		}
		dst = append(append(dst, digits[:8]...), '-')
		dst = append(append(dst, digits[8:12]...), '-')
		dst = append(append(dst, digits[12:16]...), '-')
		dst = append(append(dst, digits[16:20]...), '-')
		return append(dst, digits[20:]...)
	})
}

// inHex returns eight digits in lower case, the first in the highest byte.
func inHex(n uint32) uint64 {
	digits := uint64(n)
	digits = (digits | digits<<16) & 0x0000ffff0000ffff
	digits = (digits | digits<<8) & 0x00ff00ff00ff00ff
	digits = (digits | digits<<4) & (0x0f * eachByte)
	letters := (digits + 6*eachByte) >> 4 & eachByte
	return digits + '0'*eachByte + letters*('a'-'0'-10)
}

func bindRandom(b *binding) error {
	if len(b.args) > 2 {
		return errArguments
	}
	var given [2]int64
	for i := range b.args {
		var known bool
		if given[i], known = b.constantInt(i); !known && !b.isNull(i) {
			return sqlerr.New(sqlerr.General, "%s takes only constant integers", b.Name)
		}
	}
	b.has(volatile)
	if len(b.args) == 2 {
		return bindRandomInteger(b, given[0], given[1])
	}
	seeded := len(b.args) == 1
	b.Result, b.newKernel = doubleType, func() kernel {
		source := rand.NewPCG(rand.Uint64(), rand.Uint64())
		if seeded {
			source.Seed(uint64(given[0]), 0)
		}
		r := rand.New(source)
		return toFloat(func(*frame) float64 { return r.Float64() })
	}
	return nil
}

func bindRandomInteger(b *binding, least, greatest int64) error {
	if least > greatest && !b.isNull(0) && !b.isNull(1) {
		return sqlerr.New(sqlerr.General, "%s(%d, %d) has its least above its greatest", b.Name, least, greatest)
	}
	count := uint64(greatest-least) + 1
	return b.returns(bigintType, toInt(func(*frame) int64 {
		if count == 0 { // every BIGINT
			return int64(rand.Uint64())
		}
		return least + int64(rand.Uint64N(count))
	}))
}
