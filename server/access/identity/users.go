package identity

import (
	"cmp"
	"context"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/access/audit"
	"example.com/bothy/server/access/authz"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// User is a person who can sign in.
type User struct {
	db.Principal
	TOTPEnabled bool
}

func userOf(p db.Principal, l db.Login) User { return User{p, l.TOTPSecret != nil} }

// NewUser describes a user to create.
type NewUser struct {
	Handle, DisplayName string
	Owner               bool
}

// CreateUser creates a user.
func (s *Service) CreateUser(ctx context.Context, actor authz.Actor, u NewUser, password secret.Text) (User, error) {
	hash, err := HashPassword(ctx, password)
	if err != nil {
		return User{}, err
	}
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (User, error) { return AddUser(ctx, tx, u, hash) })
}

// AddUser creates a user as part of a larger change.
func AddUser(ctx context.Context, tx *eventlog.Tx, u NewUser, hash PasswordHash) (User, error) {
	p, err := AddPrincipal(ctx, tx, db.Principal{Kind: db.PrincipalKindUser, Handle: u.Handle, DisplayName: u.DisplayName, Owner: u.Owner})
	if err != nil {
		return User{}, err
	}
	if err := tx.InsertLogin(ctx, p.ID, string(hash)); err != nil {
		return User{}, err
	}
	return User{Principal: p}, tx.Audit(ctx, "user.create", p.ID, audit.With("handle", p.Handle), audit.With("owner", p.Owner))
}

// User returns one user.
func (s *Service) User(ctx context.Context, id ids.ID) (User, error) {
	row, err := postgres.Found(s.Log.DB.GetUser(ctx, id))
	return userOf(row.Principal, row.Login), err
}

// Users lists users, oldest first.
func (s *Service) Users(ctx context.Context, after ids.ID, limit int32) ([]User, error) {
	rows, err := s.Log.DB.ListUsers(ctx, after, limit)
	users := make([]User, len(rows))
	for i, row := range rows {
		users[i] = userOf(row.Principal, row.Login)
	}
	return users, err
}

// UpdateUser changes the display name and whether the user is an owner, where they are not nil.
func (s *Service) UpdateUser(ctx context.Context, actor authz.Actor, id ids.ID, displayName *string, owner *bool) (User, error) {
	return eventlog.Change(ctx, s.Log, actor, func(tx *eventlog.Tx) (User, error) {
		return changeUser(ctx, tx, "user.update", id, func(p *db.Principal) error {
			if actor.InMaintenance && (owner == nil || *owner || *cmp.Or(displayName, &p.DisplayName) != p.DisplayName) {
				return authz.ErrMaintenance
			}
			p.DisplayName, p.Owner = *cmp.Or(displayName, &p.DisplayName), *cmp.Or(owner, &p.Owner)
			return nil
		})
	})
}

// DisableUser locks a user out, and then revokes their tokens. It goes in that order because the user may have any
// number of them, and could go on making more.
func (s *Service) DisableUser(ctx context.Context, actor authz.Actor, id ids.ID) error {
	err := s.Log.Write(ctx, actor, func(tx *eventlog.Tx) error {
		_, err := changeUser(ctx, tx, "user.disable", id, func(p *db.Principal) error {
			p.DisabledAt = cmp.Or(p.DisabledAt, &tx.Now)
			return nil
		})
		return err
	})
	if err != nil {
		return err
	}
	err = s.Log.Drain(ctx, authz.System, func(tx *eventlog.Tx, limit int32) (int64, error) { return revokeIfDisabled(ctx, tx, id, limit) })
	if err != nil { // None of them works, and EnableUser revokes what is left.
		s.Log.Logger.InfoContext(ctx, "not all tokens of a disabled user are marked as revoked", "error", err)
	}
	return nil
}

// EnableUser lets a disabled user sign in again. No earlier token comes back.
func (s *Service) EnableUser(ctx context.Context, actor authz.Actor, id ids.ID) error {
	return s.Log.InBatches(ctx, actor, func(ctx context.Context, tx *eventlog.Tx, limit int32) (bool, error) {
		if more, err := eventlog.Cleanup(ctx, tx, id, limit, revokeIfDisabled); more || err != nil {
			return more, err
		}
		_, err := changeUser(ctx, tx, "user.enable", id, func(p *db.Principal) error {
			p.DisabledAt = nil
			return nil
		})
		return false, err
	})
}

func revokeIfDisabled(ctx context.Context, tx *eventlog.Tx, user ids.ID, limit int32) (int64, error) {
	row, err := postgres.Found(tx.GetUser(ctx, user))
	if err != nil || row.Principal.DisabledAt == nil {
		return 0, err
	}
	return RevokeTokens(ctx, tx, user, limit)
}

func changeUser(ctx context.Context, tx *eventlog.Tx, action audit.Action, id ids.ID, change func(*db.Principal) error) (User, error) {
	row, err := postgres.Found(tx.GetUser(ctx, id))
	if err != nil {
		return User{}, err
	}
	p := row.Principal
	if err := change(&p); err != nil {
		return User{}, err
	}
	if err := keepAnOwner(ctx, tx, p); err != nil {
		return User{}, err
	}
	if p != row.Principal {
		if err := SavePrincipal(ctx, tx, p); err != nil {
			return User{}, err
		}
	}
	return userOf(p, row.Login), tx.Audit(ctx, action, id, audit.With("owner", p.Owner), audit.Changed(p != row.Principal))
}

// keepAnOwner refuses to make a user p if that would leave no owner.
func keepAnOwner(ctx context.Context, tx *eventlog.Tx, p db.Principal) error {
	if p.Owner && p.DisabledAt == nil {
		return nil
	}
	others, err := tx.HasOtherOwner(ctx, p.ID)
	if err == nil && !others {
		return fault.Conflicting(LastOwner, "This is the last owner. Make another user an owner first.")
	}
	return err
}
