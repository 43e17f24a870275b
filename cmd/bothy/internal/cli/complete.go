package cli

import (
	"context"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/server/base/protoform"
)

// completionTimeout keeps an unresponsive server from freezing the shell.
const completionTimeout = 3 * time.Second

// completer offers files, names, or the values that the field's type or validation rules allow.
func (a *app) completer(p *param) cobra.CompletionFunc {
	switch {
	case p.syntax == fileName:
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case p.kind != "":
		return a.completeNames(p.kind)
	case p.field.Enum() != nil:
		return cobra.FixedCompletions(protoform.Choices(p.field.Enum()), cobra.ShellCompDirectiveNoFileComp)
	}
	// Decoding a field's options is left until a shell asks, since every command is built at each start.
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		rules := proto.GetExtension(p.field.Options(), validate.E_Field).(*validate.FieldRules)
		return rules.GetString().GetIn(), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) completeNames(kind names.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		a.api.Unattended = true
		return a.names.Complete(ctx, kind, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}
