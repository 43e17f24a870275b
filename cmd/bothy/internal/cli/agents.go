package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	v1 "example.com/bothy/gen/bothy/v1"
)

func (a *app) agentCommands() *cobra.Command {
	return a.group("agent", "Agents: programs that people can trigger",
		op{use: "list", short: "List agents", method: v1.AgentService_ListAgents_FullMethodName, columns: "id handle display_name disabled_at"},
		op{use: "get AGENT", short: "Show an agent", method: v1.AgentService_GetAgent_FullMethodName, args: "agent_id"},
		op{
			use: "create HANDLE [NAME]", short: "Create an agent", method: v1.AgentService_CreateAgent_FullMethodName, args: "handle display_name",
			before: with(func(_ context.Context, r *v1.CreateAgentRequest) error {
				r.DisplayName = cmp.Or(r.GetDisplayName(), r.GetHandle())
				return nil
			}),
			done: "\nIt can do nothing yet. See bothy grant create and bothy token create.",
		},
		op{use: "rename AGENT NAME", short: "Change the name that is shown", method: v1.AgentService_UpdateAgent_FullMethodName, args: "agent_id display_name"},
		op{
			use: "delete AGENT", short: "Retire an agent and revoke its tokens", method: v1.AgentService_DeleteAgent_FullMethodName,
			args: "agent_id", final: "The agent cannot be brought back.", done: "Retired.",
		},
	)
}

func (a *app) agentRunCommands() *cobra.Command {
	return a.group("agent-run", "What an agent does about one message, by id",
		op{
			use: "list", short: "List runs, newest first", method: v1.RunService_ListRuns_FullMethodName, columns: "id agent_id state message_id updated_at",
			flags: []flag{{name: "state", help: "only those in this `STATE`: queued, running, completed or failed"}},
		},
		op{use: "get RUN", short: "Show a run", method: v1.RunService_GetRun_FullMethodName, args: "run_id"},
		op{use: "start RUN", short: "As its agent, mark a run as running", method: v1.RunService_StartRun_FullMethodName, args: "run_id"},
		op{
			use: "finish RUN", short: "As its agent, end a run", method: v1.RunService_FinishRun_FullMethodName, args: "run_id",
			flags: []flag{{name: "failed=state", value: "failed", help: "say that it failed"}},
		},
	)
}
