package eventlog

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Payloads as the first release stored them. Each member must still be read, and written under its name.
func TestStoredPayloadsKeepTheirShape(t *testing.T) {
	const id, at = `"01900000-0000-7000-8000-000000000001"`, `"2026-12-24T18:00:00Z"`
	for _, stored := range []string{
		`{"thread": {"id": ` + id + `, "channel_id": ` + id + `, "kind": "topic", "title": "Disk", "parent_message_id": "",
			"created_by": ` + id + `, "created_at": ` + at + `, "last_seq": 3, "active_at": ` + at + `}}`,
		`{"channel": {"id": ` + id + `, "space_id": ` + id + `, "name": "ops", "kind": "text", "topic": "On call", "read_only": true,
			"free_response": true, "main_thread_id": ` + id + `, "retention": 3600000000000, "created_at": ` + at + `, "archived_at": ` + at + `}}`,
		`{"run": {"id": ` + id + `, "agent_id": ` + id + `, "message_id": ` + id + `, "thread_id": ` + id + `, "state": "queued",
			"created_at": ` + at + `, "updated_at": ` + at + `}}`,
	} {
		var snapshot Snapshot
		var want, got map[string]map[string]any
		if err := json.Unmarshal([]byte(stored), &snapshot); err != nil {
			t.Fatal(err)
		}
		again, _ := json.Marshal(snapshot)
		_, _ = json.Unmarshal([]byte(stored), &want), json.Unmarshal(again, &got)
		for kind, members := range want {
			for name, value := range members {
				if diff := cmp.Diff(value, got[kind][name]); diff != "" {
					t.Errorf("%s.%s: %s", kind, name, diff)
				}
			}
		}
	}
}
