package cli

import (
	"cmp"
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/fault"
)

// op declares a command that is one RPC.
type op struct {
	// use names the command and its arguments, the optional ones in brackets.
	use, short, long, example string
	method                    string
	// args holds the request field of each argument, between spaces.
	args  string
	flags []flag
	// bare is the method for a call without arguments, if that is another.
	bare string
	// everywhere makes a list without its argument go through everything that the argument could name.
	everywhere bool
	// final is what cannot be undone. A person is asked first.
	final string
	// before completes the request, and after looks at the answer once it is printed.
	before, after hook
	// instead makes the call, where that takes more than sending the request.
	instead hook

	// columns makes the answer a table: of its pages, or of the list in the field that rows names.
	columns, rows string
	// secret is the field of the answer that is shown only once. It is all that a pipe gets.
	secret string
	// done is said to a person afterwards.
	done string
}

type hook func(context.Context, proto.Message) error

// with returns a hook that sees its message by type.
func with[M proto.Message](f func(context.Context, M) error) hook {
	return func(ctx context.Context, m proto.Message) error { return f(ctx, m.(M)) }
}

// preset returns a hook that merges fixed values into the request.
func preset(values proto.Message) hook {
	return func(_ context.Context, request proto.Message) error {
		proto.Merge(request, values)
		return nil
	}
}

func (o op) paged() bool { return o.columns != "" && o.rows == "" }

func (a *app) command(o op) *cobra.Command {
	cmd := &cobra.Command{Use: o.use, Short: o.short, Example: o.example}
	if o.long != "" {
		cmd.Long = o.short + ".\n\n" + o.long
	}
	params := a.declare(cmd, o)
	var (
		limit uint
		yes   bool
	)
	if o.paged() {
		if cmd.Name() == "list" {
			cmd.Aliases = []string{"ls"}
		}
		cmd.Flags().UintVarP(&limit, "limit", "n", 0, "stop after `N` items")
	}
	if o.final != "" {
		cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if len(args) == 0 {
			o.method = cmp.Or(o.bare, o.method)
		}
		request := remote.New(remote.Method(o.method).Input())
		err := a.fill(ctx, request, params, args)
		if err == nil && o.before != nil {
			err = o.before(ctx, request.Interface())
		}
		if err == nil && o.final != "" && !yes {
			err = confirm(ctx, o.final)
		}
		switch {
		case err != nil:
		case o.instead != nil:
			err = o.instead(ctx, request.Interface())
		case o.everywhere && len(args) == 0:
			err = a.table(a.everywhere(ctx, o.method, request, params[0], int(limit)), o.columns)
		case o.paged():
			err = a.table(a.api.Items(ctx, o.method, request.Interface(), int(limit)), o.columns)
		default:
			err = a.call(ctx, o, request.Interface())
		}
		return inOwnWords(err, params)
	}
	return cmd
}

func confirm(ctx context.Context, what string) error {
	if input.Piped() {
		return nil
	}
	answer, err := input.Ask(ctx, what+" Go on? [y/N]")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return exitFailed
	}
	return err
}

// everywhere lists with each value that parent can have, passing over what the caller may not look into.
func (a *app) everywhere(ctx context.Context, method string, request protoreflect.Message, parent *param, limit int) iter.Seq2[proto.Message, error] {
	return func(yield func(proto.Message, error) bool) {
		parents, err := a.names.All(ctx, parent.kind)
		if err != nil {
			yield(nil, err)
		}
		count := 0
		for _, p := range parents {
			request.Set(parent.path[0], protoreflect.ValueOfString(p.ID))
			for item, err := range a.api.Items(ctx, method, request.Interface(), 0) {
				if fault.Is(err, fault.Forbidden) {
					break
				}
				if count++; !yield(item, err) || err != nil || count == limit {
					return
				}
			}
		}
	}
}

func (a *app) call(ctx context.Context, o op, request proto.Message) error {
	answer := remote.New(remote.Method(o.method).Output())
	if err := a.api.Invoke(ctx, o.method, request, answer.Interface()); err != nil {
		return err
	}
	if err := a.print(o, answer); err != nil {
		return err
	}
	if o.done != "" {
		a.tell("%s", o.done)
	}
	if o.after != nil {
		return o.after(ctx, answer.Interface())
	}
	return nil
}
