package cli

import (
	"context"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/cmd/bothy/internal/cli/names"
)

// completionTimeout keeps a server that does not answer from freezing a shell.
const completionTimeout = 3 * time.Second

// completer offers names, files, or the values that the field's rules allow.
func (a *app) completer(p *param) cobra.CompletionFunc {
	if p.kind != "" && !p.inFile {
		return a.completeNames(p.kind)
	}
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		if p.inFile {
			return nil, cobra.ShellCompDirectiveDefault
		}
		rules := proto.GetExtension(p.field().Options(), validate.E_Field).(*validate.FieldRules)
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
