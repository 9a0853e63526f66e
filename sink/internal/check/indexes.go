package check

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// checkName finds strangers that hold the alias or a generation's name. They are
// only a warning once the pipeline has an index there, as when it is adopting.
func (c *Checker) checkName(ctx context.Context, alias string, state *model.State) []model.Finding {
	subject := "indexes." + alias
	indexes, err := c.generations.Describe(ctx, alias)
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
func (c *Checker) checkBlocks(ctx context.Context, subject, index string) (findings []model.Finding) {
	settings, err := c.engine.ActualSettings(ctx, index)
	if rest.HasCause(err, rest.IndexNotFound) { // a leader creates it again
		return nil
	} else if err != nil {
		return []model.Finding{c.findingOf(subject, err, "")}
	}
	for _, block := range []string{"index.blocks.write", "index.blocks.read_only", "index.blocks.read_only_allow_delete"} {
		if settings.Text(block) == "true" {
			findings = append(findings, model.NewFinding(model.Problem, subject, index+" takes no writes, because of "+block,
				fmt.Sprintf("free disk space if it is short, and PUT /%s/_settings {%q: null}", index, block)))
		}
	}
	return findings
}

// checkGenerations looks at what the indexes of an alias have become since they were created.
func (c *Checker) checkGenerations(ctx context.Context, alias string, state *model.State, fields []model.Field, routed bool) (findings []model.Finding) {
	subject := "indexes." + alias
	f, err := c.generations.Family(ctx, alias)
	if err != nil {
		return nil // checkName reports it
	}
	if len(f.Marks) == 0 {
		return c.checkTemplate(ctx, subject, model.Generation{Alias: alias, Number: 1}.Index(), routed)
	}
	doubled := f.Doubled()
	for _, name := range slices.Sorted(maps.Keys(doubled)) {
		findings = append(findings, model.NewFinding(model.Warning, subject,
			fmt.Sprintf("alias %q leads to %s, so a search finds each row more than once", name, strings.Join(doubled[name], " and ")),
			"`tidemark run` leaves it on the live generation alone"))
	}
	for _, g := range state.Generations {
		if f.Marks[g.Index()] == nil {
			continue
		}
		own, err := engine.FlatSettings(g.Definition.Settings)
		var fit model.Fit
		if err == nil && g.Role == model.Live {
			fit, err = c.generations.Fit(ctx, g, fields)
		}
		if err != nil {
			findings = append(findings, c.findingOf(subject, err, ""))
		} else if fit.RebuildReason != "" {
			findings = append(findings, model.NewFinding(model.Warning, subject, "a rebuild is due: in "+g.Index()+", "+fit.RebuildReason, "run `tidemark rebuild "+alias+"`"))
		}
		findings = append(findings, checkHazards(subject, g.Index(), f.Outlines[g.Index()].Settings.Index.Hazards, own)...)
		findings = append(findings, c.checkPolicy(ctx, subject, g.Index(), f.Outlines[g.Index()], own)...)
	}
	return findings
}

// checkHazards warns of the hazards of an index that exists.
func checkHazards(subject, index string, h engine.Hazards, own rawjson.Object) (findings []model.Finding) {
	warn := func(seen, fix string) {
		findings = append(findings, model.NewFinding(model.Warning, subject, seen, fix))
	}
	corrections := h.Corrections(own)
	if corrections[engine.Durability] != nil {
		warn(index+" has "+engine.Durability+": async, so a crash of a node loses acknowledged documents", "`tidemark run` sets it to request")
	}
	if corrections[engine.LifecyclePolicy] != nil {
		warn(fmt.Sprintf("%s has the lifecycle policy %q, which may delete it or roll it over", index, h.Lifecycle.Name), "`tidemark run` detaches it")
	}
	return findings
}

func (c *Checker) checkPolicy(ctx context.Context, subject, name string, index engine.Outline, own rawjson.Object) []model.Finding {
	if !index.OnOpenSearch() {
		return nil
	}
	policy, err := c.engine.UnwantedPolicy(ctx, name, own)
	switch {
	case rest.HasStatus(err, http.StatusForbidden):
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
