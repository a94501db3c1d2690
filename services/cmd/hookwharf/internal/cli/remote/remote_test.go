package remote

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/event"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
	"github.com/hookwharf/hookwharf/services/internal/apidoc"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// dev stands in for a running `hookwharf dev`: it takes any call, records it and lets answer, if set, fill the response.
type dev struct {
	dir      string
	answer   func(request, response proto.Message) error
	stdin    string
	requests []proto.Message
	headers  metadata.MD
}

// newDev clears the environment, which rules t.Parallel out.
func newDev(t *testing.T) *dev {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HOOKWHARF_") {
			t.Setenv(name, "")
		}
	}
	d := &dev{dir: t.TempDir()}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		request, response := apidoc.Lookup(method).NewRequest(), apidoc.Lookup(method).NewResponse()
		err := stream.RecvMsg(request)
		d.requests = append(d.requests, request)
		d.headers, _ = metadata.FromIncomingContext(stream.Context())
		if err == nil && d.answer != nil {
			err = d.answer(request, response)
		}
		if err != nil {
			return err
		}
		return stream.SendMsg(response)
	}))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	below := filepath.Join(d.dir, devenv.DefaultDir, "below")
	require.NoError(t, os.MkdirAll(below, 0o700))
	require.NoError(t, devenv.Write(devenv.Path(filepath.Dir(below)), map[string]string{
		devenv.GRPCTarget: listener.Addr().String(), devenv.AdminKey: "hwk_dev",
	}))
	t.Chdir(below)
	return d
}

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "hookwharf", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands("")...)
	return root
}

// run takes the words of line, and then more as they are.
func (d *dev) run(line string, more ...string) (string, error) {
	var out strings.Builder
	root := newRoot()
	root.SetArgs(append(strings.Fields(line), more...))
	root.SetIn(strings.NewReader(d.stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.ExecuteContext(context.Background())
	return out.String(), err
}

func (d *dev) mustRun(t *testing.T, line string, more ...string) string {
	t.Helper()
	out, err := d.run(line, more...)
	require.NoError(t, err, line)
	return out
}

func (d *dev) last() proto.Message { return d.requests[len(d.requests)-1] }

func TestFlagsBecomeTheRequestThatRESTWouldSend(t *testing.T) {
	d := newDev(t)
	require.NoError(t, os.WriteFile("secret", []byte("\uFEFFwhsec_a \r\n \r\n"), 0o600))
	d.mustRun(t, `endpoints update e --event-types a,b --event-types c --enabled=false --metadata {"a":1.10} --headers A=b=c
		--retry-schedule [] --secret @secret --projects 1,2 --description 17 --clear rate-limit --idempotency-key change-1`)
	var want hookwharfv1.UpdateEndpointRequest
	require.NoError(t, restjson.Unmarshal([]byte(`{"event_types":["a","b","c"],"filters":{"projects":[1,2]},"enabled":false,"description":"17",
		"metadata":{"a":1.10},"headers":{"A":"b=c"},"retry_schedule":[],"secret":"whsec_a","rate_limit":null}`), &want))
	want.Id = "e"
	require.True(t, proto.Equal(&want, d.last()), d.last())
	require.Equal(t, []string{"change-1"}, d.headers.Get("idempotency-key"))
}

func TestAPasswordKeepsItsSpaces(t *testing.T) {
	d := newDev(t)
	d.stdin = " pass word \r\n"
	d.mustRun(t, "teams users put acme u1 --password @-")
	require.Equal(t, " pass word ", d.last().(*hookwharfv1.PutUserRequest).GetPassword())
}

func TestAFileOfBrokenJSONIsNamedWithItsLine(t *testing.T) {
	d := newDev(t)
	for content, line := range map[string]int{"": 1, "{\n\"a\": 1,\n\"b\": NaN\n}": 3, "{\r\n\"a\": \"Zo\xeb\"\r\n}": 2, "{}\n{}": 2, "[\n1": 2} {
		require.NoError(t, os.WriteFile("data.json", []byte(content), 0o600))
		_, err := d.run("emit a.b @data.json")
		require.EqualError(t, err, fmt.Sprintf("--data: data.json is not one JSON value in UTF-8: it breaks at line %d", line), content)
	}
}

func TestAnEmitSentToRegistrationNamesTheEmitTarget(t *testing.T) {
	d := newDev(t)
	d.answer = func(_, _ proto.Message) error { return status.Error(codes.Unimplemented, "unknown service") }
	_, err := d.run("emit a.b {}")
	require.ErrorContains(t, err, "--emit-target")
	require.Equal(t, exitInvalid, ExitCode(err))
}

func TestASpanIsInThePastExceptForAnExpiry(t *testing.T) {
	d := newDev(t)
	d.mustRun(t, "events list --created-after 2d")
	require.WithinDuration(t, time.Now().Add(-48*time.Hour), d.last().(*hookwharfv1.ListEventsRequest).GetCreatedAfter().AsTime(), time.Hour)
	d.mustRun(t, "keys create --role host --expires-at 10h")
	require.WithinDuration(t, time.Now().Add(10*time.Hour), d.last().(*hookwharfv1.CreateKeyRequest).GetExpiresAt().AsTime(), time.Hour)
}

func TestDevIsFoundAndItsKeyGoesNowhereElse(t *testing.T) {
	d := newDev(t)
	d.mustRun(t, "endpoints list")
	require.Equal(t, []string{"Bearer hwk_dev"}, d.headers.Get("authorization"))
	require.Equal(t, []string{"demo"}, d.headers.Get("hookwharf-team"))
	d.mustRun(t, "events list")
	require.Empty(t, d.headers.Get("hookwharf-team"))

	_, err := d.run("teams list --grpc-target 127.0.0.1:1")
	require.EqualError(t, err, "no API key for 127.0.0.1:1: set HOOKWHARF_KEY")

	t.Setenv("HOOKWHARF_KEY", "hwk_team")
	d.mustRun(t, "endpoints list")
	require.Equal(t, []string{"Bearer hwk_team"}, d.headers.Get("authorization"))
	require.Empty(t, d.headers.Get("hookwharf-team"))
}

func TestDevsKeyDoesNotGoToAnotherEmitTarget(t *testing.T) {
	other := newDev(t)
	target := devenv.Find()[devenv.GRPCTarget]
	_, err := newDev(t).run("emit a.b {} --emit-target " + target)
	require.Empty(t, other.requests)
	require.ErrorContains(t, err, "found no service")
}

func TestAnExportedDevIsUsedFromAnyDirectory(t *testing.T) {
	d := newDev(t)
	for name, value := range devenv.Find() {
		t.Setenv(name, value)
	}
	t.Chdir(t.TempDir())
	d.answer = func(_, _ proto.Message) error { return apierror.Invalid("Hookwharf-Team", "is missing") }
	_, err := d.run("endpoints list")
	require.EqualError(t, err, "name the team to act for with --team, or in HOOKWHARF_TEAM", "without its URL it is any service")

	d.answer = nil
	t.Setenv(devenv.URL, "http://127.0.0.1:8080")
	d.mustRun(t, "endpoints list")
	require.Equal(t, []string{"demo"}, d.headers.Get("hookwharf-team"))
}

func TestExitCodes(t *testing.T) {
	d := newDev(t)
	for _, line := range []string{
		"endpoints creat", "endpoints get", "endpoints create", "endpoints list --nope", "endpoints list --limit many",
		"endpoints create --url a --url b", "endpoints create --url a --filters {} --projects 1", "endpoints update e --clear nope",
		"emit", "emit a.b", "emit a.b {", "emit a.b {} --file x", "emit --file missing", "import chorus missing", "pause all --team acme",
	} {
		_, err := d.run(line)
		require.Equal(t, exitInvalid, ExitCode(err), "%s: %v", line, err)
	}
	require.Empty(t, d.requests)
	for want, code := range map[int]codes.Code{
		exitFailure: codes.Internal, exitInvalid: codes.InvalidArgument, exitDenied: codes.Unauthenticated,
		exitNotFound: codes.NotFound, exitConflict: codes.FailedPrecondition, exitUnavailable: codes.Unavailable,
	} {
		d.answer = func(_, _ proto.Message) error { return apierror.New(code, "why", "\x1b[2J") }
		_, err := d.run("teams get acme --tries 1")
		require.EqualError(t, err, `\x1b[2J (why)`)
		require.Equal(t, want, ExitCode(err))
	}
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	d := newDev(t)
	team := &hookwharfv1.Team{Id: "a", Name: "\x1b]0;x\a\r\nforged\t\u009b\u202eé"}
	d.answer = func(_, response proto.Message) error {
		if list, ok := response.(*hookwharfv1.ListTeamsResponse); ok {
			list.Teams = []*hookwharfv1.Team{team}
		} else {
			proto.Merge(response, team)
		}
		return nil
	}
	for _, line := range []string{"teams list", "teams get a"} {
		require.Contains(t, d.mustRun(t, line), `\x1b]0;x\a\r\nforged\t\u009b\u202eé`)
	}
}

func TestCursorsAreFollowed(t *testing.T) {
	d := newDev(t)
	d.answer = func(request, response proto.Message) error {
		var next *string
		if request.(interface{ GetCursor() string }).GetCursor() == "" {
			next = new("c1")
		}
		switch response := response.(type) {
		case *hookwharfv1.ListUsersResponse:
			response.Users, response.Page = []*hookwharfv1.User{{Id: "u", Role: "admin"}}, &hookwharfv1.Page{NextCursor: next}
		case *hookwharfv1.ReplayWindowResponse:
			response.Count, response.NextCursor = 5000, next
		}
		return nil
	}
	require.Equal(t, "ID  EMAIL  ROLE   HAS_PASSWORD\nu   -      admin  false\nThere is more: add --all, or --cursor c1\n", d.mustRun(t, "teams users list a"))
	require.Equal(t, 2, strings.Count(d.mustRun(t, "teams users list a --all --json"), `{"data":[{"id":"u"`))
	require.Equal(t, "Replaying 10000 events.\n", d.mustRun(t, "replay e"))
}

func (d *dev) emitted() (data []string) {
	for _, request := range d.requests {
		for _, e := range request.(*hookwharfv1.EmitBatchRequest).GetEvents() {
			data = append(data, e.GetTeamId()+" "+string(e.GetData())+string(e.GetSignal()))
		}
	}
	d.requests = nil
	return data
}

func TestAFileFromWindowsIsEmittedLikeACleanOne(t *testing.T) {
	d := newDev(t)
	d.stdin = "\uFEFF" + `{"type":"a","data":{"x" : 1.10}}` + "\r\n\r\n \t\n" + `{"team_id":"b","type":"a","data":null}`
	require.NoError(t, os.WriteFile("events", []byte(d.stdin), 0o600))
	for _, path := range []string{"events", "-"} {
		require.Contains(t, d.mustRun(t, "emit --file", path), "Emitted 2 events")
		require.Equal(t, []string{`demo {"x" : 1.10}`, "b null"}, d.emitted())
	}
}

func TestALargeFileKeepsItsOrderInBatchesThatFit(t *testing.T) {
	d := newDev(t)
	var text strings.Builder
	var want []string
	for i := range 2500 {
		data := fmt.Sprint(i)
		if i < 6 {
			data = `"` + strings.Repeat("x", event.MaxData-2) + `"`
		}
		fmt.Fprintf(&text, `{"type":"a","data":%s}`+"\n", data)
		want = append(want, "demo "+data)
	}
	d.stdin = text.String()
	d.mustRun(t, "emit --file -")
	for _, request := range d.requests {
		require.LessOrEqual(t, len(request.(*hookwharfv1.EmitBatchRequest).GetEvents()), event.MaxBatchEvents)
		require.LessOrEqual(t, proto.Size(request), event.MaxBatchBytes)
	}
	require.Equal(t, want, d.emitted())
}

func TestABadLineIsNamed(t *testing.T) {
	d := newDev(t)
	d.stdin = `{"type":"a","data":1}` + "\n\n" + `{"type":"a","dta":2}` + "\n" + `{"type":"a","data":3}`
	require.NoError(t, os.WriteFile("events", []byte(d.stdin), 0o600))
	_, err := d.run("emit --file events")
	require.EqualError(t, err, "line 3: dta is not a known field; nothing was sent")
	require.Equal(t, exitInvalid, ExitCode(err))
	require.Empty(t, d.emitted())

	_, err = d.run("emit --file -")
	require.EqualError(t, err, "line 3: dta is not a known field; 1 event committed: go on with --from-line 2")
	require.Equal(t, []string{"demo 1"}, d.emitted())

	d.answer = func(_, _ proto.Message) error { return apierror.Invalid("events[0].team_id", "is unknown") }
	_, err = d.run("emit --file events --from-line 4")
	require.ErrorContains(t, err, "line 4: team_id is unknown")
}

func TestEveryCommandHasHelpAndItsExampleRuns(t *testing.T) {
	d := newDev(t)
	for _, name := range []string{"password.txt", "invoice.json", "chorus.jsonl"} {
		require.NoError(t, os.WriteFile(name, []byte("{}"), 0o600))
	}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		for _, child := range command.Commands() {
			visit(child)
		}
		if command.HasSubCommands() || command.Name() == "mcp" {
			return
		}
		help := d.mustRun(t, strings.TrimPrefix(command.CommandPath(), "hookwharf")+" --help")
		_, example, found := strings.Cut(help, "Examples:\n  hookwharf ")
		require.True(t, found, help)
		example, _, _ = strings.Cut(example, "\n")
		var words []string
		for i, part := range strings.Split(example, "'") {
			if i%2 == 1 {
				words = append(words, part)
			} else {
				words = append(words, strings.Fields(part)...)
			}
		}
		before := len(d.requests)
		d.mustRun(t, "", words...)
		require.Len(t, d.requests, before+1, example)
	}
	visit(newRoot())
}

func TestCompletionOffersValuesAndIDs(t *testing.T) {
	d := newDev(t)
	d.answer = func(_, response proto.Message) error {
		response.(*hookwharfv1.ListEndpointsResponse).Endpoints = []*hookwharfv1.Endpoint{{Id: "whe_1"}}
		return nil
	}
	require.Contains(t, d.mustRun(t, "__complete endpoints get", ""), "whe_1\n")
	require.Contains(t, d.mustRun(t, "__complete keys create --role", ""), "admin\nhost\nemitter\nmember\n")
}

func TestEveryColumnIsAField(t *testing.T) {
	t.Parallel()
	for name, fields := range columns {
		message, err := protoregistry.GlobalTypes.FindMessageByName("hookwharf.v1." + protoreflect.FullName(name))
		require.NoError(t, err)
		for field := range strings.FieldsSeq(fields) {
			require.NotNil(t, message.Descriptor().Fields().ByName(protoreflect.Name(field)), "%s.%s", name, field)
		}
	}
}
