package dataset

import (
	"strconv"
	"strings"
	"time"
)

// Times are seconds since midnight UTC of the first day.
const (
	firstDayUnix = 1_704_067_200 // 2024-01-01
	daySeconds   = 24 * 60 * 60
	baseDays     = 730      // the base table spans this many days, whatever its size
	maxDays      = 80 * 365 // ClickHouse's DateTime ends in 2106
)

// A version is the event's time in Unix milliseconds. Events in order use the
// upper half of a second and late ones the lower, so the two never collide.
const lateSlots = 500

var (
	statuses  = [...]string{"DELIVERED", "SHIPPED", "PAID", "CREATED", "CANCELLED", "REFUNDED"}
	channels  = [...]string{"web", "ios", "android", "marketplace", "store"}
	regions   = [...]string{"east", "west", "central", "south", "north", "northeast", "southwest", "overseas"}
	segments  = [...]string{"consumer", "business", "enterprise", "education", "government"}
	noteWords = strings.Fields(`please leave at the door call before delivery gift wrap fragile do not bend
		ring twice back gate after noon weekend only neighbour reception invoice needed urgent replacement
		for damaged item thanks no plastic locker floor code side entrance birthday café Straße 请尽快发货 спасибо`)
)

// shop makes customers and orders from the seed.
type shop struct {
	Config
	dates []string // the text of each day met so far
}

func newShop(c Config) *shop { return &shop{Config: c} }

// order is one version of an order. Sums of money are in cents.
type order struct {
	number           int
	id               int64
	customer         int
	day              int
	status, channel  int
	quantity         int
	amount, discount int
	version          int64
}

func (s *shop) createdAt(number int) int {
	return number * (baseDays * daySeconds) / s.Keys
}

// id grows with the order's number. Each block of orders has its own density,
// so a key's position cannot be computed from its value.
func (s *shop) id(number int, r *random) int64 {
	const firstID, blockOrders, maxGap = 10_000_000_000, 4096, 32
	block := number / blockOrders
	density := newRandom(s.Seed, forKeyBlock, block)
	gap := 2 + density.below(maxGap-1)
	return firstID + int64(block*blockOrders*maxGap+number%blockOrders*gap+r.below(gap))
}

// baseVersion is the version of an order in the base table, which last changed
// within two weeks of its creation.
func (s *shop) baseVersion(number int) int64 {
	r := newRandom(s.Seed, forVersion, number)
	created := s.createdAt(number)
	wait := r.below(min(14*daySeconds, baseDays*daySeconds-created))
	return versionAt(created+wait, lateSlots+r.below(lateSlots))
}

func versionAt(second, millisecond int) int64 {
	return int64(firstDayUnix+second)*1000 + int64(millisecond)
}

func secondOf(version int64) int {
	return int(version/1000) - firstDayUnix
}

// order gives an order as of a version. Its key, customer, date and channel never change.
func (s *shop) order(number int, version int64) order {
	fixed := newRandom(s.Seed, forOrder, number)
	o := order{
		number:   number,
		id:       s.id(number, &fixed),
		customer: 1 + fixed.below(Customers),
		day:      s.createdAt(number) / daySeconds,
		channel:  fixed.skewed(len(channels), 2),
		version:  version,
	}
	changing := random(fixed.next() + uint64(version))
	o.status = changing.skewed(len(statuses), 2)
	o.quantity = 1 + changing.skewed(20, 3)
	o.amount = o.quantity * (199 + changing.skewed(50_000, 2))
	if changing.chance(30) {
		o.discount = changing.below(o.amount / 4)
	}
	return o
}

// appendOrder appends the eleven CSV fields, with no line end.
func (s *shop) appendOrder(dst []byte, o order) []byte {
	dst = s.appendKey(dst, o.id)
	dst = strconv.AppendInt(append(dst, ','), int64(o.customer), 10)
	dst = append(append(dst, ','), s.date(o.day)...)
	dst = append(append(dst, ','), statuses[o.status]...)
	dst = append(append(dst, ','), channels[o.channel]...)
	dst = strconv.AppendInt(append(dst, ','), int64(o.quantity), 10)
	dst = appendCents(append(dst, ','), o.amount)
	dst = appendCents(append(dst, ','), o.discount)
	dst = s.appendNote(append(dst, ','), o)
	dst = s.appendDateTime(append(dst, ','), secondOf(o.version))
	return strconv.AppendInt(append(dst, ','), o.version, 10)
}

func (s *shop) appendKey(dst []byte, id int64) []byte {
	if s.StringKeys {
		dst = append(dst, "ORD-"...)
	}
	return strconv.AppendInt(dst, id, 10)
}

// appendNote appends up to six words and often a reference number. Some notes are empty.
func (s *shop) appendNote(dst []byte, o order) []byte {
	r := newRandom(s.Seed+uint64(o.version), forNote, o.number)
	words := r.below(7)
	for i := range words {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(dst, noteWords[r.skewed(len(noteWords), 2)]...)
	}
	if words > 0 && r.chance(50) {
		dst = strconv.AppendInt(append(dst, " #"...), int64(r.below(100_000)), 10)
	}
	return dst
}

func (s *shop) date(day int) string {
	for len(s.dates) <= day {
		s.dates = append(s.dates, formatDay(len(s.dates)))
	}
	return s.dates[day]
}

func formatDay(day int) string {
	return time.Unix(int64(firstDayUnix+day*daySeconds), 0).UTC().Format(time.DateOnly)
}

func (s *shop) appendDateTime(dst []byte, second int) []byte {
	dst = append(dst, s.date(second/daySeconds)...)
	dst = appendTwoDigits(dst, ' ', second/3600%24)
	dst = appendTwoDigits(dst, ':', second/60%60)
	return appendTwoDigits(dst, ':', second%60)
}

func appendCents(dst []byte, cents int) []byte {
	return appendTwoDigits(strconv.AppendInt(dst, int64(cents/100), 10), '.', cents%100)
}

func appendTwoDigits(dst []byte, separator byte, n int) []byte {
	return append(dst, separator, byte('0'+n/10), byte('0'+n%10))
}

type customer struct {
	region, segment int
	signupDay       int // before the first order, so negative
}

func (s *shop) customer(id int) customer {
	r := newRandom(s.Seed, forCustomer, id)
	return customer{
		region:    r.skewed(len(regions), 2),
		segment:   r.skewed(len(segments), 2),
		signupDay: -1 - r.below(5*365),
	}
}
