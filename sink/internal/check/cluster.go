package check

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/generation"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// checkConnection asks for the state index, which any user of ours may see, and
// also returns what it learned of that.
func (c *Checker) checkConnection(ctx context.Context) (_ model.Finding, err error) {
	const subject = "elasticsearch connection"
	for range c.engine.Hosts { // each attempt goes to the next node
		attempt, cancel := context.WithTimeout(ctx, checkTimeout/time.Duration(len(c.engine.Hosts)))
		_, err = c.store.Outline(attempt)
		cancel()
		if refused, ok := errors.AsType[*model.LoginError](err); ok {
			return model.NewFinding(model.Problem, subject, refused.Err.Error(), refused.Fix), err
		}
		if err == nil || model.NeedsOperator(err) || rest.HasCause(err, rest.IndexNotFound) || rest.HasStatus(err, http.StatusForbidden) {
			return model.NewFinding(model.Passed, subject, c.engine.Address()+" answers", ""), err
		}
	}
	fix := "check that the cluster is up, and the scheme, host, port and path in elasticsearch.url"
	return model.NewFinding(model.Problem, subject, err.Error(), fix), err
}

func (c *Checker) grantAdvice() string {
	return "grant the cluster privilege monitor, and the index privileges manage, read and write on " +
		c.pipeline.StateIndex() + "* and, for each index, on NAME and NAME-*"
}

func (c *Checker) checkPrivileges(ctx context.Context, indexes map[string]model.Definition) []model.Finding {
	const subject = "elasticsearch privileges"
	names := []string{c.pipeline.StateIndex(), c.pipeline.StateAlias()}
	var further []string
	for _, alias := range slices.Sorted(maps.Keys(indexes)) {
		if engine.NameProblem(alias) == "" {
			names = append(names, alias, model.Generation{Alias: alias, Number: 1}.Index())
		}
		if defined, err := generation.DefinedAliases(alias, indexes[alias]); err == nil { // checkDefinition reports the error
			further = append(further, defined.Names()...)
		}
	}
	var reply struct {
		Cluster map[string]bool
		Index   map[string]map[string]bool
	}
	body, err := rest.JSONBody(struct {
		Cluster []string              `json:"cluster"`
		Index   []map[string][]string `json:"index"`
	}{[]string{"monitor"}, []map[string][]string{{"names": slices.Concat(names, further), "privileges": {"manage", "read", "write"}}}})
	if err == nil {
		err = c.engine.Call(ctx, esapi.SecurityHasPrivilegesRequest{Body: body}, &reply)
	}
	// Only Elasticsearch with security on has this API.
	if _, answered := errors.AsType[*rest.StatusError](err); answered && c.engine.IsAnonymous() {
		return nil
	} else if err != nil {
		return []model.Finding{model.NewFinding(model.Unchecked, subject, "the cluster does not list the user's privileges: "+err.Error(), c.grantAdvice())}
	}
	var lacking []string
	for _, name := range names {
		missing := slices.DeleteFunc([]string{"manage", "read", "write"}, func(privilege string) bool { return reply.Index[name][privilege] })
		if len(missing) > 0 {
			lacking = append(lacking, strings.Join(missing, ", ")+" on "+name)
		}
	}
	for _, name := range further {
		if !reply.Index[name]["manage"] {
			lacking = append(lacking, "manage on "+name)
		}
	}
	result := model.NewFinding(model.Passed, subject, "the user has all that is needed", "")
	if len(lacking) > 0 {
		result = model.NewFinding(model.Problem, subject, "the user lacks "+strings.Join(lacking, "; "), c.grantAdvice())
	} else if !reply.Cluster["monitor"] {
		result = model.NewFinding(model.Warning, subject, "a rebuild cannot wait for replicas before it moves the alias", "grant the cluster privilege monitor")
	}
	return []model.Finding{result}
}

// checkServerless says what is different there, and nothing of any other cluster.
func (c *Checker) checkServerless(ctx context.Context) []model.Finding {
	const subject = "elasticsearch serverless"
	serverless, err := c.engine.IsServerless(ctx)
	if serverless {
		_, err = c.engine.UUIDs(ctx, c.pipeline.StateIndex())
	}
	if err != nil {
		return []model.Finding{c.findingOf(subject, err, "")}
	} else if !serverless {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, subject,
		engine.GcDeletes+" cannot be set, so a put that lands over a minute late shows a deleted document until the leader deletes it again",
		"leave verify.interval and verify.repair on, so that the audit repairs what the leader misses")}
}
