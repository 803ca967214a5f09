package sql

// SetConfig is ADMIN SET FRONTEND CONFIG.
type SetConfig struct {
	Properties []Property
}

func (*SetConfig) statement() {}

// adminConfig parses what follows ADMIN if that is about the configuration, and else returns nil.
func (p *parser) adminConfig() Statement {
	if p.accept("SHOW") {
		p.expect("FRONTEND", "CONFIG")
		show := &Show{Subject: "FRONTEND CONFIG"}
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
	return &SetConfig{Properties: p.properties()}
}
