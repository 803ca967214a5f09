package function

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
)

var encodingFunctions = []definition{
	define("ascii", "(text)", "The first byte as a number; 0 for no text.", "ascii('Tide')", "84",
		takes(stringType).gives(intType, toInt(func(f *frame) int64 {
			if len(f.text(0)) == 0 {
				return 0
			}
			return int64(f.text(0)[0])
		}))),
	define("char", "(n, ...)", "The text whose bytes are those of the numbers. It skips NULLs.", "char(101, 98, 98)", "ebb",
		takes(bigintType).orMore().with(seesNulls).gives(stringType, toText(appendCodes))),
	define("hex", "(x)", "The bytes of a text, or the 64 bits of a number, in hexadecimal.", "hex('é')", "C3A9", bindHex),
	define("unhex", "(text)", "The bytes that hexadecimal digits spell; NULL for other text.", "unhex('656262')", "ebb",
		bindDecoder(func(dst, text []byte) ([]byte, error) {
			if len(text)%2 == 1 {
				text = append([]byte{'0'}, text...)
			}
			return hex.AppendDecode(dst, text)
		})),
	define("to_base64", "(text)", "The bytes in Base64, on one line.", "to_base64('tide')", "dGlkZQ==",
		bindEncoder(base64.StdEncoding.AppendEncode)),
	define("from_base64", "(text)", "The bytes that Base64 spells; NULL for other text.", "from_base64('dGlkZQ==')", "tide",
		bindDecoder(base64.StdEncoding.AppendDecode)),
	define("url_encode", "(text)", "The text escaped for the query of a URL.", "url_encode('ebb & flow')", "ebb+%26+flow",
		bindEncoder(queryEscapes.appendEncoded)),
	define("url_decode", "(text)", "The text with those escapes undone; NULL if one is malformed.", "url_decode('ebb+%26+flow')", "ebb & flow",
		bindDecoder(func(dst, text []byte) ([]byte, error) {
			decoded, err := url.QueryUnescape(string(text))
			return append(dst, decoded...), err
		})),
	define("parse_url", "(url, part)",
		"The PROTOCOL, AUTHORITY, USERINFO, HOST, PORT, FILE, PATH, QUERY or REF of a URL; NULL if it has none.",
		"parse_url('https://example.com:8443/tides?day=7', 'HOST')", "example.com", bindParseURL),
	define("bin", "(n)", "The 64 bits of an integer, without leading zeros.", "bin(10)", "1010",
		takes(bigintType).gives(stringType, toText(func(dst []byte, f *frame) []byte { return appendInBase(dst, uint64(f.int(0)), 2) }))),
	define("conv", "(digits, from, to)",
		"A 64-bit integer taken from one base, 2 to 36, to another. It is unsigned unless the base is negative.",
		"conv('z', 36, 8)", "43", takes(stringType, bigintType, bigintType).with(makesNulls).gives(stringType, toText(convertBase))),
	define("money_format", "(x)", "A number with two decimals, and commas between the thousands.",
		"money_format(-98765.435)", "-98,765.44", bindMoneyFormat),
}

// bindEncoder binds a function that lengthens text a few times at most.
func bindEncoder(encode func(dst, text []byte) []byte) binder {
	return takes(stringType).with(canFail).gives(stringType, toLongerText(func(dst []byte, f *frame) []byte {
		return encode(dst, f.text(0))
	}))
}

// bindDecoder binds a function that is NULL where decode fails.
func bindDecoder(decode func(dst, text []byte) ([]byte, error)) binder {
	return takes(stringType).with(makesNulls).gives(stringType, toText(func(dst []byte, f *frame) []byte {
		decoded, err := decode(dst, f.text(0))
		if err != nil {
			f.null()
			return dst
		}
		return decoded
	}))
}

func appendCodes(dst []byte, f *frame) []byte {
	for arg := range f.args {
		if !f.isNull(arg) {
			var word [4]byte
			code := uint32(f.int(arg))
			binary.BigEndian.PutUint32(word[:], code)
			dst = append(dst, word[bits.LeadingZeros32(code|1)/8:]...)
		}
	}
	return dst
}

// byteCodes holds up to three bytes for each byte, and their number in a fourth.
type byteCodes [256]uint32

var (
	queryEscapes = newByteCodes(func(c byte) string { return url.QueryEscape(string([]byte{c})) })
	hexDigits    = newByteCodes(func(c byte) string { return strings.ToUpper(hex.EncodeToString([]byte{c})) })
)

func newByteCodes(encode func(c byte) string) *byteCodes {
	codes := new(byteCodes)
	for c := range codes {
		var code [4]byte
		code[3] = byte(copy(code[:], encode(byte(c))))
		codes[c] = binary.LittleEndian.Uint32(code[:])
	}
	return codes
}

func (codes *byteCodes) appendEncoded(dst, text []byte) []byte {
	for part := range slices.Chunk(text, 1<<10) {
		at := len(dst)
		dst = slices.Grow(dst, 3*len(part)+1)
		dst = dst[:cap(dst)]
		for _, c := range part {
			binary.LittleEndian.PutUint32(dst[at:at+4], codes[c])
			at += int(codes[c] >> 24)
		}
		dst = dst[:at]
	}
	return dst
}

func appendInBase(dst []byte, n uint64, base int) []byte {
	longer := strconv.AppendUint(dst, n, base)
	for i, c := range longer[len(dst):] { // letters have the bit above that of their case, and digits lack it
		longer[len(dst)+i] = c &^ (c >> 1 & ('a' - 'A'))
	}
	return longer
}

func bindHex(b *binding) error {
	if len(b.args) == 1 && (isExact(b.args[0].Type.Kind) || b.args[0].Type.Kind.IsFloat()) {
		return takes(bigintType).gives(stringType, toText(func(dst []byte, f *frame) []byte {
			return appendInBase(dst, uint64(f.int(0)), 16)
		}))(b)
	}
	return bindEncoder(hexDigits.appendEncoded)(b)
}

func convertBase(dst []byte, f *frame) []byte {
	const greatestBase = 36
	from, to := max(f.int(1), -f.int(1)), max(f.int(2), -f.int(2))
	if len(f.text(0)) == 0 || min(from, to) < 2 || max(from, to) > greatestBase {
		f.null()
		return dst
	}
	n := leadingNumber(f.text(0), uint64(from), f.int(1) < 0)
	if f.int(2) < 0 && int64(n) < 0 {
		dst, n = append(dst, '-'), -n
	}
	return appendInBase(dst, n, int(to))
}

// leadingNumber reads a sign and the digits after it, and gives the nearest 64-bit integer.
func leadingNumber(text []byte, base uint64, signed bool) (n uint64) {
	text, negative := bytes.CutPrefix(bytes.TrimSpace(text), []byte{'-'})
	for _, c := range bytes.TrimPrefix(text, []byte{'+'}) {
		digit := uint64(c - '0')
		if digit > 9 {
			digit = uint64(c|('a'-'A')-'a') + 10
		}
		if digit >= base {
			break
		}
		if n > (math.MaxUint64-digit)/base {
			n = math.MaxUint64
			break
		}
		n = n*base + digit
	}
	switch {
	case signed && negative:
		return -min(n, -math.MinInt64)
	case signed:
		return min(n, math.MaxInt64)
	case negative:
		return -n
	default:
		return n
	}
}

func bindMoneyFormat(b *binding) error {
	const decimals = 2
	if len(b.args) != 1 {
		return errArguments
	}
	b.numbers()
	t := b.Params[0]
	return b.returns(stringType, toText(func(dst []byte, f *frame) []byte {
		var buffer [64]byte
		if !t.Kind.IsFloat() {
			scale := min(int(t.Scale), decimals)
			v, _ := types.Rescale(f.wide(0), scale-int(t.Scale), types.HalfAway)
			return appendMoney(dst, types.AppendDecimal(buffer[:0], v, scale))
		}
		x := f.float(0)
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return types.AppendFloat(dst, x, t.Kind)
		}
		if v, ok := types.FloatToDecimal(x, t.Kind, decimals); ok {
			return appendMoney(dst, types.AppendDecimal(buffer[:0], v, decimals))
		}
		return appendMoney(dst, strconv.AppendFloat(buffer[:0], x, 'f', -1, 64))
	}))
}

// appendMoney reformats a number of at most two decimals.
func appendMoney(dst, number []byte) []byte {
	whole, fraction, _ := bytes.Cut(number, []byte{'.'})
	for i, c := range whole {
		if dst = append(dst, c); c != '-' && i+1 < len(whole) && (len(whole)-i)%3 == 1 {
			dst = append(dst, ',')
		}
	}
	return append(append(append(dst, '.'), fraction...), "00"[len(fraction):]...)
}

// The parts of a URL, in the order of urlPartNames.
const (
	urlProtocol = iota
	urlAuthority
	urlUserInfo
	urlHost
	urlPort
	urlFile
	urlPath
	urlQuery
	urlRef
	urlParts
)

var urlPartNames = []string{"PROTOCOL", "AUTHORITY", "USERINFO", "HOST", "PORT", "FILE", "PATH", "QUERY", "REF"}

func urlPartNamed(name []byte) (int, error) {
	part := slices.Index(urlPartNames, strings.ToUpper(string(name)))
	if part < 0 {
		return 0, sqlerr.New(sqlerr.General, "parse_url has no part %s: it has %s", types.Quote(string(name)), strings.Join(urlPartNames, ", "))
	}
	return part, nil
}

func bindParseURL(b *binding) error {
	if err := checkConstant(b, 1, urlPartNamed); err != nil {
		return err
	}
	return takes(stringType, stringType).with(makesNulls).givesWithState(stringType, func() kernel {
		wanted := prepare(1, 2, func(f *frame) (int, error) { return urlPartNamed(f.text(1)) })
		return toSlice(func(f *frame) []byte {
			part := splitURL(bytes.TrimSpace(f.text(0)))[wanted.at(f)]
			if part == nil {
				f.null()
			}
			return part
		})
	})(b)
}

// splitURL returns the parts as they are written, and nil for those that are absent. net/url would
// refuse many of the URLs that logs hold, and respell others.
func splitURL(text []byte) (parts [urlParts][]byte) {
	protocol, rest, found := bytes.Cut(text, []byte("://"))
	if !found {
		return parts
	}
	parts[urlProtocol] = protocol
	rest, parts[urlRef], _ = bytes.Cut(rest, []byte{'#'})
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	host := rest[:end]
	parts[urlAuthority], parts[urlFile] = host, rest[end:]
	parts[urlPath], parts[urlQuery], _ = bytes.Cut(rest[end:], []byte{'?'})
	if at := bytes.LastIndexByte(host, '@'); at >= 0 {
		parts[urlUserInfo], host = host[:at], host[at+1:]
	}
	if at := bytes.LastIndexByte(host, ':'); at > bytes.LastIndexByte(host, ']') {
		host, parts[urlPort] = host[:at], host[at+1:]
	}
	parts[urlHost] = host
	return parts
}
