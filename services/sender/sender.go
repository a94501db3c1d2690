// Package sender is the service that talks to receivers. It pulls finished requests from every materializer, sends
// them, and reports what happened. It knows no profile, and holds no database password and no signing key.
package sender

import (
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/hookwharf/hookwharf/services/internal/egress"
	"github.com/hookwharf/hookwharf/services/internal/stage"
	"github.com/hookwharf/hookwharf/services/internal/workers"
	"github.com/hookwharf/hookwharf/services/sender/internal/transport"
)

// Config is a sender's settings. The limits, the guards, the logger, and Materializers or Conn are required.
type Config struct {
	// Materializers are host:port pairs. A name stands for all its addresses, and is looked up again every few seconds.
	Materializers []string
	// DialOptions are for those: rpc.DialOptions, and the service credential.
	DialOptions []grpc.DialOption
	// Resolver looks their names up; nil is the system's.
	Resolver egress.Resolver
	// Conn is a ready-made connection to one materializer.
	Conn grpc.ClientConnInterface

	// Slots and Bytes bound the requests in flight, and their bodies.
	Slots int
	Bytes int64
	// DrainTimeout is how long a shutdown waits for requests to end and their results to be recorded.
	DrainTimeout time.Duration

	TeamGuard, OperatorGuard *egress.Guard
	// Proxy, if set, is an http or https proxy that all requests go through.
	Proxy *url.URL
	// RootCAs are trusted for receivers' certificates; nil is the system's.
	RootCAs *x509.CertPool
	// ClientCertFile and ClientKeyFile, if set, hold the PEM certificate for receivers that request one. They are read
	// again every second.
	ClientCertFile, ClientKeyFile string
	// Transports adds to the built-in transports, by destination type.
	Transports map[string]TransportFactory

	Logger *slog.Logger
}

// Sender is the service.
type Sender struct {
	config           Config
	id               string
	epoch            time.Time // of the clock that is reported to materializers
	tls              *installationTLS
	transports       map[transportKey]Transport
	destinationTypes []string
	tracker          *leaseTracker
	workers          *workers.Pool
	failureLog       *failureLog
	localFaultCounts map[transport.LocalFault]*atomic.Int64
}

// New creates a sender. It connects in Run.
func New(config Config) *Sender {
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	hostname, _ := os.Hostname() // the id is informational
	installation := &installationTLS{roots: config.RootCAs, certFile: config.ClientCertFile, keyFile: config.ClientKeyFile}
	factories, dialers := collectFactories(config), newDialers(config, installation.current.Load)
	return &Sender{
		config:           config,
		id:               fmt.Sprintf("%s:%d", hostname, os.Getpid()),
		epoch:            time.Now(),
		tls:              installation,
		transports:       newTransports(factories, dialers),
		destinationTypes: slices.Sorted(maps.Keys(factories)),
		tracker:          newLeaseTracker(resources{slots: int64(config.Slots), bytes: config.Bytes}),
		workers:          workers.New(config.Slots),
		failureLog:       newFailureLog(config.Logger),
		localFaultCounts: map[transport.LocalFault]*atomic.Int64{
			transport.FaultFileDescriptors: {}, transport.FaultProxy: {}, transport.FaultResolver: {},
		},
	}
}

// Ready reports whether a materializer has accepted this sender, and it is not draining.
func (s *Sender) Ready() bool {
	snapshot := s.tracker.getSnapshot()
	return snapshot.streamCount > 0 && !snapshot.isDraining
}

// Run sends until ctx ends, and then drains: it takes no more leases, lets its requests finish, and waits until their
// results are recorded. So a materializer must outlive it.
func (s *Sender) Run(ctx context.Context) error {
	if err := s.tls.loadConfig(ctx); err != nil {
		return err
	}
	unregister, err := s.registerMetrics()
	if err != nil {
		return err
	}
	defer unregister()

	// Transports stop after the streams have ended, so that a request aborted by the shutdown is never reported.
	transportCtx, stopTransports := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTransports()
	var transports sync.WaitGroup
	for _, each := range s.transports {
		transports.Go(func() { each.Run(transportCtx) })
	}

	streamCtx, stopStreams := context.WithCancel(context.WithoutCancel(ctx))
	defer stopStreams()
	group, streamCtx := errgroup.WithContext(streamCtx)
	for _, address := range s.config.Materializers {
		group.Go(func() error { return s.discoverMaterializers(streamCtx, address) })
	}
	if s.config.Conn != nil {
		group.Go(func() error {
			s.maintainStream(streamCtx, s.config.Conn, s.config.Logger, func() bool { return true })
			return nil
		})
	}
	group.Go(func() error {
		stage.Run(streamCtx, s.config.Logger, "track_leases", nil, func(context.Context) (time.Duration, error) {
			s.tracker.resendUnconfirmed(time.Now())
			s.tracker.startDemandWindow()
			return demandWindow, nil
		})
		return nil
	})
	if s.config.ClientCertFile != "" {
		group.Go(func() error {
			stage.Run(streamCtx, s.config.Logger, "reload_certificate", nil, s.tls.reloadCertificate)
			return nil
		})
	}

	select {
	case <-streamCtx.Done():
	case <-ctx.Done():
		s.drain()
	}
	stopStreams()
	err = group.Wait()
	stopTransports()
	transports.Wait()
	s.workers.Stop()
	return err
}

func (s *Sender) drain() {
	select {
	case <-s.tracker.startDrain():
	case <-time.After(s.config.DrainTimeout):
		s.config.Logger.Warn("stopped before every result was recorded; those deliveries are sent again when their leases expire",
			"deliveries", s.tracker.getSnapshot().usage.slots)
	}
}
