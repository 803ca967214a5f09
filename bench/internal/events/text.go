package events

import (
	"strconv"
	"strings"
)

const wordCount = 20_000

var (
	latinSyllables = strings.Fields(`ta re in on ma co de li sa ne pro ver tion al us mi ka lo ster ba fu gen hol is jo
		mar nu op pe qui ran so tri ul vo win ex yo zan cha ble dor eng fi gro ment por sen ték ür`)
	cyrillicSyllables = strings.Fields(`на ко ра то по ли ст ен ов ка ни ре ма во де ть про ски мо за бу га жи ель чи ша ют яр`)
	hanSyllables      = strings.Split("新闻天气电影音乐手机汽车旅游美食体育财经科技教育健康房产游戏时尚文化生活中国世界", "")

	zones       = strings.Fields("com org net io de co.uk ru jp fr com.br")
	sections    = strings.Fields("news catalog product blog forum video search help sport travel account deals")
	sources     = strings.Fields("social search partner banner newsletter push affiliate")
	titleLabels = []string{"News", "Prices", "Photos", "Guide", "Review", "Questions and Answers", "Download"}
	searchHosts = strings.Fields("www.seekly.example search.findit.example Go.Lookup.example www.poisk.example so.xun.example ask.owl.example")
)

// vocabulary holds made-up words, the frequent ones first and shortest.
type vocabulary []string

func newVocabulary(syllables []string) vocabulary {
	words := make(vocabulary, wordCount)
	for i := range words {
		r := newRandom(ofWord, i)
		for range 2 + r.below(min(3, 1+i/100)) {
			words[i] += syllables[r.below(len(syllables))]
		}
	}
	return words
}

func (v vocabulary) appendWords(text []byte, r *random, count int, separator byte) []byte {
	for i := range count {
		if i > 0 {
			text = append(text, separator)
		}
		text = append(text, r.pick(v)...)
	}
	return text
}

// language picks the words of a site or a phrase: most are in Latin letters.
func (g *generator) language(r *random) vocabulary {
	switch share := r.below(100); {
	case share < 15:
		return g.cyrillic
	case share < 20:
		return g.han
	}
	return g.latin
}

type site struct {
	name, host string
	words      vocabulary
}

func (g *generator) newSite(number int) site {
	r := newRandom(ofSite, number)
	name := g.latin[r.below(wordCount)]
	return site{name: name, host: "www." + name + "." + r.pick(zones), words: g.language(&r)}
}

// page is a page of a site. Its address and its title follow from the two numbers.
type page struct{ site, number int }

func (p page) random() random { return newRandom(ofPage, p.number*siteCount+p.site) }

func (g *generator) appendURL(text []byte, p page) []byte {
	r := p.random()
	text = append(append(text, "https://"...), g.sites[p.site].host...)
	text = append(append(append(text, '/'), r.pick(sections)...), '/')
	text = append(g.latin.appendWords(text, &r, 2+r.below(6), '-'), '/')
	return strconv.AppendInt(text, int64(r.below(10_000_000)), 10)
}

func (g *generator) appendTitle(text []byte, p page) []byte {
	r, s := p.random(), g.sites[p.site]
	r.Seed(r.Uint64(), r.Uint64()) // The address uses the page's stream from its start.
	text = s.words.appendWords(text, &r, 3+r.below(6), ' ')
	if r.chance(30) {
		text = append(append(text, ": "...), r.pick(titleLabels)...)
	}
	return append(append(text, " | "...), s.name...)
}

func (g *generator) appendPhrase(text []byte, number int, separator byte) []byte {
	r := newRandom(ofPhrase, number)
	return g.language(&r).appendWords(text, &r, 2+r.below(4), separator)
}
