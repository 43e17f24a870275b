package cli

import (
	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) auditCommands() *cobra.Command {
	return a.group("audit", "What was done or refused, and by whom",
		op{
			name: "list", short: "List the audit log, newest first", method: v1.InstanceService_ListAuditEvents_FullMethodName,
			columns: "occurred_at actor_handle action outcome target_id reason count",
			flags: []flag{
				{name: "action", field: "action", help: "only this `ACTION`, such as grant.create"},
				{name: "actor", field: "actor_id", help: "only what this `HANDLE` did"},
				{name: "target", field: "target_id", help: "only what was done to this space, channel or `ID`"},
			},
		},
	)
}

func (a *app) instanceCommands() *cobra.Command {
	return a.group("instance", "The server as a whole",
		op{name: "get", short: "Show the server's version and state", method: v1.InstanceService_GetInstance_FullMethodName},
		op{
			name: "maintenance", short: "Refuse writes, or take them again", long: "Signing out and taking access away work during maintenance too.",
			method: v1.InstanceService_SetMaintenance_FullMethodName, args: []arg{{name: "on|off", field: "enabled"}},
		},
	)
}
