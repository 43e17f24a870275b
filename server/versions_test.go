package server_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"example.com/bothy/server/ops/instance"
	"example.com/bothy/server/servertest"
)

func TestEachChangeRaisesOnlyItsOwnVersion(t *testing.T) {
	n := start(t)
	owner, alerts := n.Owner(), n.Alerts()
	message := say(owner, alerts.Thread, "Hello")
	versions := func() (all [3]int) {
		for i, name := range []string{"rights", "redaction", "subscriptions"} {
			all[i] = count(n, "SELECT "+name+"_version FROM log_head")
		}
		return all
	}
	for name, c := range map[string]struct {
		change func()
		raised [3]int
	}{
		"a post":     {func() { say(owner, alerts.Thread, "Hello") }, [3]int{}},
		"a grant":    {func() { member(n, "sam", alerts, "read") }, [3]int{1, 0, 0}},
		"a deletion": {func() { del(owner, "/messages/"+message).Want(204) }, [3]int{0, 1, 0}},
		"a new key":  {func() { owner.Post("/signing-keys/rotate", J{}).Want(200) }, [3]int{0, 0, 1}},
	} {
		want := versions()
		for i := range want {
			want[i] += c.raised[i]
		}
		if c.change(); versions() != want {
			t.Errorf("%s: the versions are %v, want %v", name, versions(), want)
		}
	}
}

// The rights change more often than a hash takes. A call that hashed again each time would never commit.
func TestPasswordsAreHashedOnceWhileTheRightsKeepChanging(t *testing.T) {
	n := start(t)
	owner, sam := n.Owner(), n.User("sam")
	ctx, stop := context.WithCancel(t.Context())
	var changes sync.WaitGroup
	defer changes.Wait()
	defer stop()
	changes.Go(func() {
		for ctx.Err() == nil {
			_, _ = n.DB.Exec(ctx, "UPDATE log_head SET rights_version = rights_version + 1")
			time.Sleep(8 * time.Millisecond)
		}
	})
	before := count(n, "SELECT rights_version FROM log_head")
	owner.Post("/sessions/current/step-up", J{"password": n.File(instance.OwnerPasswordFile)}).Want(204)
	owner.Post("/sessions/current/step-up", J{"password": wrongPassword}).Want(401)
	put(owner, "/users/"+sam.ID+"/password", J{"password": servertest.Password + "2"}).Want(204)
	owner.Post("/users", J{"handle": "robin", "display_name": "Robin", "password": servertest.Password}).Want(201)
	n.SignIn("sam", servertest.Password+"2")
	if count(n, "SELECT rights_version FROM log_head") < before+5 {
		t.Error("the rights hardly changed")
	}
}
