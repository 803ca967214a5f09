package engine

import (
	"context"
	"time"

	"tidemark/internal/access"
	"tidemark/internal/catalog"
	"tidemark/internal/sql"
	"tidemark/internal/sqlerr"
)

// Login returns a session for a client at an IP address, if it proves its right to the account that its name and
// address match. After repeated failures it first waits. The refusal does not tell whether there is such an account.
func (e *Engine) Login(ctx context.Context, user, host string, proof access.Proof) (*Session, error) {
	usingPassword, hint := "YES", ""
	refuse := func() error {
		e.metrics.refusedLogins.Inc()
		return sqlerr.New(sqlerr.AccessDenied, "Access denied for user '%.64s'@'%s' (using password: %s)%s", user, host, usingPassword, hint)
	}
	if proof == nil {
		usingPassword, hint = "NO", hintWithoutPassword(user, host)
	}
	wait, heard := e.logins.Turn(user, host, time.Now())
	if !heard {
		hint = ": too many logins have failed; try again in a few seconds"
		return nil, refuse()
	}
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// Without a master the last accounts that are known decide, and the session can do little but list the nodes.
	if err := e.node.Log().Confirm(ctx); err != nil && ctx.Err() != nil {
		return nil, err
	}
	s := e.NewSession(user, host)
	if s.rights.User == nil || !s.rights.User.Admits(host, proof) {
		e.logins.Failed(user, host, time.Now())
		e.logger.Warn("login refused", "user", leading(user, 64), "client", host)
		return nil, refuse()
	}
	e.logins.Succeeded(user, host)
	return s, nil
}

func hintWithoutPassword(user, host string) string {
	switch {
	case user == access.AdminUser.Name:
		return ": admin is locked until root gives it a password"
	case !access.IsLoopback(host):
		return ": an account with no password can log in from loopback only"
	}
	return ""
}

// Renewed returns a fresh session of the same login.
func (s *Session) Renewed() *Session {
	_ = s.engine.node.Log().Confirm(context.Background()) // for the global variables; without a master its statements fail
	return s.engine.sessionOf(s.principal, s.host)
}

// setRootPassword leaves alone one that root already has, unless it is to replace that.
func (e *Engine) setRootPassword(password access.Hash, replace bool) error {
	current := e.node.Catalog().Accounts().User(access.Root).Password
	if password == "" || password == current || current != "" && !replace {
		return nil
	}
	e.logger.Info("setting root's password")
	return e.changeAccounts(context.Background(), &access.Change{Action: access.SetPassword, User: access.Root, Password: password})
}

func (e *Engine) changeAccounts(ctx context.Context, change *access.Change) error {
	return e.node.Alter(ctx, catalog.Change{Action: catalog.ChangeAccounts, Accounts: change})
}

// accountChange returns what a statement means in this session.
func (s *Session) accountChange(statement *sql.ChangeAccounts) *access.Change {
	change := statement.Change
	if statement.OfSelf {
		change.User = s.principal.Identity
	}
	return &change
}
