package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/server/base/protoform"
)

// arg declares a positional argument that sets a field of the request.
type arg struct {
	// name is the placeholder in the usage line.
	name string
	// field is the path of the request's field, as [protoform.Set] takes it.
	field string
	// optional arguments come after the required ones.
	optional bool
	// variadic takes all remaining words: as the elements of a repeated field, or else joined by spaces.
	variadic bool
	syntax   syntax
}

// The arguments that several commands share.
var (
	agentArg        = arg{name: "AGENT", field: "agent_id"}
	appArg          = arg{name: "APP", field: "app_id"}
	channelArg      = arg{name: "CHANNEL", field: "channel_id"}
	deliveryArg     = arg{name: "DELIVERY", field: "delivery_id"}
	displayNameArg  = arg{name: "NAME", field: "display_name"}
	grantArg        = arg{name: "GRANT", field: "grant_id"}
	handleArg       = arg{name: "HANDLE", field: "handle"}
	messageArg      = arg{name: "MESSAGE", field: "message_id"}
	nameArg         = arg{name: "NAME", field: "name"}
	runArg          = arg{name: "RUN", field: "run_id"}
	spaceArg        = arg{name: "SPACE", field: "space_id"}
	subscriptionArg = arg{name: "SUBSCRIPTION", field: "subscription_id"}
	threadArg       = arg{name: "THREAD", field: "thread_id"}
	titleArg        = arg{name: "TITLE", field: "title"}
	userArg         = arg{name: "USER", field: "user_id"}
	webhookArg      = arg{name: "WEBHOOK", field: "webhook_id"}
)

func optional(a arg) arg {
	a.optional = true
	return a
}

// usage returns the argument as the usage line shows it.
func (a arg) usage() string {
	text := a.name
	if a.variadic {
		text += "..."
	}
	if a.optional {
		text = "[" + text + "]"
	}
	return text
}

// flag declares a flag that sets a field of the request.
type flag struct {
	name string
	// field is the path of the request's field, as [protoform.Set] takes it.
	field string
	// help goes to pflag, which shows a word in backticks as the placeholder of the value.
	help string
	// kind is what the value names, where [names.ByField] does not say or is too broad.
	kind names.Kind
	// constant makes the flag a switch that sets the field to this value.
	constant string
	syntax   syntax
}

// syntax says how the text of an argument or flag becomes the field's value. By default the text is
// the value, and a duration given for a time counts forward from now.
type syntax int

const (
	// fileName names a file that holds the value, or standard input.
	fileName syntax = iota + 1
	// pastTime is a time for which a duration counts back from now.
	pastTime
)

// param is an argument or flag of one command, bound to its field. It implements [pflag.Value].
type param struct {
	// label is what error messages call it: NAME or --name.
	label  string
	path   string
	field  protoreflect.FieldDescriptor
	kind   names.Kind
	syntax syntax
	// values holds what the user gave, in order.
	values []string
}

// newParam panics if the request has no such field. Every command is built at start-up, so any test finds that.
func newParam(label string, request protoreflect.MessageDescriptor, path string, syntax syntax) *param {
	field := protoform.Lookup(request, path)
	if field == nil {
		panic(fmt.Sprintf("%s: %s has no field %q", label, request.FullName(), path))
	}
	return &param{label: label, path: path, field: field, kind: names.ByField[field.Name()], syntax: syntax}
}

// Set implements [pflag.Value]. Parsing waits until the command runs, since it may need the server or a file.
func (p *param) Set(value string) error {
	p.values = append(p.values, value)
	return nil
}

// String implements [pflag.Value]. No flag has a default to show.
func (*param) String() string { return "" }

// Type implements [pflag.Value].
func (p *param) Type() string { return p.field.Kind().String() }

// addArgs gives cmd its usage line, argument count and completion, and returns a param for each argument.
func (a *app) addArgs(cmd *cobra.Command, request protoreflect.MessageDescriptor, args []arg) (params []*param) {
	required, variadic := 0, false
	for _, arg := range args {
		cmd.Use += " " + arg.usage()
		params = append(params, newParam(arg.name, request, arg.field, arg.syntax))
		if !arg.optional {
			required++
		}
		variadic = arg.variadic
	}
	switch {
	case variadic:
		cmd.Args = cobra.MinimumNArgs(required)
	case required == len(args):
		cmd.Args = cobra.ExactArgs(required)
	default:
		cmd.Args = cobra.RangeArgs(required, len(args))
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, words []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(words) >= len(params) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completer(params[len(words)])(cmd, words, prefix)
	}
	return params
}

// assignArgs hands the words to the params of the arguments. Only a variadic last one gets more than one.
func assignArgs(params []*param, words []string) {
	for i, word := range words {
		p := params[min(i, len(params)-1)]
		p.values = append(p.values, word)
	}
	for _, p := range params {
		if len(p.values) > 1 && !p.field.IsList() {
			p.values = []string{strings.Join(p.values, " ")}
		}
	}
}

// addFlags adds the flags to cmd, and returns a param for each.
func (a *app) addFlags(cmd *cobra.Command, request protoreflect.MessageDescriptor, flags []flag) (params []*param) {
	for _, f := range flags {
		p := newParam("--"+f.name, request, f.field, f.syntax)
		p.kind = cmp.Or(f.kind, p.kind)
		params = append(params, p)
		switch {
		case f.constant != "":
			cmd.Flags().BoolFunc(f.name, f.help, func(given string) error {
				if given != "true" {
					return errors.New("it takes no value")
				}
				return p.Set(f.constant)
			})
		case p.field.Kind() == protoreflect.BoolKind:
			cmd.Flags().VarPF(p, f.name, "", f.help).NoOptDefVal = "true"
		default:
			cmd.Flags().Var(p, f.name, f.help)
			_ = cmd.RegisterFlagCompletionFunc(f.name, a.completer(p)) // It fails only for an unknown flag.
		}
	}
	return params
}
