package cli

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/cmd/bothy/internal/input"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/protoform"
)

// op declares a command that makes one RPC.
type op struct {
	name, short, long, example string
	// method is the RPC's generated FullMethodName.
	method string
	args   []arg
	flags  []flag

	// methodWithoutArgs replaces method when no argument is given.
	methodWithoutArgs string
	// listsAll makes a list that is given no argument run once for every value that the argument can have.
	listsAll bool
	// confirm is the warning that a person must accept first, for a change that cannot be undone.
	confirm string
	// before completes the request. after inspects the response once it is printed.
	before, after hook
	// run replaces the call and the printing, as a stream needs.
	run hook

	// columns prints the response as a table: of all its pages, or of the repeated field named by rows.
	columns, rows string
	// secret is the response field that is shown only once. A pipe gets nothing else.
	secret string
	// done is printed on a terminal after success.
	done string
}

// hook is called with a request or a response.
type hook func(context.Context, proto.Message) error

// with returns a hook that receives its message with the concrete type.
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

// command builds the cobra command for o.
func (a *app) command(o op) *cobra.Command {
	cmd := &cobra.Command{Use: o.name, Short: o.short, Example: o.example}
	if o.long != "" {
		cmd.Long = o.short + ".\n\n" + o.long
	}
	request := remote.Method(o.method).Input()
	call := &invocation{app: a, op: o, argParams: a.addArgs(cmd, request, o.args)}
	call.params = slices.Concat(call.argParams, a.addFlags(cmd, request, o.flags))
	if o.paged() {
		if o.name == "list" {
			cmd.Aliases = []string{"ls"}
		}
		cmd.Flags().UintVarP(&call.limit, "limit", "n", 0, "stop after `N` items")
	}
	if o.confirm != "" {
		cmd.Flags().BoolVarP(&call.confirmed, "yes", "y", false, "do not ask first")
	}
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		return labelErrors(call.execute(cmd.Context(), words), call.params)
	}
	return cmd
}

// invocation is an op together with what its command line gave it.
type invocation struct {
	*app
	op
	// params holds those of the arguments, which argParams repeats, and then those of the flags.
	params, argParams []*param
	limit             uint
	confirmed         bool
}

func (c *invocation) execute(ctx context.Context, words []string) error {
	if len(words) == 0 {
		c.method = cmp.Or(c.methodWithoutArgs, c.method)
	}
	assignArgs(c.argParams, words)
	request := remote.New(remote.Method(c.method).Input()).Interface()
	if err := c.fill(ctx, request, c.params); err != nil {
		return err
	}
	if c.before != nil {
		if err := c.before(ctx, request); err != nil {
			return err
		}
	}
	if c.confirm != "" && !c.confirmed {
		if err := confirm(ctx, c.confirm); err != nil {
			return err
		}
	}
	switch {
	case c.run != nil:
		return c.run(ctx, request)
	case c.listsAll && len(words) == 0:
		return c.table(c.listAll(ctx, request, c.argParams[0]), c.columns)
	case c.paged():
		return c.table(c.api.Items(ctx, c.method, request, int(c.limit)), c.columns)
	}
	return c.call(ctx, request)
}

// confirm asks only on a terminal, so that a script needs no flag.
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

// listAll runs the list once for each value that parent can have, skipping those that are forbidden.
func (c *invocation) listAll(ctx context.Context, request proto.Message, parent *param) iter.Seq2[proto.Message, error] {
	return func(yield func(proto.Message, error) bool) {
		parents, err := c.names.All(ctx, parent.kind)
		if err != nil {
			yield(nil, err)
			return
		}
		var count uint
		for _, p := range parents {
			if err := protoform.Set(request, parent.path, p.ID); err != nil {
				yield(nil, err)
				return
			}
			for item, err := range c.api.Items(ctx, c.method, request, 0) {
				if fault.Is(err, fault.Forbidden) {
					break
				}
				if count++; !yield(item, err) || err != nil || count == c.limit {
					return
				}
			}
		}
	}
}

func (c *invocation) call(ctx context.Context, request proto.Message) error {
	response := remote.New(remote.Method(c.method).Output())
	if err := c.api.Invoke(ctx, c.method, request, response.Interface()); err != nil {
		return err
	}
	if err := c.print(c.op, response); err != nil {
		return err
	}
	if c.done != "" {
		c.info("%s", c.done)
	}
	if c.after != nil {
		return c.after(ctx, response.Interface())
	}
	return nil
}
