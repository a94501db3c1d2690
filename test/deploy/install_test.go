//go:build deploy

package deploy_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/test/harness"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: hooks}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: ca.crt, tls-server-name: kubernetes}}]
users: [{name: test, user: {token: %q}}]
`

// cluster is a real kube-apiserver and etcd on loopback. It has no controller and no node.
type cluster struct {
	t                      *testing.T
	url, token, kubeconfig string
	client                 *http.Client
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	dir, ca := t.TempDir(), newAuthority(t)
	store, peer, api := "http://"+harness.FreeAddress(t), "http://"+harness.FreeAddress(t), harness.FreeAddress(t)
	c := &cluster{
		t: t, url: "https://" + api, token: rand.Text(), kubeconfig: filepath.Join(dir, "kubeconfig"),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: ca.client("kubernetes", nil)}},
	}
	files := ca.issue(x509.ExtKeyUsageServerAuth, "kubernetes")
	files["tokens.csv"], files["kubeconfig"] = c.token+",test,test,system:masters\n", fmt.Sprintf(kubeconfig, c.url, c.token)
	files.write(t, dir)

	harness.Background(t, exec.Command(harness.Tool(t, "etcd"), "--data-dir="+filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	_, port, _ := net.SplitHostPort(api)
	server := exec.Command(harness.Tool(t, "kube-apiserver"), "--etcd-servers="+store,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file=tls.crt", "--service-account-signing-key-file=tls.key")
	server.Dir = dir
	harness.Background(t, server).Await(func() bool {
		status, _ := c.call(http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	}, "the API server is ready")
	return c
}

func (c *cluster) call(method, path, body string) (status int, answer string) {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+c.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c *cluster) count(collection string) int {
	_, answer := c.call(http.MethodGet, collection, "")
	var list struct{ Items []any }
	require.NoError(c.t, json.Unmarshal([]byte(answer), &list))
	return len(list.Items)
}

// release runs helm, which waits for the migration job, and reports that job done as its controller would.
func (c *cluster) release(whileMigrating func(), args ...string) {
	const job = "/apis/batch/v1/namespaces/hooks/jobs/hookwharf-migration"
	run := harness.Background(c.t, helm(c.t, c.kubeconfig, args...))
	run.Await(func() bool {
		status, _ := c.call(http.MethodGet, job, "")
		return status == http.StatusOK
	}, "the migration job exists")
	whileMigrating()
	status, answer := c.call(http.MethodPatch, job+"/status", fmt.Sprintf(`{"status": {"startTime": %[1]q, "completionTime": %[1]q, "succeeded": 1,
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`, time.Now().UTC().Format(time.RFC3339)))
	require.Equal(c.t, http.StatusOK, status, answer)
	require.NoError(c.t, run.Wait(), run.Logs())
	require.Contains(c.t, run.Logs(), "STATUS: deployed")
	require.NotRegexp(c.t, "(?i)warning|violate|unknown field", run.Logs())
}

func TestInstallAndUpgradeOnARealAPIServer(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	status, answer := c.call(http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "hooks", "labels": {
		"pod-security.kubernetes.io/enforce": "restricted", "pod-security.kubernetes.io/warn": "restricted"}}}`)
	require.Equal(t, http.StatusCreated, status, answer)
	const deployments = "/apis/apps/v1/namespaces/hooks/deployments"

	c.release(func() { require.Zero(t, c.count(deployments), "the schema comes first") }, "install", "hookwharf", chart)
	require.Equal(t, 4, c.count(deployments))
	require.Equal(t, 4, c.count("/apis/policy/v1/namespaces/hooks/poddisruptionbudgets"))
	require.Equal(t, 4, c.count("/apis/networking.k8s.io/v1/namespaces/hooks/networkpolicies"))

	sender := func() string {
		_, answer := c.call(http.MethodGet, deployments+"/hookwharf-sender", "")
		return answer
	}
	c.release(func() { require.Contains(t, sender(), `"hookwharf:latest"`) },
		append([]string{"upgrade", "hookwharf", chart, "--set", "image.tag=v2"}, builtIn...)...)
	require.Contains(t, sender(), `"hookwharf:v2"`)
	require.Equal(t, 2, c.count("/apis/autoscaling/v2/namespaces/hooks/horizontalpodautoscalers"))
	require.Equal(t, 1, c.count("/apis/networking.k8s.io/v1/namespaces/hooks/ingresses"))
}
