//go:build extended

package chaostest

import (
	"fmt"
	"net/http"
	"testing"

	"example.com/bothy/server/outgoing/outgoingtest"
	"example.com/bothy/server/servertest"
)

func TestRetentionWorksInBatchesBesidePosts(t *testing.T) {
	const old, batch = 2500, 1000
	r := outgoingtest.Start(t)
	c := newCluster(t, "api", deliveringTo(r)...)
	c.subscribe("bot", r.URL, nil)
	worker, web := c.add("worker"), friend.http(t)
	post := func(text string) string {
		return statusOf(call(web, http.MethodPost, c.first.addrs().HTTP, c.hook.path(), text))
	}
	for range old / 50 {
		if got := atOnce(50, func(int) string { return post("old") }); got["201"] != 50 {
			t.Fatal(got)
		}
	}
	r.Wait(old)
	worker.stop()

	c.owner.Do(http.MethodPatch, "/channels/"+c.channel, J{"retention": "864000s"}).Want(http.StatusOK)
	tables := map[string]struct{ time, change string }{
		"events": {"occurred_at", "DELETE"}, "webhook_history": {"started_at", "DELETE"}, "messages": {"created_at", "UPDATE"},
	}
	c.db.exec("CREATE TABLE batches (of text, size int)")
	c.db.exec(`CREATE FUNCTION note_batch() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN INSERT INTO batches SELECT TG_TABLE_NAME, count(*) FROM changed; RETURN NULL; END $$`)
	for name, table := range tables {
		c.db.exec(fmt.Sprintf("UPDATE %s SET %s = now() - interval '40 days'", name, table.time))
		c.db.exec(fmt.Sprintf("CREATE TRIGGER batch AFTER %s ON %s REFERENCING OLD TABLE AS changed EXECUTE FUNCTION note_batch()", table.change, name))
	}

	var outcomes tally
	stop := repeat(t, 2, func(int) { outcomes.add(post("new")) })
	c.add("worker")
	for _, left := range []string{
		"events WHERE occurred_at < now() - interval '1 day'", "webhook_history WHERE started_at < now() - interval '1 day'", "messages WHERE content_md = 'old'",
	} {
		servertest.Eventually(t, "no more "+left, func() bool { return c.db.count(left) == 0 })
	}
	stop()

	only(t, outcomes.of, "201")
	if kept := c.db.count("messages m JOIN events e ON e.message_id = m.id WHERE content_md = 'new'"); kept != outcomes.get("201") {
		t.Errorf("%d of %d new posts are left", kept, outcomes.get("201"))
	}
	for name := range tables {
		if sizes := must(rows[int](c.db, "SELECT size FROM batches WHERE of = $1 AND size > 0 ORDER BY 1 DESC", name)); len(sizes) < 3 || sizes[0] > batch {
			t.Errorf("%s went in batches of %v, want at most %d", name, sizes, batch)
		}
	}
	c.owner.Get("/events?after=1").Want(http.StatusGone)
}
