package main

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
	"github.com/hookwharf/hookwharf/test/load"
)

// newComparedTrials gives the same work to Hookwharf, the baseline and the limit.
func newComparedTrials(name string, endpointCount int, to target, t traffic) (own, baseline, limit *trial) {
	t.shape = fanOut(endpointCount)
	measureBaseline := func(r *run) sample {
		r.startBaseline(endpointCount, to)
		return r.drive(t)
	}
	own = newTrial(name, func(r *run) sample {
		client := r.startServices(allInOne)
		for range endpointCount {
			r.createEndpoint(client, to, nil)
		}
		return r.drive(t)
	})
	return own, &trial{name: name, measure: measureBaseline, side: baselineSide}, &trial{name: name, measure: measureBaseline, side: limitSide}
}

// newEndpointTrial sends the traffic to one endpoint that has the given fields.
func newEndpointTrial(name string, processes topology, t traffic, fields object) *trial {
	return newTrial(name, func(r *run) sample {
		r.createEndpoint(r.startServices(processes), target{}, fields)
		return r.drive(t)
	})
}

func measureOAuth2(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{transport: overTLS, requiresToken: true}, object{"auth": object{
		"type": "oauth2", "token_url": r.receiver.baseURLs[overTLS] + tokenPath, "client_id": "bench", "client_secret": "bench-secret",
	}})
	return r.drive(traffic{})
}

func measureClientCertificate(r *run) sample {
	r.createEndpoint(r.startServices(allInOne), target{transport: overMutualTLS}, object{"tls": object{
		"client_certificate": string(r.receiver.certificatePEM), "client_key": string(r.receiver.keyPEM),
	}})
	return r.drive(traffic{})
}

func setOrderingKey(number uint64, e *event) int {
	e.OrderingKey = "order-" + strconv.FormatUint(number%1000, 10)
	return 1
}

// setIdempotencyKey sets keys in no sort order, as an application's UUIDs would be.
func setIdempotencyKey(number uint64, e *event) int {
	e.IdempotencyKey = fmt.Sprintf("%016x-%016x", number*0x9e3779b97f4a7c15, number)
	return 1
}

// setTags sets one unique tag, and one that many events share.
func setTags(number uint64, e *event) int {
	e.Tags = []string{fmt.Sprintf("order:%x", number*0x9e3779b97f4a7c15), fmt.Sprint("customer:", number%1000)}
	return 1
}

// newChorusTrial has webhookCount active webhooks, of which one matches.
func newChorusTrial(name string, webhookCount int) *trial {
	return newTrial(name, func(r *run) sample {
		startOnFixture(r, name, allInOne, func(r *run, _ *harness.Client) struct{} {
			runInParallel(r.t, scale(webhookCount), func(i int) {
				ring, to := "ops", r.receiver.addTarget(target{profile: load.Chorus})
				if i > 0 {
					ring = fmt.Sprint("ring-", i)
				}
				to.secret = r.h.Admin.Post("/admin/webhooks", object{
					"url": to.url, "idempotency_key": fmt.Sprint("webhook-", i), "filters": object{"rings": []string{ring}},
				}).RequireStatus(http.StatusCreated).String("data.secret")
			})
			return struct{}{}
		})
		return r.drive(traffic{profile: load.Chorus})
	})
}

// measureChab has an endpoint that is bound to a key, whose authority is checked before each attempt.
func measureChab(r *run) sample {
	r.startServices(allInOne)
	r.h.Team(team, "chab-scale")
	key := r.h.Admin.Post("/admin/teams/"+team+"/keys", object{
		"scopes": []string{"api:webhooks:read", "api:webhooks:write", "api:operations:read"},
	}).OK()
	r.createEndpoint(r.h.As(key.String("data.token")), target{}, object{"event_types": []string{"operation.succeeded"}})
	ownerKeyID := key.String("data.id")
	return r.drive(traffic{profile: load.Chab, shape: func(_ uint64, e *event) int {
		e.OwnerKeyId = ownerKeyID
		return 1
	}})
}

// measureSkewedFanOut sends one event in 100 to 100 endpoints, and the others to one.
func measureSkewedFanOut(r *run) sample {
	const endpointCount = 100
	client := r.startServices(allInOne)
	r.createEndpoint(client, target{}, nil)
	runInParallel(r.t, endpointCount-1, func(int) { r.createEndpoint(client, target{}, object{"event_types": []string{"invoice.sent"}}) })
	return r.drive(traffic{shape: func(number uint64, e *event) int {
		if number%endpointCount > 0 {
			return 1
		}
		e.Type = "invoice.sent"
		return endpointCount
	}})
}

// distributeEvents assigns events round-robin to the endpoints of createTeams.
func distributeEvents(teamCount, typeCount int) func(int, *event) {
	return func(i int, e *event) {
		e.TeamId, e.Type = formatTeamID(i%teamCount), formatEventType(i/teamCount%typeCount)
	}
}

// driveTeams measures round-robin traffic to the endpoints of createTeams, after one delivery to each.
func (r *run) driveTeams(teamCount, endpointsPerTeam int) sample {
	configure, tally := distributeEvents(teamCount, endpointsPerTeam), r.expect(teamCount*endpointsPerTeam)
	r.emitBatches(teamCount*endpointsPerTeam, configure)
	require.NoError(r.t, tally.complete())
	return r.drive(traffic{shape: func(number uint64, e *event) int {
		configure(int(number), e)
		return 1
	}})
}

func measureManyTeams(r *run) sample {
	const endpointsPerTeam = 10
	_, teamCount := startOnFixture(r, "teams", allInOne, func(r *run, _ *harness.Client) int {
		r.createTeams(scale(1000), endpointsPerTeam, target{})
		return scale(1000)
	})
	return r.driveTeams(teamCount, endpointsPerTeam)
}

// measureDelayedResponses uses 16 endpoints, so that their default max_concurrency does not bound the rate.
func measureDelayedResponses(r *run) sample {
	const teamCount = 16
	r.startServices(allInOne)
	r.createTeams(teamCount, 1, target{respond: func(load.Mark) int {
		time.Sleep(50 * time.Millisecond)
		return http.StatusNoContent
	}})
	return r.driveTeams(teamCount, 1)
}

// measureTwoMaterializers uses as many teams as there are shards, so that both replicas have work.
func measureTwoMaterializers(r *run) sample {
	const teamCount = 64
	r.startServices(twoReplicas)
	r.createTeams(teamCount, 1, target{})
	return r.driveTeams(teamCount, 1)
}

// measureFailures fails the first attempt of every tenth event. The retry comes after a second.
func measureFailures(r *run) sample {
	var failedEvents sync.Map
	r.createEndpoint(r.startServices(allInOne), target{respond: func(mark load.Mark) int {
		if mark.Number%10 == 0 {
			if _, hasFailed := failedEvents.Swap(mark.Number, true); !hasFailed {
				return http.StatusInternalServerError
			}
		}
		return http.StatusNoContent
	}}, object{"retry_schedule": []int{1, 1}})
	return r.drive(traffic{})
}
