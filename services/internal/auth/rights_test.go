package auth

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoregistry"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

func TestRights_CoverEveryRPC(t *testing.T) {
	t.Parallel()
	var methods []string
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			if !strings.HasPrefix(string(service.FullName()), "hookwharf.") && !strings.HasPrefix(string(service.FullName()), "grpc.") {
				continue
			}
			for j := range service.Methods().Len() {
				methods = append(methods, "/"+string(service.FullName())+"/"+string(service.Methods().Get(j).Name()))
			}
		}
	}
	assert.ElementsMatch(t, methods, slices.Collect(maps.Keys(rights)))
}

func TestInterceptors_DenyRPCWithoutEntry(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	for _, method := range []string{"/hookwharf.v1.AccountService/Unlisted", "/grpc.channelz.v1.Channelz/GetServers"} {
		_, err := r.Unary()(r.context(r.admin), nil, &grpc.UnaryServerInfo{FullMethod: method},
			func(context.Context, any) (any, error) { return "called", nil })
		require.ErrorIs(t, err, errNoRight)
		err = r.Stream()(nil, endless{ctx: r.context(r.admin)}, &grpc.StreamServerInfo{FullMethod: method},
			func(any, grpc.ServerStream) error { return nil })
		require.ErrorIs(t, err, errNoRight)
	}
}

func TestAuthorize_DecidesByCallerAndRight(t *testing.T) {
	t.Parallel()
	const (
		scopeMissing = ReasonScopeMissing
		invalid      = apierror.ReasonValidation
		notFound     = apierror.ReasonNotFound
	)
	var (
		adminKey         = &Caller{Role: Admin}
		hostKey          = &Caller{Role: Host}
		readKey          = &Caller{TeamID: 7, Team: "acme", Scopes: []string{Read}}
		memberSession    = &Caller{TeamID: 7, Team: "acme", SessionID: 1}
		adminSession     = &Caller{TeamID: 7, Team: "acme", SessionID: 1, TeamAdmin: true}
		confirmedSession = &Caller{TeamID: 7, Team: "acme", SessionID: 1, TeamAdmin: true, ConfirmedUntil: new(time.Now())}
		erase            = rights[hookwharfv1.ControlService_EraseEventPayload_FullMethodName]
		listPrincipals   = rights[hookwharfv1.SessionService_ListPrincipals_FullMethodName]
	)
	r := newRig(t, Config{})
	for name, test := range map[string]struct {
		required       *right
		caller         *Caller
		metadata       []string
		expectedReason string
	}{
		"zero right":               {&right{}, adminKey, nil, scopeMissing},
		"role matches":             {host, hostKey, nil, ""},
		"role differs":             {admin, hostKey, nil, scopeMissing},
		"team key has no role":     {emitter, readKey, nil, scopeMissing},
		"scope matches":            {readTeam, readKey, nil, ""},
		"scope differs":            {writeTeam, readKey, nil, scopeMissing},
		"key names another team":   {readTeam, readKey, []string{headers.Team, "other"}, notFound},
		"emitter names a team":     {readTeam, &Caller{Role: Emitter}, []string{headers.Team, "acme"}, scopeMissing},
		"host names no team":       {readTeam, hostKey, nil, invalid},
		"host spans teams":         {readTeamOrAll, hostKey, nil, ""},
		"empty team header":        {readTeamOrAll, hostKey, []string{headers.Team, ""}, invalid},
		"admin names operator":     {writeTeam, adminKey, []string{headers.Team, OperatorTeam}, ""},
		"host names operator":      {writeTeam, hostKey, []string{headers.Team, OperatorTeam}, notFound},
		"member reads":             {readTeam, memberSession, nil, ""},
		"member writes":            {writeTeam, memberSession, nil, ReasonNotTeamAdmin},
		"unconfirmed admin writes": {writeTeam, adminSession, nil, ReasonUnconfirmed},
		"confirmed admin writes":   {writeTeam, confirmedSession, nil, ""},
		"team admin erases":        {erase, confirmedSession, nil, scopeMissing},
		"key lists principals":     {listPrincipals, readKey, nil, ReasonNotTeamAdmin},
		"key needs a session":      {anySession, adminKey, nil, scopeMissing},
		"session issues a key":     {issueAsAdmin, &Caller{Role: Admin, SessionID: 1}, nil, scopeMissing},
		"idempotent issue":         {issueAsAdmin, adminKey, []string{headers.IdempotencyKey, "k"}, invalid},
	} {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(test.metadata...))
		_, err := r.authorize(ctx, test.required, test.caller)
		assert.Equal(t, test.expectedReason, reasonOf(err), name)
	}
}
