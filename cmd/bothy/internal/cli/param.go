package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/bothy/cmd/bothy/internal/cli/names"
	"example.com/bothy/cmd/bothy/internal/cli/remote"
	"example.com/bothy/server/base/fault"
)

// flag declares a flag that fills a field of the request.
type flag struct {
	// name is followed by "=" and the field, unless that is the name with underscores. A name that ends
	// in "-file" takes the value from a file.
	name string
	// help has the placeholder of the value in backticks.
	help string
	// kind is what the value names, if the field does not tell.
	kind names.Kind
	// value is what a flag without a value puts into a field that is no boolean.
	value string
}

// param is an argument or a flag, with what it was given. It is a [pflag.Value].
type param struct {
	// label is what the user calls it: NAME or --name.
	label  string
	path   []protoreflect.FieldDescriptor
	kind   names.Kind
	inFile bool
	values []string
}

func newParam(label string, in protoreflect.MessageDescriptor, path string) *param {
	p := &param{label: label}
	for name := range strings.SplitSeq(path, ".") {
		p.path = append(p.path, in.Fields().ByName(protoreflect.Name(name)))
		in = p.field().Message()
	}
	p.kind = names.ByField[p.field().Name()]
	return p
}

func (p *param) field() protoreflect.FieldDescriptor { return p.path[len(p.path)-1] }

// Set implements [pflag.Value].
func (p *param) Set(value string) error {
	p.values = append(p.values, value)
	return nil
}

// String implements [pflag.Value].
func (*param) String() string { return "" }

// Type implements [pflag.Value].
func (p *param) Type() string { return p.field().Kind().String() }

// declare gives cmd the arguments and flags of o, and returns them with the arguments first.
func (a *app) declare(cmd *cobra.Command, o op) (params []*param) {
	request := remote.Method(o.method).Input()
	words := strings.Fields(o.use)[1:]
	for i, field := range strings.Fields(o.args) {
		p := newParam(strings.Trim(words[i], "[]."), request, field)
		p.inFile = p.label == "FILE"
		params = append(params, p)
	}
	least := len(words) - strings.Count(o.use, "[")
	cmd.Args = cobra.RangeArgs(least, len(words))
	switch {
	case strings.Contains(o.use, "..."):
		cmd.Args = cobra.MinimumNArgs(least)
	case least == len(words):
		cmd.Args = cobra.ExactArgs(least)
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(words) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completer(params[len(args)])(cmd, args, prefix)
	}

	for _, f := range o.flags {
		name, field, _ := strings.Cut(f.name, "=")
		p := newParam("--"+name, request, cmp.Or(field, strings.ReplaceAll(name, "-", "_")))
		p.kind, p.inFile = cmp.Or(f.kind, p.kind), strings.HasSuffix(name, "-file")
		params = append(params, p)
		switch {
		case f.value != "":
			cmd.Flags().BoolFunc(name, f.help, func(given string) error {
				if given != "true" {
					return errors.New("it takes no value")
				}
				return p.Set(f.value)
			})
		case p.field().Kind() == protoreflect.BoolKind:
			cmd.Flags().VarPF(p, name, "", f.help).NoOptDefVal = "true"
		default:
			cmd.Flags().Var(p, name, f.help)
			_ = cmd.RegisterFlagCompletionFunc(name, a.completer(p)) // The flag was just added.
		}
	}
	return params
}

// inOwnWords has a refusal name the arguments and flags at fault, in place of the request's members.
func inOwnWords(err error, params []*param) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || len(refusal.Fields) == 0 {
		return err
	}
	var lines []string
	for _, field := range refusal.Fields {
		label, given := strings.TrimPrefix(field.Pointer, "/"), false
		for _, p := range params {
			rest, within := strings.CutPrefix(field.Pointer+"/", "/"+string(p.path[0].Name())+"/")
			if !within || given { // Of two flags for one field, the one that was given is at fault.
				continue
			}
			if label, given = p.label, len(p.values) > 0; given && p.inFile {
				label = strings.TrimSpace(p.values[0] + " " + strings.TrimSuffix(rest, "/"))
			}
		}
		lines = append(lines, strings.TrimPrefix(label+": "+field.Detail, ": "))
	}
	return fault.New(refusal.Code, strings.Join(lines, "\n"))
}
