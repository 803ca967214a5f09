package events

import (
	"strconv"
	"strings"
	"time"
)

const (
	siteCount = 4000
	days      = 30
)

var (
	firstDay  = time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)
	countries = strings.Fields(`US DE GB RU FR BR IN JP CN CA IT ES PL NL TR MX AU SE UA KR ID AR CZ CH AT BE NO FI DK PT
		GR RO HU IL ZA EG TH VN CL CO`)
	browsers     = []string{"Chrome", "Safari", "Firefox", "Edge", "Samsung Internet", "Opera", "Brave", "Vivaldi", "Other"}
	systems      = []string{"Android", "Windows", "iOS", "macOS", "Linux", "ChromeOS"}
	devices      = []string{"mobile", "desktop", "tablet", "tv"}
	screenWidths = []int{390, 1920, 412, 1366, 360, 1536, 1440, 768, 2560, 1280, 3840}
	statuses     = []int{304, 404, 301, 500, 403}
)

// generator makes the rows of a table of a given size, in the order of their times.
type generator struct {
	rows                 int
	latin, cyrillic, han vocabulary
	sites                []site
}

func newGenerator(rows int) *generator {
	g := &generator{rows: rows}
	g.latin, g.cyrillic, g.han = newVocabulary(latinSyllables), newVocabulary(cyrillicSyllables), newVocabulary(hanSyllables)
	for number := range siteCount {
		g.sites = append(g.sites, g.newSite(number))
	}
	return g
}

// pageOf picks a page. Popular sites have more of them.
func (g *generator) pageOf(r *random, site int) page {
	return page{site, r.popular(50 + g.rows/(2*(site+1)))}
}

func appendNumbers(line []byte, numbers ...int) []byte {
	for _, number := range numbers {
		line = append(strconv.AppendInt(line, int64(number), 10), '\t')
	}
	return line
}

// appendRow appends a line with the columns in the table's order.
func (g *generator) appendRow(line []byte, row int) []byte {
	r := newRandom(ofRow, row)
	user := newRandom(ofUser, r.skewed(1+g.rows/4))
	userID, site := int(user.Uint64()>>1), user.popular(siteCount)
	if r.chance(40) { // away from the user's favourite site
		site = r.popular(siteCount)
	}
	at := firstDay.Add(time.Duration(row*days*86400/g.rows) * time.Second)
	viewed := g.pageOf(&r, site)

	line = append(at.AppendFormat(appendNumbers(line, site+1), time.DateOnly), '\t')
	// An odd multiplier permutes the numbers below a power of two, so no two events share an id.
	line = appendNumbers(line, userID, int(uint64(row+1)*0x9e3779b97f4a7c15&(1<<63-1)))
	line = g.appendURL(append(at.AppendFormat(line, time.DateTime), '\t'), viewed)
	if r.chance(15) {
		line = append(append(append(line, "?utm_source="...), r.pick(sources)...), "&click="...)
		line = strconv.AppendUint(line, r.Uint64()>>16, 36)
	}
	line = append(g.appendTitle(append(line, '\t'), viewed), '\t')
	line = g.appendOrigin(line, &r, site)
	return appendMeasures(appendClient(line, &user), &r)
}

// appendOrigin appends the referrer, the search phrase and the search engine.
func (g *generator) appendOrigin(line []byte, r *random, site int) []byte {
	switch share := r.below(100); {
	case share < 17:
		engine, phrase := r.popular(len(searchHosts)), r.skewed(1+g.rows/10)
		line = append(append(append(line, "https://"...), searchHosts[engine]...), "/search?q="...)
		line = append(g.appendPhrase(line, phrase, '+'), '\t')
		return appendNumbers(append(g.appendPhrase(line, phrase, ' '), '\t'), engine+1)
	case share < 57:
		line = g.appendURL(line, g.pageOf(r, site))
	case share < 70:
		line = g.appendURL(line, g.pageOf(r, r.popular(siteCount)))
	}
	return append(line, "\t\t0\t"...)
}

// appendClient appends the traits of a user, from the country to the screen's width.
func appendClient(line []byte, user *random) []byte {
	country := user.popular(len(countries))
	for _, text := range [...]string{countries[country], user.pick(browsers), user.pick(systems), user.pick(devices)} {
		line = append(append(line, text...), '\t')
	}
	return appendNumbers(line, country*100+user.popular(100), user.below(1<<32), screenWidths[user.popular(len(screenWidths))])
}

// appendMeasures appends the columns from the campaign on, and ends the line.
func appendMeasures(line []byte, r *random) []byte {
	campaign, status, refresh, cents := 0, 200, 0, 0
	if r.chance(6) {
		campaign = 1 + r.popular(300)
	}
	if r.chance(8) {
		status = statuses[r.popular(len(statuses))]
	}
	if r.chance(10) {
		refresh = 1
	}
	if r.chance(3) {
		cents = 99 + r.skewed(50_000)
	}
	line = appendNumbers(line, campaign, status, refresh, 40+r.skewed(8000), r.skewed(1_800_000))
	line = strconv.AppendInt(line, int64(cents/100), 10)
	return append(line, '.', byte('0'+cents/10%10), byte('0'+cents%10), '\n')
}
