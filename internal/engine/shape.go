package engine

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/sql/parse"
)

const (
	// A session keeps the trees of its last few statements of up to so many bytes.
	maxTemplates    = 8
	maxTemplateText = 4 << 10
)

// shape is a statement that runs again and again with other literals, and what has been worked out
// about it that does not depend on them.
type shape struct {
	statement sql.Statement
	write     boundWrite
	lookup    plannedLookup
}

// template is the shape of statements that arrive as text.
type template struct {
	shape
	syntax     *parse.Template
	statements []sql.Statement // the one
}

// Parse parses text under the session's sql_mode. The statements are valid until the next call. They must
// run in order, for the process list and the history to have their texts.
func (s *Session) Parse(text string) ([]sql.Statement, error) {
	s.text, s.laterTexts, s.syntaxBytes = leading(text, fullQueryText), nil, 0
	statements, err := s.parse(text)
	if err != nil {
		s.warnings = nil
	} else if len(statements) > 1 {
		s.laterTexts = statementTexts(text, s.settings.mode)
	}
	return statements, err
}

func statementTexts(script string, mode sql.Mode) (texts []string) {
	var splitter parse.Splitter
	splitter.Add([]byte(script))
	splitter.End()
	for piece, more := splitter.Next(mode); more; piece, more = splitter.Next(mode) {
		if piece.Text != "" {
			texts = append(texts, piece.Text)
		}
	}
	return texts
}

func (s *Session) parse(text string) ([]sql.Statement, error) {
	if len(text) > maxTemplateText {
		return s.parseLong(text)
	}
	for i, t := range s.templates {
		if s.mayReuse(t.statement) && t.syntax.Fill(text, s.settings.mode) {
			s.promote(t, i)
			return t.statements, nil
		}
	}
	statements, syntax, err := parse.WithTemplate(s.settings.mode, text)
	if syntax != nil && s.mayReuse(syntax.Statement) {
		if len(s.templates) < maxTemplates {
			s.templates = slices.Grow(s.templates, 1)[:len(s.templates)+1]
		}
		s.promote(&template{shape: shape{statement: syntax.Statement}, syntax: syntax, statements: statements}, len(s.templates)-1)
	}
	return statements, err
}

func (s *Session) parseLong(text string) (statements []sql.Statement, err error) {
	s.syntaxBytes, err = s.metering(func(meter parse.Meter) (err error) {
		statements, err = parse.Metered(s.settings.mode, text, meter)
		return err
	})
	return statements, err
}

// promote makes t the current shape and the first template, in place of the one at an index.
func (s *Session) promote(t *template, index int) {
	copy(s.templates[1:index+1], s.templates)
	s.templates[0], s.shape = t, &t.shape
}

// mayReuse reports whether a statement's tree may change after it has run. An open transaction
// keeps those of its writes until it commits.
func (s *Session) mayReuse(statement sql.Statement) bool {
	_, reads := statement.(*sql.Select)
	return reads || !s.InTransaction()
}
