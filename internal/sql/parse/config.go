package parse

import "tidemark/internal/sql"

// adminConfig parses what follows ADMIN if that is about the configuration, and else returns nil.
func (p *parser) adminConfig() sql.Statement {
	if p.accept("SHOW") {
		p.expect("FRONTEND", "CONFIG")
		show := &sql.Show{Subject: "FRONTEND CONFIG"}
		p.showClauses(show)
		return show
	}
	if !p.accept("SET") {
		return nil
	}
	if !p.accept("ALL", "FRONTENDS") {
		p.expect("FRONTEND")
	}
	p.expect("CONFIG")
	return &sql.SetConfig{Properties: p.properties()}
}
