package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) agentCommands() *cobra.Command {
	return a.group("agent", "Agents: programs that people can trigger",
		op{name: "list", short: "List agents", method: v1.AgentService_ListAgents_FullMethodName, columns: "id handle display_name disabled_at"},
		op{name: "get", short: "Show an agent", method: v1.AgentService_GetAgent_FullMethodName, args: []arg{agentArg}},
		op{
			name: "create", short: "Create an agent", method: v1.AgentService_CreateAgent_FullMethodName, args: []arg{handleArg, optional(displayNameArg)},
			before: with(func(_ context.Context, r *v1.CreateAgentRequest) error {
				r.DisplayName = cmp.Or(r.GetDisplayName(), r.GetHandle())
				return nil
			}),
			done: "\nIt can do nothing yet. See bothy grant create and bothy token create.",
		},
		op{
			name: "rename", short: "Change the name that is shown",
			method: v1.AgentService_UpdateAgent_FullMethodName, args: []arg{agentArg, displayNameArg},
		},
		op{
			name: "delete", short: "Retire an agent and revoke its tokens", method: v1.AgentService_DeleteAgent_FullMethodName,
			args: []arg{agentArg}, confirm: "The agent cannot be brought back.", done: "Retired.",
		},
	)
}

func (a *app) agentRunCommands() *cobra.Command {
	return a.group("agent-run", "What an agent does about one message, by id",
		op{
			name: "list", short: "List runs, newest first", method: v1.RunService_ListRuns_FullMethodName, columns: "id agent_id state message_id updated_at",
			flags: []flag{{name: "state", field: "state", help: "only those in this `STATE`: queued, running, completed or failed"}},
		},
		op{name: "get", short: "Show a run", method: v1.RunService_GetRun_FullMethodName, args: []arg{runArg}},
		op{name: "start", short: "As its agent, mark a run as running", method: v1.RunService_StartRun_FullMethodName, args: []arg{runArg}},
		op{
			name: "finish", short: "As its agent, end a run", method: v1.RunService_FinishRun_FullMethodName, args: []arg{runArg},
			flags: []flag{{name: "failed", field: "state", constant: "failed", help: "say that it failed"}},
		},
	)
}
