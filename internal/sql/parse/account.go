package parse

import (
	"strings"

	"tidemark/internal/access"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// accountStatement returns nil if the next statement is about something else.
func (p *parser) accountStatement() sql.Statement {
	if !p.at(accountVerbs) {
		return nil
	}
	c := &sql.ChangeAccounts{}
	switch {
	case p.accept("GRANT"):
		p.grant(c, access.GrantRoles, access.GrantPrivileges, "TO")
	case p.accept("REVOKE"):
		p.grant(c, access.RevokeRoles, access.RevokePrivileges, "FROM")
	case p.acceptPair("CREATE", "USER"):
		p.createUser(c)
	case p.acceptPair("ALTER", "USER"):
		p.alterUser(c)
	case p.acceptPair("SET", "PASSWORD"):
		p.setPassword(c)
	case p.acceptPair("DROP", "USER"):
		c.Action, c.Lenient, c.User = access.DropUser, p.accept("IF", "EXISTS"), p.identity()
	case p.acceptPair("CREATE", "ROLE"):
		c.Action, c.Lenient, c.Role = access.CreateRole, p.accept("IF", "NOT", "EXISTS"), p.roleName()
		p.accountComment(c)
	case p.acceptPair("DROP", "ROLE"):
		c.Action, c.Lenient, c.Role = access.DropRole, p.accept("IF", "EXISTS"), p.roleName()
	case p.acceptPair("CREATE", "ROW"), p.acceptPair("DROP", "ROW"):
		p.unsupported("a row policy (grant SELECT_PRIV on a view instead)")
	default:
		return nil
	}
	p.refuse(accountOptions)
	return c
}

var (
	accountVerbs   = wordSet("GRANT REVOKE CREATE ALTER DROP SET")
	accountOptions = map[string]string{
		"PASSWORD_HISTORY": "a password policy", "PASSWORD_EXPIRE": "a password policy", "PASSWORD_REUSE": "a password policy",
		"FAILED_LOGIN_ATTEMPTS": "a password policy", "PASSWORD_LOCK_TIME": "a password policy",
		"ACCOUNT_LOCK": "locking an account", "ACCOUNT_UNLOCK": "locking an account", "REQUIRE": "REQUIRE",
		"WITH": "WITH GRANT OPTION (grant GRANT_PRIV instead)", "IDENTIFIED": "IDENTIFIED in this place",
	}
)

func (p *parser) createUser(c *sql.ChangeAccounts) {
	p.discreet = true
	c.Action, c.Lenient, c.User = access.CreateUser, p.accept("IF", "NOT", "EXISTS"), p.identity()
	if p.accept("IDENTIFIED") {
		c.Password = p.identifiedBy()
	}
	if p.accept("DEFAULT", "ROLE") {
		c.Roles = commaList(p, p.roleName)
	}
	p.accountComment(c)
}

func (p *parser) accountComment(c *sql.ChangeAccounts) bool {
	given := p.accept("COMMENT")
	if given {
		c.Comment = p.stringText("a quoted comment")
	}
	return given
}

func (p *parser) alterUser(c *sql.ChangeAccounts) {
	p.discreet = true
	c.Lenient = p.accept("IF", "EXISTS")
	c.User, c.OfSelf = p.identityOrSelf()
	switch {
	case p.accept("IDENTIFIED"):
		c.Action, c.Password = access.SetPassword, p.identifiedBy()
	case p.accountComment(c):
		c.Action = access.SetComment
	default:
		p.refuse(accountOptions)
		p.expected("IDENTIFIED BY or COMMENT")
	}
}

func (p *parser) setPassword(c *sql.ChangeAccounts) {
	p.discreet = true
	if c.Action, c.OfSelf = access.SetPassword, true; p.accept("FOR") {
		c.User, c.OfSelf = p.identityOrSelf()
	}
	if p.expect("="); !p.accept("PASSWORD", "(") {
		c.Password = p.passwordHash("PASSWORD('...'), or a hash")
		return
	}
	c.Password = access.HashOf(p.stringText("a quoted password"))
	p.expect(")")
}

// identifiedBy parses what follows IDENTIFIED.
func (p *parser) identifiedBy() access.Hash {
	if p.accept("WITH") && !strings.EqualFold(p.nameOrString("a plugin"), "mysql_native_password") {
		p.unsupported("a plugin other than mysql_native_password")
	}
	if p.expect("BY"); p.accept("PASSWORD") {
		return p.passwordHash("a hash")
	}
	return access.HashOf(p.stringText("a quoted password"))
}

func (p *parser) passwordHash(what string) access.Hash {
	hash, ok := access.ParseHash(p.token.text)
	if p.token.kind != stringToken || !ok {
		p.expected(what + ": a star and 40 hexadecimal digits, in quotes")
	}
	p.advance()
	return hash
}

func (p *parser) accountName(what string) string {
	start, name := p.token.start, p.nameOrString(what)
	if err := access.CheckName(name); err != nil {
		p.failAt(start, sqlerr.General, "bad name", err.Error())
	}
	return name
}

func (p *parser) roleName() string { return p.accountName("a role name") }

func (p *parser) identity() access.Identity {
	name := p.accountName("a user name")
	if !p.accept("@") {
		return access.Identity{Name: name, Host: access.AnyHost}
	}
	start := p.token.start
	host, err := access.NormalHost(p.nameOrString("a quoted host"))
	if err != nil {
		p.failAt(start, sqlerr.General, "bad host", err.Error())
	}
	return access.Identity{Name: name, Host: host}
}

func (p *parser) identityOrSelf() (_ access.Identity, self bool) {
	switch {
	case p.acceptPair("USER", "("):
		p.expect(")")
	case p.accept("CURRENT_USER"):
		p.accept("(", ")")
	default:
		return p.identity(), false
	}
	return access.Identity{}, true
}

// grant parses what follows GRANT or REVOKE.
func (p *parser) grant(c *sql.ChangeAccounts, ofRoles, ofPrivileges access.Action, preposition string) {
	if p.atRoles(preposition) {
		c.Action, c.Roles = ofRoles, commaList(p, p.roleName)
		p.expect(preposition)
		if p.token.is("ROLE") {
			p.unsupported("a role within a role")
		}
	} else {
		for _, privileges := range commaList(p, p.privileges) {
			c.Privileges |= privileges
		}
		p.expect("ON")
		c.Action, c.On = ofPrivileges, p.privilegeLevel()
		if p.expect(preposition); p.accept("ROLE") {
			c.Role = p.roleName()
			return
		}
	}
	p.discreet = true // MySQL once took a password here
	c.User = p.identity()
}

// atRoles reports whether the list that is next ends at the preposition, as one of roles does.
func (p *parser) atRoles(preposition string) bool {
	after := p.peek()
	for after.is(",") {
		after = p.scan(p.scan(after.end).end)
	}
	return p.token.kind == stringToken || after.is(preposition)
}

func (p *parser) privileges() access.Privileges {
	privileges := access.PrivilegeNamed(p.token.text)
	switch {
	case p.accept("ALL"):
		p.accept("PRIVILEGES")
		return access.OnData
	case privileges == 0:
		p.expected("ALL or one of " + (^access.Privileges(0)).String())
	}
	if p.advance(); p.token.is("(") {
		p.unsupported("a grant on columns (grant SELECT_PRIV on a view instead)")
	}
	return privileges
}

var otherGrantObjects = wordSet("RESOURCE WORKLOAD COMPUTE CLUSTER STAGE STORAGE")

// privilegeLevel parses [catalog.]database.table, of which a star stands for all and is followed only by stars.
func (p *parser) privilegeLevel() access.Object {
	if p.at(otherGrantObjects) && !p.peek().is(".") {
		p.unsupported("a grant ON " + strings.ToUpper(p.token.text))
	}
	const what = "a level such as db.*, db.table or *.*.*"
	start, starred := p.token.start, false
	part := func() string {
		if p.accept("*") {
			starred = true
			return ""
		} else if starred {
			p.expected(`"*"`)
		}
		return p.anyName(what)
	}
	first := part()
	if !p.accept(".") {
		p.syntaxErrorAt(start, "expected "+what)
	}
	second := part()
	if !p.accept(".") {
		return access.Table(p.mode.Qualify("", first), second)
	}
	return access.Object{Catalog: first, Database: sql.FoldDatabase(second), Table: part()}
}

// forUser parses the operand of SHOW GRANTS.
func (p *parser) forUser(show *sql.Show) {
	if p.accept("FOR") {
		show.User, _ = p.identityOrSelf()
	}
}
