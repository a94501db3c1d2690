//go:build deploy

package deploy_test

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/hookwharf/hookwharf/internal/testdb"
	"github.com/hookwharf/hookwharf/test/harness"
)

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type podTemplate struct {
	Metadata struct{ Labels map[string]any }
	Spec     struct {
		Containers []struct {
			Args []string
			Env  []struct {
				Name, Value string
				ValueFrom   struct {
					Ref struct{ Name, Key string } `yaml:"secretKeyRef"`
				} `yaml:"valueFrom"`
			}
			Ports []struct {
				Name   string
				Number int `yaml:"containerPort"`
			}
			Mounts []struct {
				Name string
				Path string `yaml:"mountPath"`
			} `yaml:"volumeMounts"`
			Startup   probe `yaml:"startupProbe"`
			Liveness  probe `yaml:"livenessProbe"`
			Readiness probe `yaml:"readinessProbe"`
		}
		Volumes []struct {
			Name   string
			Secret struct {
				Name string `yaml:"secretName"`
			}
		}
	}
}

// node does a kubelet's and a cluster DNS's job on loopback. It changes nothing in a manifest but ports, the names of
// Services, and the root of mounted paths.
type node struct {
	t       *testing.T
	root    string
	secrets map[string]secret
	// ports maps a pod's name and a port's name to an address; services maps a Service's host:port to one.
	ports    map[[2]string]string
	services map[string]string
}

func newNode(t *testing.T, all []manifest, secrets map[string]secret) *node {
	n := &node{t: t, root: t.TempDir(), secrets: secrets, ports: map[[2]string]string{}, services: map[string]string{}}
	for _, pod := range all {
		if pod.Kind != "Deployment" {
			continue
		}
		for _, port := range pod.Spec.Template.Spec.Containers[0].Ports {
			n.ports[[2]string{pod.Metadata.Name, port.Name}] = harness.FreeAddress(t)
		}
		for _, service := range all {
			if service.Kind == "Service" && maps.Equal(service.Spec.Selector, pod.Spec.Template.Metadata.Labels) {
				for _, port := range service.Spec.Ports {
					name := fmt.Sprintf("%s.%s.svc:%d", service.Metadata.Name, service.Metadata.Namespace, port.Port)
					n.services[name] = n.ports[[2]string{pod.Metadata.Name, port.TargetPort}]
				}
			}
		}
	}
	return n
}

func (n *node) command(pod manifest) *exec.Cmd {
	spec := pod.Spec.Template.Spec
	container := spec.Containers[0]
	local := maps.Clone(n.services)
	for _, port := range container.Ports {
		local[fmt.Sprintf(":%d", port.Number)] = n.ports[[2]string{pod.Metadata.Name, port.Name}]
	}
	for _, mount := range container.Mounts {
		for _, volume := range spec.Volumes {
			if dir := filepath.Join(n.root, volume.Secret.Name); volume.Name == mount.Name {
				n.secrets[volume.Secret.Name].write(n.t, dir)
				for file := range n.secrets[volume.Secret.Name] {
					local[mount.Path+"/"+file] = filepath.Join(dir, file)
				}
			}
		}
	}
	var env []string
	for _, variable := range container.Env {
		value := cmp.Or(local[variable.Value], variable.Value)
		if ref := variable.ValueFrom.Ref; ref.Name != "" {
			require.Contains(n.t, n.secrets[ref.Name], ref.Key)
			value = n.secrets[ref.Name][ref.Key]
		}
		require.NotContains(n.t, value, ".svc", "no Service has this name and port")
		env = append(env, variable.Name+"="+value)
	}
	return harness.Command(n.t, env, container.Args...)
}

func (n *node) start(pod manifest) *harness.Child {
	child := harness.Background(n.t, n.command(pod))
	container := pod.Spec.Template.Spec.Containers[0]
	for _, check := range []probe{container.Startup, container.Liveness, container.Readiness} {
		child.Await(func() bool {
			status, _ := harness.Probe("http://" + n.ports[[2]string{pod.Metadata.Name, check.HTTPGet.Port}] + check.HTTPGet.Path)
			return status == http.StatusOK
		}, "%s passes %s", pod.Metadata.Name, check.HTTPGet.Path)
	}
	return child
}

func freshCredentials(t *testing.T) secret {
	made := secret{}
	for line := range strings.FieldsSeq(output(t, harness.Command(t, nil, "credentials"))) {
		name, value, _ := strings.Cut(line, "=")
		made[name] = value
	}
	return made
}

func TestTheRenderedPodsDeliverOverMutualTLS(t *testing.T) {
	t.Parallel()
	all, ca := render(t, "--namespace", "hooks", "--set", "egress.teamAllow={127.0.0.0/8}"), newAuthority(t)
	secrets := map[string]secret{
		"hookwharf-database":    {"url": testdb.Empty(t).URL},
		"hookwharf-credentials": freshCredentials(t),
		"hookwharf-server-tls":  ca.issue(x509.ExtKeyUsageServerAuth, "hookwharf"),
		"hookwharf-client-tls":  ca.issue(x509.ExtKeyUsageClientAuth),
	}
	node := newNode(t, all, secrets)
	output(t, node.command(find(t, all, "Job", "hookwharf-migration")))
	for _, service := range []string{"registration", "materializer", "sender", "gateway"} {
		node.start(find(t, all, "Deployment", "hookwharf-"+service))
		_, page := harness.Probe("http://" + node.services["hookwharf-"+service+".hooks.svc:9464"] + "/metrics")
		require.Contains(t, page, `service_name="hookwharf-`+service+`"`)
	}

	admin := harness.NewClient(t, "http://"+node.services["hookwharf.hooks.svc:80"], secrets["hookwharf-credentials"]["HOOKWHARF_ADMIN_KEY"])
	admin.Put("/admin/teams/acme", `{}`).OK()
	receiver := harness.NewReceiver(t)
	_, signingSecret := admin.With("Hookwharf-Team", "acme").Subscribe(receiver.URL)
	got := receiver.Event(admin.Emit("acme", "invoice.paid", `{"total":42}`))
	verifier, err := standardwebhooks.NewWebhook(signingSecret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify(got.Body, got.Header))

	call := func(service string, security credentials.TransportCredentials) error {
		conn, err := grpc.NewClient(node.services["hookwharf-"+service+".hooks.svc:9090"], grpc.WithTransportCredentials(security))
		require.NoError(t, err)
		defer conn.Close()
		_, err = healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		return err
	}
	showing := func(trusted *authority, shown secret) credentials.TransportCredentials {
		return credentials.NewTLS(trusted.client("hookwharf", shown))
	}
	other := newAuthority(t)
	for _, service := range []string{"registration", "materializer"} {
		require.NoError(t, call(service, showing(ca, secrets["hookwharf-client-tls"])))
		require.Error(t, call(service, insecure.NewCredentials()))
		require.Error(t, call(service, showing(ca, nil)))
		require.Error(t, call(service, showing(ca, other.issue(x509.ExtKeyUsageClientAuth))))
	}

	// A renewed Secret takes effect without a restart.
	other.issue(x509.ExtKeyUsageServerAuth, "hookwharf").write(t, filepath.Join(node.root, "hookwharf-server-tls"))
	require.NoError(t, call("materializer", showing(other, other.issue(x509.ExtKeyUsageClientAuth))))

	// And a client refuses a server from another authority, even one that would accept it.
	secrets["hookwharf-client-tls"] = other.issue(x509.ExtKeyUsageClientAuth)
	secrets["hookwharf-client-tls"]["ca.crt"] = secrets["hookwharf-server-tls"]["ca.crt"]
	wary := node.command(find(t, all, "Deployment", "hookwharf-sender"))
	wary.Env = append(wary.Env, "HOOKWHARF_HTTP=127.0.0.1:0", "HOOKWHARF_METRICS=")
	sender := harness.Background(t, wary)
	sender.Await(func() bool { return strings.Contains(sender.Logs(), "certificate signed by unknown authority") })
}
