package function

import (
	"math/rand/v2"

	"github.com/google/uuid"

	"tidemark/internal/sqlerr"
)

var randomFunctions = []definition{
	define("rand random", "([seed]) or (least, greatest)",
		"A new DOUBLE from 0 up to 1 for each row, or an integer between two constants. A constant seed fixes each worker's series.",
		"rand() < 1", "1", bindRandom),
	define("uuid", "()", "A new random UUID for each row.", "length(uuid())", "36",
		takes().with(volatile).gives(stringType, toText(func(dst []byte, _ *frame) []byte { return append(dst, uuid.NewString()...) }))),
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
