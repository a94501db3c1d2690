package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
)

const resourceAttributesVariable = "OTEL_RESOURCE_ATTRIBUTES"

// splitList returns the items of a comma-separated list, trimmed, without the empty ones.
func splitList(list string) []string {
	items := strings.Split(list, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// detectResource describes this process. An item of OTEL_RESOURCE_ATTRIBUTES that is not key=value is skipped: silently
// if it is empty, as templates leave them, and otherwise with a warning.
func detectResource(ctx context.Context, service, version string, logger *slog.Logger) (*resource.Resource, error) {
	items := slices.DeleteFunc(splitList(os.Getenv(resourceAttributesVariable)), func(item string) bool {
		isMalformed := strings.Index(item, "=") < 1
		if isMalformed {
			logger.Warn("ignoring an item that is not key=value", "variable", resourceAttributesVariable, "item", item)
		}
		return isMalformed
	})
	// Each provider of the SDK reads the variable again.
	setErr := os.Setenv(resourceAttributesVariable, strings.Join(items, ","))
	host, _ := os.Hostname()
	detected, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", service), attribute.String("service.version", version),
		attribute.String("service.instance.id", fmt.Sprintf("%s-%d", host, os.Getpid())),
	), resource.WithFromEnv())
	return detected, errors.Join(setErr, err)
}

// isOTLPSelected reports whether OTEL_<signal>_EXPORTER, a list, is empty or includes otlp.
func isOTLPSelected(signal string, logger *slog.Logger) bool {
	variable := "OTEL_" + signal + "_EXPORTER"
	names := splitList(strings.ToLower(os.Getenv(variable)))
	for _, name := range names {
		if name != "otlp" && name != "none" && (name != "prometheus" || signal != "METRICS") {
			logger.Warn("ignoring an unsupported exporter", "variable", variable, "exporter", name)
		}
	}
	return len(names) == 0 || slices.Contains(names, "otlp")
}

// newExporter returns the signal's OTLP exporter for the selected protocol, or nil when the signal is not exported.
func newExporter[E any](signal string, logger *slog.Logger, overGRPC, overHTTP func() (E, error)) (none E, err error) {
	getSetting := func(name string) string {
		return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
	}
	if !isOTLPSelected(signal, logger) || getSetting("ENDPOINT") == "" {
		return none, nil
	}
	switch protocol := getSetting("PROTOCOL"); strings.ToLower(protocol) {
	case "grpc":
		return overGRPC()
	case "http/protobuf", "":
		return overHTTP()
	default:
		return none, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; it can be grpc or http/protobuf", protocol)
	}
}
