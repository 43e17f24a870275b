package cli

import (
	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) auditCommands() *cobra.Command {
	return a.group("audit", "What was done or refused, and by whom",
		op{
			use: "list", short: "List the audit log, newest first", method: v1.InstanceService_ListAuditEvents_FullMethodName,
			columns: "occurred_at actor_handle action outcome target_id reason count",
			flags: []flag{
				{name: "action", help: "only this `ACTION`, such as grant.create"},
				{name: "actor=actor_id", help: "only what this `HANDLE` did"},
				{name: "target=target_id", help: "only what was done to this space, channel or `ID`"},
			},
		},
	)
}

func (a *app) instanceCommands() *cobra.Command {
	return a.group("instance", "The server as a whole",
		op{use: "get", short: "Show the server's version and state", method: v1.InstanceService_GetInstance_FullMethodName},
		op{use: "maintenance on|off", short: "Refuse writes, or take them again", method: v1.InstanceService_SetMaintenance_FullMethodName, args: "enabled"},
	)
}
