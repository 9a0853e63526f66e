package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// RebuildReason says why a generation's mapping does not fit the fields, or
// returns "". The engine cannot change a mapped field, so only a rebuild mends it.
func (c *Client) RebuildReason(ctx context.Context, g model.Generation, fields []model.Field) (string, error) {
	wanted, err := c.blueprint(g.Alias, g.Definition, fields, preferredTypes)
	if err != nil {
		return "", err
	}
	actual, err := c.actualMapping(ctx, g.Index())
	if err != nil {
		return "", err
	}
	reasons := wanted.Mappings.misfits(actual, "")
	paths, err := c.newlySearchable(ctx, g, fields, actual)
	if err != nil {
		return "", err
	}
	if len(paths) > 0 {
		reasons = append(reasons, "the JSON in "+strings.Join(paths, ", ")+" cannot be searched yet")
	}
	for _, parameter := range []string{"_source", "_routing"} {
		if parameter == "_routing" && wanted.routesAll {
			continue
		}
		if inherited := actual.parameters[parameter]; inherited != nil && wanted.Mappings.parameters[parameter] == nil && harms(inherited) {
			reasons = append(reasons, fmt.Sprintf("an index template gave it %s: %s", parameter, inherited))
		}
	}
	setting, err := c.unstoredSourceReason(ctx, g.Index())
	if err != nil {
		return "", err
	}
	if setting != "" {
		reasons = append(reasons, "_source is not stored as it was written, because of "+setting)
	}
	return shorten(strings.Join(reasons, ", and "), maxReasonBytes), nil
}

// misfits describes the fields of m that actual maps as a type that cannot hold them.
func (m mapping) misfits(actual mapping, path string) (misfits []string) {
	for _, name := range slices.Sorted(maps.Keys(m.properties)) {
		wanted := m.properties[name]
		switch known, ok := actual.child(name); {
		case !ok || wanted.kind() == "":
		case known.disabled() && wanted.ofJSON: // it holds them as it always has: see newlySearchable
		case wanted.holdsFields() && known.holdsFields():
			misfits = append(misfits, wanted.misfits(known, path+name+".")...)
		case !known.holds(wanted):
			misfits = append(misfits, fmt.Sprintf("field %s is mapped as %s but now needs %s", path+name, known.typeName(), wanted.typeName()))
		case known.dimensions() > 0 && wanted.dimensions() > 0 && known.dimensions() != wanted.dimensions():
			misfits = append(misfits, fmt.Sprintf("field %s is mapped with %d dimensions but now needs %d", path+name, known.dimensions(), wanted.dimensions()))
		}
	}
	return misfits
}

// holds reports whether searches of m find every value of a field that would now be mapped as wanted.
func (m mapping) holds(wanted mapping) bool {
	switch m.typeName() {
	case wanted.typeName():
		return true
	case flatObject, opaqueMapping().typeName():
		return wanted.keyed
	case knnVector, plainVector:
		return wanted.kind() == denseVector
	case "text":
		return wanted.kind() == "keyword"
	case "keyword":
		// It stands in for unsigned_long on some engines. Only short text has a subfield.
		return wanted.kind() == unsignedLong || wanted.kind() == "text" && len(wanted.subfields) > 0
	}
	return false
}

func (m mapping) typeName() string {
	if m.disabled() {
		return "unsearched JSON"
	}
	return m.kind()
}

// harms reports whether a _source or a _routing keeps documents from being written or read back whole.
func harms(parameter []byte) bool {
	var p struct {
		Enabled            *bool
		Required           bool
		Mode               string
		Includes, Excludes []string
	}
	readable := json.Unmarshal(parameter, &p) == nil
	return !readable || p.Required || isUnstoredMode(p.Mode) || p.Enabled != nil && !*p.Enabled || len(p.Includes)+len(p.Excludes) > 0
}

// checkGenerations looks at what the indexes of an alias have become since they were created.
func (c *Client) checkGenerations(ctx context.Context, alias string, state *model.State, fields []model.Field, routed bool) (findings []model.Finding) {
	subject := "indexes." + alias
	f, err := c.family(ctx, alias)
	if err != nil {
		return nil // checkName reports it
	}
	if len(f.marks) == 0 {
		return c.checkTemplate(ctx, subject, model.Generation{Alias: alias, Number: 1}.Index(), routed)
	}
	doubled := f.doubled()
	for _, name := range slices.Sorted(maps.Keys(doubled)) {
		findings = append(findings, model.NewFinding(model.Warning, subject,
			fmt.Sprintf("alias %q leads to %s, so a search finds each row more than once", name, strings.Join(doubled[name], " and ")),
			"`tidemark run` leaves it on the live generation alone"))
	}
	for _, g := range state.Generations {
		if f.marks[g.Index()] == nil {
			continue
		}
		own, err := flatSettings(g.Definition.Settings)
		reason := ""
		if err == nil && g.Role == model.Live {
			reason, err = c.RebuildReason(ctx, g, fields)
		}
		if err != nil {
			findings = append(findings, c.findingOf(subject, err, ""))
		} else if reason != "" {
			findings = append(findings, model.NewFinding(model.Warning, subject, "a rebuild is due: in "+g.Index()+", "+reason, "run `tidemark rebuild "+alias+"`"))
		}
		findings = append(findings, checkHazards(subject, g.Index(), f.outlines[g.Index()].Settings.Index.hazards, own)...)
		findings = append(findings, c.checkPolicy(ctx, subject, g.Index(), f.outlines[g.Index()], own)...)
	}
	return findings
}
