package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	checkTimeout = 5 * time.Second
	// checksAtOnce is how many indexes are checked side by side.
	checksAtOnce = 8
)

// Check tests the connection, the user's privileges, and each index's name,
// settings and mappings. It changes nothing on the cluster. fields holds each
// alias's fields; an alias without any has its mappings left unchecked.
func (c *Client) Check(ctx context.Context, indexes map[string]model.Definition, fields map[string][]model.Field) []model.Finding {
	surveying, stop := context.WithTimeout(ctx, checkTimeout/2)
	defer stop()
	if mistake, ok := errors.AsType[*model.ConfigError](c.cluster.survey(surveying)); ok {
		return []model.Finding{mistake.Finding()}
	}
	connection, stateErr := c.checkConnection(ctx)
	findings := []model.Finding{connection}
	if connection.Severity != model.Passed {
		return model.Tolerate(connection)
	}
	// The limit is on the time since the last index was done, because there may be hundreds.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(checkTimeout, func() { cancel(context.DeadlineExceeded) })
	defer stalled.Stop()
	aliases := slices.Sorted(maps.Keys(indexes))
	findings = append(findings, c.checkPrivileges(ctx, indexes)...)
	findings = append(findings, model.Tolerate(c.checkServerless(ctx)...)...)
	findings = append(findings, c.checkAliasClashes(indexes)...)

	// A run judges the state index and the indexes for itself.
	var ofState []model.Finding
	var state model.State
	if stateErr == nil {
		state, _, stateErr = c.State().Load(ctx)
	}
	switch subject := "elasticsearch state index"; {
	case stateErr == nil:
		ofState = append(ofState, model.NewFinding(model.Passed, subject, c.stateIndex()+" is this pipeline's", ""))
		ofState = append(ofState, c.checkBlocks(ctx, subject, c.stateIndex())...)
	case hasCause(stateErr, indexNotFound):
		ofState = append(ofState, model.NewFinding(model.Passed, subject, c.stateIndex()+" is free", ""))
		ofState = append(ofState, c.checkTemplate(ctx, subject, c.stateIndex(), false)...)
	default:
		ofState = append(ofState, c.findingOf(subject, stateErr, "set another name in the configuration"))
	}
	findings = append(findings, model.Tolerate(ofState...)...)

	results := make([][]model.Finding, len(aliases))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, alias := range aliases {
		if ctx.Err() != nil && i >= checksAtOnce {
			results[i] = []model.Finding{c.findingOf("indexes", fmt.Errorf("%d more were not checked: %w", len(aliases)-i, context.Cause(ctx)), "")}
			break
		}
		checks.Go(func() error {
			defer stalled.Reset(checkTimeout)
			results[i] = append(c.checkName(ctx, alias, &state), c.checkDefinition(ctx, alias, indexes[alias], fields[alias], &state))
			results[i] = slices.Concat(results[i], checkOwnSettings(alias, indexes[alias]), c.checkGenerations(ctx, alias, &state, fields[alias], routesAll(indexes[alias])))
			results[i] = append(results[i], checkSearchable(alias, indexes[alias], fields[alias])...)
			results[i] = slices.Concat(results[i], c.checkAliases(ctx, alias, indexes[alias]), c.checkPipelines(ctx, alias, indexes[alias], &state))
			for _, g := range state.Generations {
				if g.Alias == alias && g.Identity != "" {
					results[i] = append(results[i], c.checkBlocks(ctx, "indexes."+alias, g.Index())...)
				}
			}
			results[i] = model.Tolerate(results[i]...)
			return nil
		})
	}
	_ = checks.Wait() // a check reports through its findings
	return append(findings, slices.Concat(results...)...)
}

// checkConnection asks for the state index, which any user of ours may see, and
// also returns what it learned of that.
func (c *Client) checkConnection(ctx context.Context) (_ model.Finding, err error) {
	const subject = "elasticsearch connection"
	for range c.hosts { // each attempt goes to the next node
		attempt, cancel := context.WithTimeout(ctx, checkTimeout/time.Duration(len(c.hosts)))
		_, err = c.stateOutline(attempt)
		cancel()
		if refused, ok := errors.AsType[*model.LoginError](err); ok {
			return model.NewFinding(model.Problem, subject, refused.Err.Error(), refused.Fix), err
		}
		if err == nil || model.NeedsOperator(err) || hasCause(err, indexNotFound) || hasStatus(err, http.StatusForbidden) {
			return model.NewFinding(model.Passed, subject, c.address()+" answers", ""), err
		}
	}
	fix := "check that the cluster is up, and the scheme, host, port and path in elasticsearch.url"
	return model.NewFinding(model.Problem, subject, err.Error(), fix), err
}

// findingOf tells a check that failed from one that could not run. fix is for a
// mistake in the configuration.
func (c *Client) findingOf(subject string, err error, fix string) model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
		return model.NewFinding(model.Problem, subject, mistake.Finding().Seen, cmp.Or(mistake.Fix, fix))
	}
	switch {
	case model.NeedsOperator(err):
		return model.NewFinding(model.Problem, subject, err.Error(), "run the release of Tidemark that last wrote the index, or delete the index")
	case hasStatus(err, http.StatusForbidden):
		return model.NewFinding(model.Problem, subject, err.Error(), c.grantAdvice())
	}
	return model.Finding{Severity: model.Unchecked, Subject: subject, Seen: err.Error(), Fix: "run the check again once the cluster is healthy", Retry: true}
}

func (c *Client) grantAdvice() string {
	return "grant the cluster privilege monitor, and the index privileges manage, read and write on " +
		c.stateIndex() + "* and, for each index, on NAME and NAME-*"
}

func (c *Client) checkPrivileges(ctx context.Context, indexes map[string]model.Definition) []model.Finding {
	const subject = "elasticsearch privileges"
	names := []string{c.stateIndex(), c.stateAlias()}
	var further []string
	for _, alias := range slices.Sorted(maps.Keys(indexes)) {
		if nameProblem(alias) == "" {
			names = append(names, alias, model.Generation{Alias: alias, Number: 1}.Index())
		}
		if defined, err := definedAliases(alias, indexes[alias]); err == nil { // checkDefinition reports the error
			further = append(further, defined.names()...)
		}
	}
	var reply struct {
		Cluster map[string]bool
		Index   map[string]map[string]bool
	}
	body, err := jsonBody(struct {
		Cluster []string              `json:"cluster"`
		Index   []map[string][]string `json:"index"`
	}{[]string{"monitor"}, []map[string][]string{{"names": slices.Concat(names, further), "privileges": {"manage", "read", "write"}}}})
	if err == nil {
		err = c.call(ctx, esapi.SecurityHasPrivilegesRequest{Body: body}, &reply)
	}
	// Only Elasticsearch with security on has this API.
	if _, answered := errors.AsType[*statusError](err); answered && c.connections.anonymous {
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

// checkName finds strangers that hold the alias or a generation's name. They are
// only a warning once the pipeline has an index there, as when it is adopting.
func (c *Client) checkName(ctx context.Context, alias string, state *model.State) []model.Finding {
	subject := "indexes." + alias
	indexes, err := c.Describe(ctx, alias)
	if err != nil {
		return []model.Finding{c.findingOf(subject, err, "choose another name")}
	}
	severity := model.Problem
	if slices.ContainsFunc(state.Generations, func(g model.Generation) bool { return g.Alias == alias }) ||
		slices.ContainsFunc(indexes, func(index model.IndexInfo) bool { return index.Definition != nil }) {
		severity = model.Warning
	}
	var findings []model.Finding
	for _, index := range indexes {
		// A write to a deleted generation creates it again without its mark.
		known := slices.Contains(state.Retired, index.Name) ||
			slices.ContainsFunc(state.Generations, func(g model.Generation) bool { return g.Index() == index.Name })
		switch {
		case index.Definition != nil || known:
		case index.Copy && index.HasAlias && slices.ContainsFunc(indexes, func(own model.IndexInfo) bool { return own.HasAlias && own.Definition != nil }):
			// checkGenerations reports it.
		case index.Name == alias || index.HasAlias:
			findings = append(findings, model.NewFinding(severity, subject,
				fmt.Sprintf("the name is taken by index %q, which this pipeline did not create", index.Name),
				"choose another name, or take it over with `tidemark rebuild "+alias+" --adopt`"))
		default:
			findings = append(findings, model.NewFinding(model.Warning, subject,
				fmt.Sprintf("index %q is named like a generation, but this pipeline did not create it, so its number is skipped", index.Name),
				"delete that index if you no longer need it"))
		}
	}
	if findings == nil {
		return []model.Finding{model.NewFinding(model.Passed, subject, "no other index holds the name", "")}
	}
	return findings
}

// checkBlocks finds what keeps writes out of an index, as a full disk does.
func (c *Client) checkBlocks(ctx context.Context, subject, index string) (findings []model.Finding) {
	settings, err := c.actualSettings(ctx, index)
	if hasCause(err, indexNotFound) { // a leader creates it again
		return nil
	} else if err != nil {
		return []model.Finding{c.findingOf(subject, err, "")}
	}
	for _, block := range []string{"index.blocks.write", "index.blocks.read_only", "index.blocks.read_only_allow_delete"} {
		if settings.text(block) == "true" {
			findings = append(findings, model.NewFinding(model.Problem, subject, index+" takes no writes, because of "+block,
				fmt.Sprintf("free disk space if it is short, and PUT /%s/_settings {%q: null}", index, block)))
		}
	}
	return findings
}

func (c *Client) checkDefinition(ctx context.Context, alias string, definition model.Definition, fields []model.Field, state *model.State) model.Finding {
	subject := configKey(alias, "mappings")
	next := model.Generation{Alias: alias, Number: 1}
	for _, g := range state.Generations {
		if g.Alias == alias {
			next.Number = max(next.Number, g.Number+1)
		}
	}
	inherited := c.inheritance(ctx, next.Index())
	var trimsSource bool
	err := c.offer(alias, definition, fields, func(b blueprint) error {
		if err := cmp.Or(b.routingProblem(alias, definition), b.sourceProblem(alias), c.unroutable(ctx, alias, definition)); err != nil {
			return err
		}
		source := string(b.Mappings.parameters["_source"])
		trimsSource = strings.Contains(source, `"excludes"`) || strings.Contains(source, `"includes"`)
		if len(fields) == 0 {
			b.Mappings = mapping{} // the user's part alone need not be valid
		}
		b, err := c.rehearseOver(ctx, alias, inherited, b)
		if err != nil || len(fields) == 0 {
			return err
		}
		return c.rehearseAliases(ctx, alias, definition, b)
	})
	err = blameDefinition(err, alias, definition)
	mistake, misconfigured := errors.AsType[*model.ConfigError](err)
	switch {
	case misconfigured:
		return mistake.Finding()
	case hasStatus(err, http.StatusForbidden):
		return model.NewFinding(model.Unchecked, subject, "the user may not try out settings and mappings; they are checked when the index is created",
			"to check them beforehand, grant the cluster privilege manage_index_templates")
	case err != nil:
		return c.findingOf(subject, err, "")
	case len(fields) == 0:
		return model.NewFinding(model.Unchecked, subject, "the table's columns are not known", "mend what is reported about MySQL and the table, then check again")
	case trimsSource:
		return model.NewFinding(model.Warning, subject, "_source leaves out fields, so verify cannot compare them, and a reconcile rewrites every document",
			"if searches do not need them either, leave them out with `exclude`")
	}
	return model.NewFinding(model.Passed, subject, "the cluster accepts the settings and mappings", "")
}
