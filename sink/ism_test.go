package sink

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// The tests' OpenSearch lacks the ISM plugin, so a fake gives its documented answers.
func TestISMPolicyIsDetachedUnlessTheSettingsNameIt(t *testing.T) {
	for settings, want := range map[string][]string{
		``: {"items-000001", "tidemark-shop"},
		`{"plugins.index_state_management.policy_id": "weekly"}`: {"tidemark-shop"},
	} {
		var detached []string
		c := fake(t, func(path, _ string) (int, string) {
			if index, ok := strings.CutPrefix(path, "/_plugins/_ism/explain/"); ok {
				return 200, fmt.Sprintf(`{%q:{"index.plugins.index_state_management.policy_id":"weekly","enabled":true},"total_managed_indices":1}`, index)
			}
			if index, ok := strings.CutPrefix(path, "/_plugins/_ism/remove/"); ok {
				detached = append(detached, index)
				return 200, `{"updated_indices":1,"failures":false,"failed_indices":[]}`
			}
			return 200, `{"items-000001":{"settings":{"index":{"uuid":"u","replication":{"type":"DOCUMENT"}}}}}`
		})
		_, err := c.Cluster.FixSettings(t.Context(), model.Generation{Alias: "items", Number: 1, Definition: definition(settings, "")})
		must(t, err)
		equal(t, detached, want)
	}
}

func TestARefusedISMRequestIsAWarningOnce(t *testing.T) {
	for _, status := range []int{400, 403} {
		c := fake(t, always(status, `{"error":{"type":"security_exception","reason":"not for this user"}}`))
		var log strings.Builder
		c.engine.Log = slog.New(slog.NewTextHandler(&log, nil))
		for range 2 {
			must(t, c.engine.DetachPolicies(t.Context(), map[string]rawjson.Object{"items-000001": nil}))
		}
		equal(t, strings.Count(log.String(), "level=WARN"), 1)
		contains(t, log.String(), "ism/managedindex", "not for this user")
	}
}

func TestAnEngineWithoutISMHasNoPolicy(t *testing.T) {
	r := newRig(t)
	policy, err := r.engine.UnwantedPolicy(r.ctx, r.alias, nil)
	must(t, err)
	equal(t, policy, "")
}
