package remote

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// call is a command that makes one call of the API.
type call struct {
	// use is the command's name and its arguments. An argument X fills the request's field x_id, x or id.
	use, alias, short string
	method            string
	// long is the help, where the call's comment is not enough.
	long string
	// required names the fields whose flags must be given.
	required []string
	// example follows the command's name.
	example string
}

func (s *session) group(use, short string, calls ...call) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short, Args: checked(cobra.NoArgs),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	for _, c := range calls {
		group.AddCommand(s.callCommand(c))
	}
	return group
}

func (s *session) callCommand(c call) *cobra.Command {
	rpc := apidoc.Lookup(c.method)
	command, form := s.formCommand(c)
	follow := false
	if list, _ := restjson.Paged(rpc.Output()); list != nil {
		command.Flags().BoolVar(&follow, "all", false, "Follow the cursor to the end of the list.")
	}
	command.RunE = s.run(func(ctx context.Context, args []string) error {
		request, err := form.request(args, s)
		if err != nil {
			return err
		}
		invoke := func(ctx context.Context, request proto.Message, _ ...grpc.CallOption) (proto.Message, error) {
			response := rpc.NewResponse()
			return response, s.client.Conn().Invoke(ctx, c.method, request, response)
		}
		for response, err := range client.Pages(form.context(ctx), invoke, request) {
			if err == nil {
				err = s.show(response, follow)
			}
			if err != nil || !follow {
				return err
			}
		}
		return nil
	})
	return command
}

// formCommand makes a call's command with its arguments, flags and help, for the caller to give a RunE.
func (s *session) formCommand(c call) (*cobra.Command, *form) {
	rpc := apidoc.Lookup(c.method)
	names := strings.Fields(c.use)[1:]
	command := &cobra.Command{
		Use: c.use, Short: c.short, Aliases: strings.Fields(c.alias), Args: checked(cobra.ExactArgs(len(names))),
		ValidArgsFunction: func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) >= len(names) {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return s.completeID(command, names[len(args)])
		},
	}
	f := &form{command: command, rpc: rpc, required: c.required}
	fields := rpc.Input().Fields()
	for _, name := range names {
		name = strings.ToLower(name)
		candidates := []protoreflect.Name{protoreflect.Name(name + "_id"), protoreflect.Name(name), "id"}
		found := slices.IndexFunc(candidates, func(name protoreflect.Name) bool { return fields.ByName(name) != nil })
		f.positional = append(f.positional, fields.ByName(candidates[found]))
	}
	f.addFlags()
	// Reading the comments takes a few milliseconds, which only help should pay.
	command.SetHelpFunc(func(*cobra.Command, []string) {
		command.Long = cmp.Or(c.long, apidoc.Comment(rpc))
		command.Example = strings.TrimRight("  "+command.CommandPath()+" "+c.example, " ")
		f.describeFlags()
		command.Root().HelpFunc()(command, nil)
	})
	return command, f
}
