package function

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"hash/crc32"
	"math/bits"

	"github.com/OneOfOne/xxhash"
	"github.com/twmb/murmur3"
	"github.com/zeebo/xxh3"

	"tidemark/internal/sqlerr"
)

var hashFunctions = []definition{
	define("md5", "(text)", "The MD5 digest, in hexadecimal.", "left(md5('abc'), 8)", "90015098", bindDigest(md5.New)),
	define("sha1 sha", "(text)", "The SHA-1 digest, in hexadecimal.", "left(sha1('abc'), 8)", "a9993e36", bindDigest(sha1.New)),
	define("sha2", "(text, bits)", "The SHA-2 digest of a constant 224, 256, 384 or 512 bits, in hexadecimal.",
		"left(sha2('abc', 256), 8)", "ba7816bf", bindSHA2),
	define("crc32", "(text)", "The CRC-32 checksum.", "crc32('123456789')", "3421780262",
		takes(stringType).gives(bigintType, toInt(func(f *frame) int64 { return int64(crc32.ChecksumIEEE(f.text(0))) }))),
	define("murmur_hash3_32", "(text, ...)", "The 32-bit MurmurHash3 with seed 104729. The hash so far seeds that of each further text.",
		"murmur_hash3_32('hello', 'world')", "984713481", bindHash32(murmurSeed, murmur3.SeedSum32)),
	define("murmur_hash3_64", "(text, ...)", "A 64-bit form of MurmurHash3, chained likewise from seed 0.",
		"murmur_hash3_64('hello', 'world')", "3583109472027628045", bindHash64(murmur64)),
	define("xxhash_32", "(text, ...)", "XXH32, chained likewise from seed 0.", "xxhash_32('hello', 'world')", "-920844969",
		bindHash32(0, func(seed uint32, text []byte) uint32 { return xxhash.Checksum32S(text, seed) })),
	define("xxhash_64", "(text, ...)", "The 64-bit XXH3, chained likewise from seed 0.", "xxhash_64('hello', 'world')", "7001965798170371843",
		bindHash64(func(seed uint64, text []byte) uint64 { return xxh3.HashSeed(text, seed) })),
}

const murmurSeed = 104729

func digestKernel(newHash func() hash.Hash) func() kernel {
	return func() kernel {
		h := newHash()
		var sum []byte
		return toText(func(dst []byte, f *frame) []byte {
			h.Reset()
			h.Write(f.text(0))
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum)
		})
	}
}

func bindDigest(newHash func() hash.Hash) binder {
	return takes(stringType).givesWithState(stringType, digestKernel(newHash))
}

var sha2Hashes = map[int64]func() hash.Hash{0: sha256.New, 224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}

func bindSHA2(b *binding) error {
	if len(b.args) != 2 {
		return errArguments
	}
	size, known := b.constantInt(1)
	if (!known && !b.isNull(1)) || sha2Hashes[size] == nil {
		return sqlerr.New(sqlerr.General, "sha2 takes a constant number of bits: 224, 256, 384 or 512")
	}
	return takes(stringType, bigintType).givesWithState(stringType, digestKernel(sha2Hashes[size]))(b)
}

func chain[T uint32 | uint64](f *frame, seed T, sum func(seed T, text []byte) T) T {
	for arg := range f.args {
		seed = sum(seed, f.text(arg))
	}
	return seed
}

func bindHash32(seed uint32, sum func(seed uint32, text []byte) uint32) binder {
	return takes(stringType).orMore().gives(intType, toInt(func(f *frame) int64 { return int64(int32(chain(f, seed, sum))) }))
}

func bindHash64(sum func(seed uint64, text []byte) uint64) binder {
	return takes(stringType).orMore().gives(bigintType, toInt(func(f *frame) int64 { return int64(chain(f, 0, sum)) }))
}

// murmur64 is the hash that Doris calls murmur_hash3_64: one of the two lanes of the 128-bit
// MurmurHash3, run alone over words of eight bytes. No library has it.
func murmur64(h uint64, text []byte) uint64 {
	scramble := func(word []byte) uint64 {
		return bits.RotateLeft64(binary.LittleEndian.Uint64(word)*0x87c37b91114253d5, 31) * 0x4cf5ad432745937f
	}
	length := uint64(len(text))
	for ; len(text) >= 8; text = text[8:] {
		h = bits.RotateLeft64(h^scramble(text), 27)*5 + 0x52dce729
	}
	var last [8]byte
	copy(last[:], text)
	h ^= scramble(last[:]) ^ length
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
