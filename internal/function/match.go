package function

import (
	"unicode/utf8"

	"tidemark/internal/function/pattern"
	"tidemark/internal/sqlerr"
	"tidemark/internal/types"
	"tidemark/internal/vector"
)

// Like binds text LIKE pattern, with a third argument for ESCAPE.
func Like(args []Arg) (*Bound, error) {
	return resolve(fromLike, Env{}, "LIKE", args, func(b *binding) error {
		b.Infix, b.CanFail = true, len(args) > 2
		return takes(stringType, stringType, stringType).orOneFewer().givesWithState(booleanType, matching(compileLike))(b)
	})
}

func compileLike(f *frame) (*pattern.Test, error) {
	escape := f.textOr(2, []byte{'\\'})
	if utf8.RuneCount(escape) > 1 {
		return nil, sqlerr.New(sqlerr.General, "ESCAPE takes one character, not %s", types.Quote(string(escape)))
	}
	return pattern.Like(f.text(1), escape), nil
}

// Regexp binds text REGEXP pattern.
func Regexp(args []Arg) (*Bound, error) {
	return resolve(fromRegexp, Env{}, "REGEXP", args, func(b *binding) error {
		if err := checkConstant(b, 1, pattern.ParseRegexp); err != nil {
			return err
		}
		b.Infix = true
		return takes(stringType, stringType).givesWithState(booleanType, matching(func(f *frame) (*pattern.Test, error) {
			re, err := compileRegexp(f)
			if err != nil {
				return nil, err
			}
			return &re.Test, nil
		}))(b)
	})
}

// matching returns the kernels that test their first argument against what compile makes of the rest.
func matching(compile func(f *frame) (*pattern.Test, error)) func() kernel {
	return func() kernel {
		compiled := prepare(1, 3, compile)
		return testColumn(compiled.at, toBool(func(f *frame) bool {
			test := compiled.at(f)
			return test != nil && test.Matches(f.text(0))
		}))
	}
}

// testColumn tests all rows at once if it can, with the test for the first of them.
func testColumn(testAt func(f *frame) *pattern.Test, byRow kernel) kernel {
	return func(f *frame) {
		if !f.startColumn(0) {
			byRow(f)
		} else if test := testAt(f); test != nil {
			f.found = vector.Resize(f.found, len(f.wanted))
			test.Find(f.args[0], f.wanted, f.found)
			f.out.SetFlags(f.found, f.rows)
		}
	}
}
