//go:build deploy

// Package deploy_test checks what is in deploy/. It needs more programs than the other tests: see `make test-deploy`.
package deploy_test

import (
	"errors"
	"io"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/hookwharf/hookwharf/test/harness"
)

const chart = "../../deploy/helm/hookwharf"

// builtIn turns on every part of the chart that needs no custom resource.
var builtIn = []string{
	"--set", "ingress.enabled=true,ingress.host=hooks.example.com,ingress.tlsSecret=hooks,ingress.className=nginx",
	"--set", "gateway.autoscaling.enabled=true,sender.autoscaling.enabled=true,egress.allow={10.1.0.0/16},env.HOOKWHARF_LOG_LEVEL=warn",
}

var custom = []string{"--set", "serviceMonitor.enabled=true,alerts.enabled=true,tls.issuerRef.name=hookwharf-ca"}

// helm prepares a run that knows no cluster but the one in kubeconfig, which may be "".
func helm(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	cmd := exec.Command(harness.Tool(t, "helm"), args...)
	cmd.Env = []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig}
	return cmd
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// manifest is the parts of the chart's objects that the tests read.
type manifest struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Selector map[string]any
		Ports    []struct {
			Port       int
			TargetPort string `yaml:"targetPort"`
		}
		Template podTemplate
		Egress   []struct {
			To []struct {
				IPBlock struct {
					CIDR   string
					Except []string
				} `yaml:"ipBlock"`
			}
			Ports []struct {
				Port    int
				EndPort int `yaml:"endPort"`
			}
		}
		Groups []any
	}
}

func render(t *testing.T, args ...string) []manifest {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader(output(t, helm(t, "", append([]string{"template", "hookwharf", chart}, args...)...))))
	var all []manifest
	for {
		var one manifest
		err := decoder.Decode(&one)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all = append(all, one)
	}
}

func find(t *testing.T, all []manifest, kind, name string) manifest {
	t.Helper()
	at := slices.IndexFunc(all, func(m manifest) bool { return m.Kind == kind && m.Metadata.Name == name })
	require.GreaterOrEqual(t, at, 0, "no %s %s", kind, name)
	return all[at]
}

func TestTheChartLintsAndRendersTheSameTwice(t *testing.T) {
	t.Parallel()
	for _, values := range [][]string{
		nil, slices.Concat(builtIn, custom), {"--values", "../../deploy/helm/examples/cloudnativepg-values.yaml"},
		{"--set", "tls.enabled=false,networkPolicy.enabled=false,migration.enabled=false,disruptionBudget.enabled=false"},
	} {
		output(t, helm(t, "", append([]string{"lint", "--strict", chart}, values...)...))
		template := append([]string{"template", chart}, values...)
		first := output(t, helm(t, "", template...))
		require.Equal(t, first, output(t, helm(t, "", template...)))
		require.NotContains(t, first, "kind: Secret")
	}
}

func TestTheSchemaRefusesMistakesByName(t *testing.T) {
	t.Parallel()
	for value, name := range map[string]string{
		"sendr.replicas=3": "sendr", "sender.replicas=many": "replicas", "egress.allow={10.0.0.1}": "allow", "ingress.enabled=true": "ingress.host",
	} {
		out, err := helm(t, "", "template", chart, "--set", value).CombinedOutput()
		require.Error(t, err, value)
		require.Contains(t, string(out), name)
	}
}

func TestSendersAndGatewaysHaveNoWayToTheDatabase(t *testing.T) {
	t.Parallel()
	all := render(t, "--set", "egress.allow={10.0.0.0/8},networkPolicy.database.ports={26257,5433,5432}")
	reaches := func(service string, port int) bool {
		for _, rule := range find(t, all, "NetworkPolicy", "hookwharf-"+service).Spec.Egress {
			require.NotEmpty(t, rule.Ports, "a rule without ports opens them all")
			for _, open := range rule.Ports {
				if open.Port <= port && port <= max(open.Port, open.EndPort) {
					return true
				}
			}
		}
		return false
	}
	for _, service := range []string{"sender", "gateway"} {
		for _, port := range []int{5432, 5433, 26257} {
			require.False(t, reaches(service, port), "%s on %d", service, port)
			require.True(t, reaches("materializer", port))
		}
		for _, variable := range find(t, all, "Deployment", "hookwharf-"+service).Spec.Template.Spec.Containers[0].Env {
			require.NotRegexp(t, "DATABASE|ENCRYPTION|ADMIN", variable.Name, service)
		}
	}
	for _, port := range []int{80, 443, 5431, 5434, 8443, 65535} {
		require.True(t, reaches("sender", port), port)
	}
}

func TestSenderNetworkPolicy_TreatsNAT64LikeIPv4(t *testing.T) {
	t.Parallel()
	rules := find(t, render(t), "NetworkPolicy", "hookwharf-sender").Spec.Egress
	isAllowed := func(address string) bool {
		contains := func(cidr string) bool {
			return cidr != "" && netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(address))
		}
		for _, rule := range rules {
			for _, peer := range rule.To {
				if contains(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, contains) {
					return true
				}
			}
		}
		return false
	}
	for address, expected := range map[string]bool{
		"93.184.216.34": true, "172.32.0.1": true, "100.128.0.1": true,
		"10.255.0.1": false, "100.127.0.1": false, "169.254.255.1": false, "172.31.0.1": false, "192.168.255.1": false,
	} {
		require.Equal(t, expected, isAllowed(address), address)
		require.Equal(t, expected, isAllowed("64:ff9b::"+address), address)
	}
}

func TestThePrometheusRuleHoldsTheAlerts(t *testing.T) {
	t.Parallel()
	var alerts struct{ Groups []any }
	require.NoError(t, yaml.Unmarshal([]byte(read(t, alertsFile)), &alerts))
	require.NotEmpty(t, alerts.Groups)
	require.Equal(t, alerts.Groups, find(t, render(t, custom...), "PrometheusRule", "hookwharf-alerts").Spec.Groups)
}

func TestChart_SetsMemoryLimitFromResources(t *testing.T) {
	t.Parallel()
	all := render(t, "--set", "sender.resources.limits.memory=2Gi,registration.resources.limits.memory=1G,materializer.env.GOMEMLIMIT=100MiB")
	limitByService := map[string]string{}
	for _, service := range []string{"gateway", "sender", "registration", "materializer"} {
		for _, variable := range find(t, all, "Deployment", "hookwharf-"+service).Spec.Template.Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				limitByService[service] = variable.Value
			}
		}
	}
	require.Equal(t, map[string]string{"gateway": "409MiB", "sender": "1638MiB", "materializer": "100MiB"}, limitByService)
}
