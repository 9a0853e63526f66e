package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Inspect compares one document of the live generation with MySQL. A change
// that is on its way counts as a difference.
func (n *Node) Inspect(ctx context.Context, alias, id string) (model.Inspection, error) {
	var inspection model.Inspection
	err := n.withLive(ctx, alias, func(source model.Source, t *target.Target, _ model.Lease) (err error) {
		inspection, err = compare.Inspect(ctx, t, id, func() (model.Stored, error) {
			stored, err := t.FetchOnce(ctx, []string{id})
			if err != nil {
				return model.Stored{}, err
			}
			return stored[0], nil
		})
		if err != nil {
			return err
		}
		if inspection.Verdict == "absent" || inspection.Verdict == string(model.Orphaned) {
			if inspection.Filter, err = filterOf(ctx, source, t, id); err != nil {
				return err
			}
		}
		return n.options.Store.Failures(ctx, t.Index, func(page []model.Failure) error {
			if i := slices.IndexFunc(page, func(f model.Failure) bool { return f.ID == id }); i >= 0 {
				inspection.Failure = page[i].Reason
			}
			return nil
		})
	})
	return inspection, err
}

// filterOf names the definition's filters if the id has a document only without them, or returns "".
func filterOf(ctx context.Context, source model.Source, t *target.Target, id string) (string, error) {
	open, filters := unfiltered(t.Generation.Definition)
	if len(filters) == 0 {
		return "", nil
	}
	if absent, err := t.Plan.Absent(ctx, []string{id}); err != nil || len(absent) == 0 {
		return "", err
	}
	plan, err := source.Plan(ctx, t.Generation.Alias, open)
	if err != nil {
		return "", err
	}
	if absent, err := plan.Absent(ctx, []string{id}); err != nil || len(absent) > 0 {
		return "", err
	}
	return strings.Join(filters, " or "), nil
}

// unfiltered returns the definition without what can leave a row out, and names what that was.
func unfiltered(d model.Definition) (_ model.Definition, filters []string) {
	if d.Where != "" {
		d.Where, filters = "", append(filters, "where: "+d.Where)
	}
	d.Include, d.Sources = maps.Clone(d.Include), slices.Clone(d.Sources)
	for _, name := range slices.Sorted(maps.Keys(d.Include)) {
		if include := d.Include[name]; include.Required {
			include.Required = false
			d.Include[name], filters = include, append(filters, "include."+name+".required")
		}
	}
	for i, source := range d.Sources {
		open, own := unfiltered(source)
		d.Sources[i], filters = open, append(filters, own...)
	}
	return d, filters
}
