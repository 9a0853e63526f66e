package sink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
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
