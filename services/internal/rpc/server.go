// Package rpc is how the services talk: one gRPC server with one chain of interceptors, reached over the network or,
// when they share a process, directly.
package rpc

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	"github.com/hookwharf/hookwharf/services/internal/api"
	"github.com/hookwharf/hookwharf/services/internal/fair"
	"github.com/hookwharf/hookwharf/services/internal/workers"
)

const (
	// maxRequestBytes holds the largest batch of events or of results, with room to tell its sender what is wrong.
	maxRequestBytes  = 17 << 20
	maxResponseBytes = 64 << 20

	// Fixed windows spare the pings by which gRPC would size them, and let a whole batch travel at once.
	streamWindow     = 4 << 20
	connectionWindow = 8 << 20
	// A stream that waits for its turn buffers at most this. gRPC widens the window for a message that is being read.
	serverStreamWindow = 128 << 10

	socketBuffer   = 128 << 10
	maxStreams     = 2048
	maxHeaderBytes = 64 << 10

	// A peer that is frozen or cut off is dropped after the sum of these.
	pingInterval = 10 * time.Second
	pingTimeout  = 10 * time.Second

	// How long a stopping server lets its last answers reach the network.
	flushTimeout = time.Second
)

// Authenticator refuses calls without a credential.
type Authenticator interface {
	Unary() grpc.UnaryServerInterceptor
	Stream() grpc.StreamServerInterceptor
}

// ServerConfig is what a Server is made from.
type ServerConfig struct {
	Auth        Authenticator
	Credentials credentials.TransportCredentials
	// Timeout is the longest that a unary call may take.
	Timeout time.Duration
	// Ready decides the answer to health checks.
	Ready  func(context.Context) error
	Logger *slog.Logger
}

// Server serves the services that are registered with it. Register all of them before the first call.
type Server struct {
	config     ServerConfig
	auth       grpc.UnaryServerInterceptor
	authStream grpc.StreamServerInterceptor
	methods    map[string]*method
	streams    map[string]streamMethod
	meter      meter
	inFlight   atomic.Int64
	outageLog  rate.Sometimes
	locateTeam TeamLocator

	teamBudget, anonymousBudget *requestBudget
	responseBytes               *fair.Semaphore[any]

	network *grpc.Server
	workers *workers.Pool // runs bundled calls
	// life ends with Run, and with it the streams from this process.
	life context.Context
	end  context.CancelFunc
}

// NewServer makes a server that has health, reflection and bundles.
func NewServer(config ServerConfig) *Server {
	s := &Server{
		config: config, auth: config.Auth.Unary(), authStream: config.Auth.Stream(), meter: newMeter(),
		methods: map[string]*method{}, streams: map[string]streamMethod{}, outageLog: rate.Sometimes{Interval: time.Second},
	}
	s.teamBudget, s.anonymousBudget = newUntrustedBudget(1, s.getMaxWait()), newUntrustedBudget(4, s.getMaxWait())
	s.responseBytes = fair.NewSemaphore[any](fair.Limits{Capacity: 96 << 20, PerKey: 24 << 20, Reserved: 32 << 20})
	s.workers = workers.New(4 * bundleCalls)
	s.life, s.end = context.WithCancel(context.Background())
	s.network = grpc.NewServer(
		grpc.StreamInterceptor(s.interceptNetworkStream),
		grpc.InTapHandle(s.setUnaryDeadline),
		grpc.ForceServerCodecV2(serverCodec{protoCodec}),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(serverStreamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ReadBufferSize(socketBuffer),
		grpc.WriteBufferSize(socketBuffer),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.Creds(config.Credentials),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingTimeout}),
		// Workers keep their grown stacks. An emit holds one until its group commits, so there are many for each core.
		grpc.NumStreamWorkers(uint32(64*runtime.GOMAXPROCS(0))),
	)
	grpc_health_v1.RegisterHealthServer(s, &health{server: s})
	api.RegisterBundleServiceServer(s, unbundler{server: s})
	api.RegisterCallerServiceServer(s, identifier{})
	reflection.Register(s.network)
	return s
}

// getMaxWait returns how long a call waits for a budget. It leaves an admitted call time to finish.
func (s *Server) getMaxWait() time.Duration { return s.config.Timeout * 2 / 3 }

// setUnaryDeadline bounds the stream of a unary call, since only the stream's own context interrupts the wait for a
// request that never arrives. It is later than the call's deadline, so that the call can still send its error.
func (s *Server) setUnaryDeadline(ctx context.Context, info *tap.Info) (context.Context, error) {
	if s.methods[info.FullMethodName] == nil {
		return ctx, nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout+2*flushTimeout) //nolint:gosec // see the next line
	_ = cancel                                                               // gRPC cancels the parent when the stream ends
	return ctx, nil
}

// RegisterService implements grpc.ServiceRegistrar.
func (s *Server) RegisterService(service *grpc.ServiceDesc, implementation any) {
	served := *service
	served.Methods = nil
	for _, stream := range service.Streams {
		s.streams["/"+service.ServiceName+"/"+stream.StreamName] = streamMethod{implementation, stream}
	}
	for _, m := range service.Methods {
		name := "/" + service.ServiceName + "/" + m.MethodName
		s.methods[name] = &method{
			implementation: implementation, handler: m.Handler, succeeded: outcome(name, 0), roleBudget: newRoleBudget(name, s.getMaxWait()),
		}
		m.Handler = func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			return s.callFromNetwork(ctx, name, decode)
		}
		served.Methods = append(served.Methods, m)
	}
	s.network.RegisterService(&served, implementation)
}

// Serve takes connections until ctx ends. It then takes no new call, and returns when the unary calls under way have
// ended. Streams go on until Run ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- s.network.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	go s.network.GracefulStop() // Run ends it
	// The first pause lets in the calls that crossed the notice to go away.
	const pause = 50 * time.Millisecond
	for time.Sleep(pause); s.inFlight.Load() > 0; {
		time.Sleep(pause)
	}
	return nil
}

// Run waits until ctx ends, and then ends every stream and connection.
func (s *Server) Run(ctx context.Context) error {
	<-ctx.Done()
	s.end()
	cutOff := time.AfterFunc(flushTimeout, s.network.Stop)
	defer cutOff.Stop()
	s.network.GracefulStop() // also waits for the handlers
	s.workers.Stop()
	return nil
}
