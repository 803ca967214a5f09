package function

import (
	"tidemark/internal/function/words"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

const textSearchSignature = "(text, query [, parser])"

var textSearchFunctions = []definition{
	define("match_any", textSearchSignature, "`text MATCH_ANY query`: whether the text has one of the query's terms.",
		"match_any('Tide at noon', 'dusk NOON')", "1", bindTextSearch),
	define("match_all", textSearchSignature, "Whether it has all of them.",
		"match_all('Tide at noon', 'dusk noon')", "0", bindTextSearch),
	define("match_phrase", textSearchSignature, "Whether it has them in a row, or with as many others between as `~n` allows.",
		"match_phrase('Tide at noon', 'tide noon ~1')", "1", bindTextSearch),
	define("match_phrase_prefix", textSearchSignature, "Whether it has them in a row, where the last only begins a term.",
		"match_phrase_prefix('Tide at noon', 'Tide a', 'none')", "1", bindTextSearch),
	define("match_regexp", textSearchSignature, "Whether one of its terms matches a regular expression.",
		"match_regexp('Tide at noon', '^no+n$')", "1", bindTextSearch),
}

func bindTextSearch(b *binding) error {
	operator := words.Operators[b.Name]
	if err := checkConstant(b, 2, words.ParseSplitter); err != nil {
		return err
	}
	err := checkConstant(b, 1, func(query []byte) (*words.Search, error) {
		splitter := words.Default
		if len(b.args) > 2 {
			splitter, _ = words.ParseSplitter([]byte(b.constantText(2))) // one that is no constant is checked at each row
		}
		return words.NewSearch(operator, splitter, query)
	})
	if err != nil {
		return err
	}
	searched := stringType
	if len(b.args) > 0 && b.args[0].Type.Kind == types.Array && b.args[0].Type.Element().Kind.IsString() {
		searched = b.args[0].Type
	}
	return takes(searched, stringType, stringType).orOneFewer().givesWithState(booleanType, func() kernel {
		return searchingText(operator, searched.Kind == types.Array)
	})(b)
}

func searchingText(operator words.Operator, inArray bool) kernel {
	unnamed := []byte(words.Default.String())
	compiled := prepare(1, 3, func(f *frame) (*words.Search, error) {
		splitter, err := words.ParseSplitter(f.textOr(2, unnamed))
		if err != nil {
			return nil, err
		}
		return words.NewSearch(operator, splitter, f.text(1))
	})
	if inArray {
		return toBool(func(f *frame) bool {
			search := compiled.at(f)
			return search != nil && search.MatchesArray(f.text(0))
		})
	}
	byRow := toBool(func(f *frame) bool {
		search := compiled.at(f)
		return search != nil && search.Matches(f.text(0))
	})
	return func(f *frame) {
		if !f.startColumn(0) {
			byRow(f)
		} else if search := compiled.at(f); search != nil {
			f.found = vector.Resize(f.found, len(f.wanted))
			search.Find(f.args[0], f.wanted, f.found)
			f.out.SetFlags(f.found, f.rows)
		}
	}
}
