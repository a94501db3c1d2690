package main

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"strings"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

const team = "acme"

type object = map[string]any

// run is one series in one round. Its processes end with its scope.
type run struct {
	*bench
	t *harness.Scope
	// ctx ends at -timeout.
	ctx      context.Context
	series   series
	length   time.Duration
	fixtures *fixtureCache
	// sample is the result. A trial may set it early, to keep a part of its measurements after a failure.
	sample sample

	url, databaseURL string
	pids             []int

	// These are unset on the baseline's side.
	h                        *harness.Harness
	key                      string // an emitter's
	pprofAddress, metricsURL string
	launchedAt               time.Time
	memoryMonitor            *memoryMonitor
}

// topology is the processes of an installation. The zero value is `serve all`.
type topology struct {
	// If these are not 0, there is also one registration and one gateway.
	materializerCount, senderCount int
	env                            []string
	// memoryLimits has container limits in MiB by role. As in the Helm chart, GOMEMLIMIT is four fifths of each.
	memoryLimits map[string]float64
}

var (
	allInOne      = topology{}
	fourProcesses = topology{materializerCount: 1, senderCount: 1}
	twoReplicas   = topology{materializerCount: 2, senderCount: 2}
)

// startServices runs Hookwharf on a new database, and returns a client for the default team.
func (r *run) startServices(processes topology) *harness.Client {
	return r.startServicesOn(r.createDatabase(r.t), processes)
}

// createDatabase copies a template that the side's binary migrated. The copy is dropped at the end of scope.
func (r *run) createDatabase(scope *harness.Scope) string {
	templateKey := fstest.MapFS{"side.sql": {Data: []byte(r.series.side)}}
	// harness.Prepare applies the migrations, in a scope that closes its connections before the template is renamed.
	return testdb.Migrated(scope, templateKey, func(url string) error {
		if !scope.Run(func(t *harness.Scope) {
			harness.Prepare(t, harness.Database(url), harness.Executable(r.executables[r.series.side]))
		}) {
			return fmt.Errorf("migrate the template of side %s", r.series.side)
		}
		return nil
	}).URL
}

func (r *run) startServicesOn(databaseURL string, processes topology) *harness.Client {
	r.h = harness.Prepare(r.t, harness.Database(databaseURL), harness.Executable(r.executables[r.series.side]),
		harness.Replicas(min(processes.materializerCount, 1)), harness.Env("HOOKWHARF_EGRESS_CA_FILE="+r.receiver.caFile), harness.Env(processes.env...))
	r.h.AdminKey, r.h.EncryptionKey, r.h.Admin = r.adminKey, r.encryptionKey, r.h.As(r.adminKey)
	for range processes.materializerCount - 1 {
		r.h.Plan(harness.Materializer)
	}
	for range processes.senderCount - 1 {
		r.h.Plan(harness.Sender)
	}
	for role, limit := range processes.memoryLimits {
		for _, p := range r.h.Processes(role) {
			p.Env = append(p.Env, fmt.Sprintf("GOMEMLIMIT=%dMiB", int(limit)*4/5))
		}
	}
	metricsAddress, gateway, materializer := harness.FreeAddress(r.t), r.h.Process(harness.Gateway), r.h.Process(harness.Materializer)
	gateway.Env = append(gateway.Env, "HOOKWHARF_METRICS="+metricsAddress)
	if r.profileDirectory != "" {
		r.pprofAddress = harness.FreeAddress(r.t)
		materializer.Env = append(materializer.Env, "HOOKWHARF_PPROF="+r.pprofAddress)
	}
	r.url, r.databaseURL, r.metricsURL = r.h.URL, databaseURL, "http://"+metricsAddress
	r.launchProcesses()
	if processes.materializerCount > 1 {
		harness.WaitUntil(r.t, func() bool {
			return int(r.queryNumber(readSQL("count_balanced_replicas"), processes.materializerCount)) == processes.materializerCount
		}, "each of %d materializers has its share of the shards", processes.materializerCount)
	}
	r.key = r.h.Admin.Post("/admin/keys", object{"role": "emitter", "name": "bench"}).OK().String("data.token")
	return r.h.Team(team, "open")
}

// launchProcesses starts the processes that are not running, and waits until all are ready.
func (r *run) launchProcesses() {
	r.launchedAt = time.Now()
	r.h.Launch()
	r.pids = nil
	for _, p := range r.h.Processes("") {
		r.pids = append(r.pids, p.PID())
		r.killAtTimeout(p.Child)
	}
	r.memoryMonitor = startMemoryMonitor(r.t, r.pids)
}

// killAtTimeout makes every call that is blocked on the process return when the run's context ends.
func (r *run) killAtTimeout(child *harness.Child) {
	stop := context.AfterFunc(r.ctx, child.Kill)
	r.t.Cleanup(func() { stop() })
}

// stopProcesses shuts down gracefully, so that the next start on this database waits for no heartbeat to expire.
func (r *run) stopProcesses() {
	for _, p := range r.h.Processes("") {
		if p.Running() {
			p.Stop()
		}
	}
}

// startBaseline runs the baseline or the limit, according to the run's side.
func (r *run) startBaseline(endpointCount int, to target) {
	to.profile, to.secret = load.Standard, "whsec_YmVuY2htYXJrLXNlY3JldC1vZi0zMi1ieXRlcy0tLS0="
	urls := make([]string, endpointCount)
	for i := range urls {
		urls[i] = r.receiver.addTarget(to).url
	}
	if r.series.side == baselineSide {
		r.databaseURL = testdb.Empty(r.t).URL
	}
	address := harness.FreeAddress(r.t)
	cmd := exec.Command(r.executables[r.series.side],
		"-http", address, "-database-url", r.databaseURL, "-endpoints", strings.Join(urls, ","), "-secret", to.secret)
	cmd.Env = append(cmd.Environ(), "SSL_CERT_FILE="+r.receiver.caFile)
	child := harness.Background(r.t, cmd)
	r.killAtTimeout(child)
	child.Await(func() bool { return harness.Listening(address) })
	r.url, r.pids = "http://"+address, []int{child.PID()}
}

// createEndpoint registers a team endpoint that delivers to a copy of the target, and returns the copy.
func (r *run) createEndpoint(client *harness.Client, to target, fields object) *target {
	added := r.receiver.addTarget(to)
	body := object{"url": added.url}
	maps.Copy(body, fields)
	response := client.Post("/v1/webhooks/endpoints", body).RequireStatus(http.StatusCreated)
	added.id, added.secret, added.profile = response.String("data.endpoint.id"), response.String("data.secret"), response.String("data.endpoint.profile")
	return added
}

// createTeams creates teams named by formatTeamID. Endpoint i of each subscribes to the type formatEventType(i).
func (r *run) createTeams(teamCount, endpointsPerTeam int, to target) {
	runInParallel(r.t, teamCount, func(teamIndex int) {
		client := r.h.Team(formatTeamID(teamIndex), "open")
		for i := range endpointsPerTeam {
			r.createEndpoint(client, to, object{"event_types": []string{formatEventType(i)}})
		}
	})
}

func formatTeamID(index int) string    { return fmt.Sprint("team-", index) }
func formatEventType(index int) string { return fmt.Sprint("order.step", index) }

func (r *run) execSQL(sql string, args ...any) {
	_, err := r.h.DB.Exec(r.ctx, sql, args...)
	require.NoError(r.t, err)
}

func (r *run) queryNumber(sql string, args ...any) (value float64) {
	require.NoError(r.t, r.h.DB.QueryRow(r.ctx, sql, args...).Scan(&value))
	return value
}
