//go:build deploy

package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

// startAPIServer returns a kubectl command line for a control plane with no nodes.
func startAPIServer(t *testing.T) []string {
	dir, etcd, addr, token := t.TempDir(), "http://"+freeAddr(t), freeAddr(t), rand.Text()
	serve(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://"+freeAddr(t))
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	// The server makes this key for TLS, and may as well sign with it.
	key := filepath.Join(dir, "apiserver.key")
	serve(t, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type=none",
		"--token-auth-file", write(t, dir, "tokens", token+",test,test,system:masters\n"), "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range=10.0.0.0/24")
	kubectl := []string{"kubectl", "--kubeconfig", write(t, dir, "kubeconfig", ""), "--cache-dir", dir,
		"--server", "https://" + addr, "--certificate-authority", filepath.Join(dir, "apiserver.crt"), "--token", token}
	until(t, func() error {
		if _, stderr, err := try(t, dir, slices.Concat(kubectl, []string{"get", "--raw", "/readyz"})...); err != nil {
			return fmt.Errorf("%w: %s", err, stderr)
		}
		return nil
	})
	return kubectl
}

func TestKubernetesAcceptsTheManifests(t *testing.T) {
	connection := startAPIServer(t)
	kubectl := func(args ...string) []string { return slices.Concat(connection, args) }
	tool(t, root, kubectl("create", "namespace", "shop")...)
	// For a Deployment, the Pod Security Standards only ever warn.
	tool(t, root, kubectl("label", "namespace", "shop", "pod-security.kubernetes.io/warn=restricted")...)
	apply := func(args ...string) []string {
		return append(kubectl("apply", "--namespace=shop", "--validate=strict", "--warnings-as-errors"), args...)
	}
	manifests := tool(t, root, "kubectl", "kustomize", deployed("kubernetes"))
	for mistake, spoilt := range map[string]string{
		"readynessProbe": edit(t, manifests, "readinessProbe", "readynessProbe"),
		"PodSecurity":    edit(t, manifests, "runAsNonRoot: true", "runAsNonRoot: false"),
	} {
		refuses(t, mistake, apply("--dry-run=server", "-f", write(t, t.TempDir(), "spoilt.yaml", spoilt))...)
	}
	t.Log(tool(t, root, apply("-k", deployed("kubernetes"))...))
	sinksFirst := tool(t, root, apply("-k", deployed("kubernetes"), "-l", "app.kubernetes.io/component=sink")...)
	if !strings.Contains(sinksFirst, "deployment.apps/tidemark-sink") || strings.Contains(sinksFirst, "capture") {
		t.Errorf("the upgrade in deploy/README.md must touch only the sinks:\n%s", sinksFirst)
	}
	tool(t, root, kubectl("scale", "--namespace=shop", "deployment/tidemark-sink", "--replicas=4")...)
}

// manifest has the fields of a ConfigMap and a Deployment that decide how the binary runs.
type manifest struct {
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas int
		Template struct {
			Spec struct {
				Volumes []struct {
					ConfigMap struct{ Name string } `yaml:"configMap"`
				}
				Containers []struct {
					Args      []string
					Liveness  probe `yaml:"livenessProbe"`
					Readiness probe `yaml:"readinessProbe"`
					Env       []struct {
						Name      string
						ValueFrom struct {
							Secret struct{ Key string } `yaml:"secretKeyRef"`
						} `yaml:"valueFrom"`
					}
				}
			}
		}
	}
}

type probe struct {
	Get struct{ Path string } `yaml:"httpGet"`
}

func renderManifests(t *testing.T) map[string]manifest {
	manifests := map[string]manifest{}
	decoder := yaml.NewDecoder(strings.NewReader(tool(t, root, "kubectl", "kustomize", deployed("kubernetes"))))
	for {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return manifests
		}
		must(t, err)
		if m.Data != nil || m.Spec.Replicas > 0 {
			manifests[m.Metadata.Name] = m
		}
	}
}

// secret is the Secret that deploy/README.md has users create.
var secret = map[string]string{"mysql-password": "search-password", "token": rand.Text()}

type pod struct {
	instance
	process *product.Process
}

// startPods runs a process for each replica, with the arguments, variables and
// ConfigMap that its pod would get. moreConfig is appended to its file.
func (s *shop) startPods(binary product.Binary, deployment, moreConfig string) []pod {
	manifests := renderManifests(s.T)
	spec := manifests[deployment].Spec
	if spec.Replicas < 2 {
		s.Fatalf("%s has %d replicas, so none can take over", deployment, spec.Replicas)
	}
	config := manifests[spec.Template.Spec.Volumes[0].ConfigMap.Name].Data["tidemark.yaml"]
	container := spec.Template.Spec.Containers[0]
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+secret[variable.ValueFrom.Secret.Key])
	}
	pods := make([]pod, spec.Replicas)
	for n := range pods {
		i := s.install(binary, config+moreConfig, env...)
		pods[n] = pod{i, s.start(i, container.Args...)}
	}
	return pods
}

const wholeProducts = `SELECT id, JSON_OBJECT('id', id, 'brand_id', brand_id, 'title', title, 'price', price, 'status', status,
	'updated_at', DATE_FORMAT(CONVERT_TZ(updated_at, @@time_zone, '+00:00'), '%Y-%m-%dT%H:%i:%s.%fZ')) FROM shop.products`

func TestKubernetesPodsSurviveEachOthersLoss(t *testing.T) {
	binary, _ := unpack(t, thisPlatform)
	s := newShop(t)
	captures, sinks := s.startPods(binary, "tidemark-capture", ""), s.startPods(binary, "tidemark-sink", "")
	s.equal(captures[0].instance, wholeProducts, 5)

	status, err := captures[0].Status(s.ctx)
	must(t, err)
	leader := slices.IndexFunc(captures, func(p pod) bool { return strings.Contains(p.process.Log(), `"msg":"leading"`) })
	if leader < 0 {
		t.Fatal("no capture process has logged that it leads")
	}
	must(t, captures[leader].process.Stop(s.ctx))
	must(t, sinks[0].process.Stop(s.ctx))
	s.exec("DELETE FROM shop.products WHERE id = 1; UPDATE shop.products SET price = price + 1")
	s.equal(captures[0].instance, wholeProducts, 4)

	after, err := captures[0].Status(s.ctx)
	must(t, err)
	if after.Leader.ID == status.Leader.ID {
		t.Errorf("%s still leads", after.Leader.ID)
	}
}

func TestKubernetesProbesPassWhileServersAreDown(t *testing.T) {
	binary, _ := unpack(t, thisPlatform)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	closed := freeAddr(t)
	s := &shop{T: t, ctx: ctx, id: "down", engine: search.Client{URL: "http://" + closed}, mysql: closed, broker: closed}
	for _, deployment := range []string{"tidemark-capture", "tidemark-sink"} {
		container := renderManifests(t)[deployment].Spec.Template.Spec.Containers[0]
		p := s.startPods(binary, deployment, "stall_after: 1s\n")[0]
		until(t, func() error { return s.answers(p.instance, "/healthz", "", http.StatusServiceUnavailable) })
		for _, probe := range []probe{container.Liveness, container.Readiness} {
			if probe.Get.Path == "" {
				t.Fatalf("%s lacks an HTTP probe", deployment)
			}
			must(t, s.answers(p.instance, probe.Get.Path, "", http.StatusOK))
		}
	}
}
