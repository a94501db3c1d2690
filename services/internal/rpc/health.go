package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/wait"
)

const watchInterval = 2 * time.Second

// health asks whether the process is ready when someone wants to know, so that an idle one does no work.
type health struct {
	grpc_health_v1.UnimplementedHealthServer
	server *Server
}

func (h *health) Check(ctx context.Context, request *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	status := h.status(ctx, request.GetService())
	if status == grpc_health_v1.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, apierror.NotFound("service")
	}
	return &grpc_health_v1.HealthCheckResponse{Status: status}, nil
}

func (h *health) Watch(request *grpc_health_v1.HealthCheckRequest, stream grpc_health_v1.Health_WatchServer) error {
	for last := grpc_health_v1.HealthCheckResponse_UNKNOWN; ; {
		if status := h.status(stream.Context(), request.GetService()); status != last {
			if err := stream.Send(&grpc_health_v1.HealthCheckResponse{Status: status}); err != nil {
				return err
			}
			last = status
		}
		if !wait.Sleep(stream.Context(), watchInterval) {
			return nil
		}
	}
}

func (h *health) status(ctx context.Context, service string) grpc_health_v1.HealthCheckResponse_ServingStatus {
	if _, known := h.server.network.GetServiceInfo()[service]; !known && service != "" {
		return grpc_health_v1.HealthCheckResponse_SERVICE_UNKNOWN
	}
	if h.server.config.Ready(ctx) != nil {
		return grpc_health_v1.HealthCheckResponse_NOT_SERVING
	}
	return grpc_health_v1.HealthCheckResponse_SERVING
}
