package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidemark/tidemark/internal/model"
)

// ismSetting attaches no policy any more. Among the user's settings it says that one is wanted.
const ismSetting = "index.plugins.index_state_management.policy_id"

// unwantedPolicy returns the ISM policy that manages an index, unless own, the user's settings, asks for it.
func (c *Client) unwantedPolicy(ctx context.Context, name string, own object) (string, error) {
	// Beside the indexes, the answer has a count.
	var explained object
	err := c.call(ctx, openSearchRequest{method: http.MethodGet, path: "/_plugins/_ism/explain/" + name}, &explained)
	if hasStatus(err, http.StatusBadRequest) || hasStatus(err, http.StatusNotFound) { // the plugin or the index is missing
		return "", nil
	}
	if err != nil || explained[name] == nil {
		return "", wrap(err, "ask for the ISM policy of %s", name)
	}
	var managed struct {
		Policy string `json:"index.plugins.index_state_management.policy_id"`
	}
	if err := json.Unmarshal(explained[name], &managed); err != nil || managed.Policy == own.text(ismSetting) {
		return "", wrap(err, "read the ISM policy of %s", name)
	}
	return managed.Policy, nil
}

// detachPolicies covers the state index too, since a policy attaches itself some time after an index is created.
func (c *Client) detachPolicies(ctx context.Context, name string, index outline, own object) error {
	if !index.onOpenSearch() {
		return nil
	}
	return errors.Join(c.detachPolicy(ctx, name, own), c.detachPolicy(ctx, c.stateIndex(), nil))
}

// detachPolicy takes an unwanted ISM policy off an index. Like correct, it only warns if the engine declines.
func (c *Client) detachPolicy(ctx context.Context, name string, own object) error {
	policy, err := c.unwantedPolicy(ctx, name, own)
	if declined(err) {
		c.log.Debug("cannot ask for an index's ISM policy", "index", name, "error", err)
		return nil
	}
	if policy == "" {
		return err
	}
	var reply struct {
		Failed []struct{ Reason string } `json:"failed_indices"`
	}
	err = c.call(ctx, openSearchRequest{method: http.MethodPost, path: "/_plugins/_ism/remove/" + name}, &reply)
	if err != nil && !declined(err) {
		return wrap(err, "detach the ISM policy of %s", name)
	}
	if len(reply.Failed) > 0 {
		err = errors.New(reply.Failed[0].Reason)
	}
	if err != nil {
		c.log.Warn("cannot detach an ISM policy that may delete the index; POST /_plugins/_ism/remove/"+name, "policy", policy, "error", err)
	} else {
		c.log.Warn("detached an ISM policy that may delete the index or roll it over", "index", name, "policy", policy)
	}
	return nil
}

func (c *Client) checkPolicy(ctx context.Context, subject, name string, index outline, own object) []model.Finding {
	if !index.onOpenSearch() {
		return nil
	}
	policy, err := c.unwantedPolicy(ctx, name, own)
	switch {
	case hasStatus(err, http.StatusForbidden):
		return []model.Finding{model.NewFinding(model.Unchecked, subject, "the user may not ask whether an ISM policy manages "+name,
			"grant cluster:admin/opendistro/ism/managedindex/explain and cluster:admin/opendistro/ism/managedindex/remove")}
	case err != nil:
		return []model.Finding{c.findingOf(subject, err, "")}
	case policy == "":
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, subject,
		fmt.Sprintf("%s has the ISM policy %q, which may delete it or roll it over", name, policy), "`tidemark run` detaches it")}
}
