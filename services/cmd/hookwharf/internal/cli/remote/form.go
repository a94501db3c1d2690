package remote

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// form turns a command's arguments and flags into a request. It goes by way of JSON, so that the command line has
// REST's rules, update masks and messages.
type form struct {
	command    *cobra.Command
	rpc        apidoc.Call
	required   []string
	positional []protoreflect.FieldDescriptor
	flags      []*fieldFlag
	cleared    []string
	key        string // Idempotency-Key
}

func flagName(field protoreflect.FieldDescriptor) string {
	return strings.ReplaceAll(string(field.Name()), "_", "-")
}

// prefixedObjects are the objects whose fields have flags with the object's name in front, such as --tls-client-key.
var prefixedObjects = []protoreflect.Name{"auth", "tls", "custom_signature"}

func isFilter(field protoreflect.FieldDescriptor) bool {
	return strings.HasSuffix(string(field.Name()), "filters")
}

func (f *form) addFlags() {
	flags, fields := f.command.Flags(), f.rpc.Input().Fields()
	for _, field := range restjson.Fields(f.rpc.Input()) {
		// --team gives team_id.
		if slices.Contains(f.positional, field) || field.Name() == "team_id" {
			continue
		}
		f.addFlag(nil, field)
		if restjson.IsObject(field) && (isFilter(field) || slices.Contains(prefixedObjects, field.Name())) {
			for _, inner := range restjson.Fields(field.Message()) {
				f.addFlag(field, inner)
			}
		}
	}
	if fields.ByName("update_mask") != nil {
		flags.StringSliceVar(&f.cleared, "clear", nil, "The `flags` whose fields to set to null, which clears them.")
	}
	service, name := f.rpc.Parent().Name(), string(f.rpc.Name())
	if slices.Contains([]protoreflect.Name{"EndpointService", "ReplayService", "ControlService", "CallbackService"}, service) &&
		!strings.HasPrefix(name, "Get") && !strings.HasPrefix(name, "List") {
		flags.StringVar(&f.key, "idempotency-key", "", "Makes the command safe to run again for 24 hours: 8 to 255 characters.")
	}
}

func (f *form) addFlag(parent, field protoreflect.FieldDescriptor) {
	value := &fieldFlag{parent: parent, field: field}
	f.flags = append(f.flags, value)
	flag := f.command.Flags().VarPF(value, value.getName(), "", "")
	if field.Kind() == protoreflect.BoolKind {
		flag.NoOptDefVal = "true"
	}
	_ = f.command.RegisterFlagCompletionFunc(flag.Name, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return choices(field), cobra.ShellCompDirectiveNoFileComp
	})
}

var quotedWord = regexp.MustCompile("`([a-z0-9_:]+)`")

// choices returns the values of a field whose comment is a list of them.
func choices(field protoreflect.FieldDescriptor) []string {
	var words []string
	if comment := apidoc.Comment(field); strings.HasPrefix(strings.TrimPrefix(comment, "Any of "), "`") {
		list, _, _ := strings.Cut(comment, ". ")
		for _, match := range quotedWord.FindAllStringSubmatch(regexp.MustCompile(`\(.*?\)`).ReplaceAllString(list, ""), -1) {
			words = append(words, match[1])
		}
	}
	return words
}

func (f *form) describeFlags() {
	for _, value := range f.flags {
		usage := apidoc.Comment(value.field)
		if value.parent != nil {
			usage = "Part of --" + flagName(value.parent) + ". " + usage
		}
		if slices.Contains(f.required, string(value.field.Name())) {
			usage = "Required. " + strings.TrimSuffix(usage, "Required.")
		}
		// pflag would take a word in backquotes for the name of the value.
		f.command.Flag(value.getName()).Usage = strings.ReplaceAll(strings.TrimSpace(usage+" "+value.hint()), "`", "")
	}
}

func (f *form) context(ctx context.Context) context.Context {
	if f.key == "" {
		return ctx
	}
	return client.WithIdempotencyKey(ctx, f.key)
}

func (f *form) request(args []string, s *session) (proto.Message, error) {
	members, err := f.members(nil, s)
	if err != nil {
		return nil, err
	}
	for _, name := range f.cleared {
		members = append(members, member(strings.ReplaceAll(name, "-", "_"), "null"))
	}
	request := f.rpc.NewRequest()
	if err := restjson.Unmarshal([]byte(object(members)), request); err != nil {
		return nil, err
	}
	for i, field := range f.positional {
		if err := restjson.SetText(request, string(field.Name()), args[i]); err != nil {
			return nil, err
		}
	}
	if team := f.rpc.Input().Fields().ByName("team_id"); team != nil && !slices.Contains(f.positional, team) && s.team != "" {
		err = restjson.SetText(request, "team_id", s.team)
	}
	return request, err
}

// members returns the JSON members for the flags given, of the request or of one object in it.
func (f *form) members(parent protoreflect.FieldDescriptor, s *session) ([]string, error) {
	var members []string
	for _, flag := range f.flags {
		if flag.parent != parent {
			continue
		}
		name := string(flag.field.Name())
		parts, err := f.members(flag.field, s)
		switch {
		case err != nil:
			return nil, err
		case len(parts) > 0 && flag.given != nil:
			return nil, usagef("give --%s as JSON or by its parts, not both", flagName(flag.field))
		case len(parts) > 0:
			members = append(members, member(name, object(parts)))
		case flag.given != nil:
			value, err := flag.json(s.in)
			if err != nil {
				return nil, usagef("--%s: %v", flag.getName(), err)
			}
			members = append(members, member(name, value))
		case parent == nil && slices.Contains(f.required, name):
			return nil, usagef("--%s is required", flagName(flag.field))
		}
	}
	return members, nil
}
