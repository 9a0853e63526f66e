package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// place is where a value ends up in a document.
type place struct {
	path []string
	// beside is the mapping of the object that holds the value.
	mapping, beside render.Mapping
	// unsearchable is set below a key that comes from data, and for a value that only serves as one.
	unsearchable bool
	// unused is set for a field that nothing needs, such as one beside a value.
	unused bool
}

func (at place) child(name string) place {
	at.path, at.mapping, at.beside = append(slices.Clip(at.path), name), at.mapping.Child(name), at.mapping
	return at
}

func (at place) String() string { return strings.Join(at.path, ".") }

// formAt returns the definition's entry for a field, and notes that there is such a field.
func (b *binder) formAt(at place) (model.FieldForm, bool) {
	if path := at.String(); !at.unused && !slices.Contains(b.paths, path) {
		b.paths = append(b.paths, path)
	}
	form, given := b.definition.Fields[at.String()]
	return form, given && !at.unused
}

func (b *binder) checkForms() error {
	for _, path := range slices.Sorted(maps.Keys(b.definition.Fields)) {
		if !slices.Contains(b.paths, path) {
			return model.Mistake(b.key+".fields."+path, "the document has no such field").Fix("name one of: %s", strings.Join(b.paths, ", "))
		}
	}
	return nil
}

// zoneAt returns the zone that the definition gives a field, or else fallback.
func (b *binder) zoneAt(ctx context.Context, p *part, at place, fallback zone.Zone) (zone.Zone, error) {
	path := at.String()
	name := b.definition.Fields[path].TimeZone
	if name == "" {
		return fallback, nil
	}
	if other := b.zoned[path]; other != nil && other != p {
		return fallback, model.Mistake(b.key+".fields."+path, "it names a time of %s and one of %s", other.table.Name, p.table.Name).
			Fix("give the included one another name, with computed")
	}
	b.zoned[path] = p
	b.formAt(at)
	return zone.Load(ctx, b.Server, name)
}

// zoneOf returns a DATETIME's own zone, whether or not it is shown, and for any other column the application's.
func (b *binder) zoneOf(ctx context.Context, p *part, c *schema.Column) (zone.Zone, error) {
	if c == nil || c.Kind != schema.Datetime || p.node == nil {
		return b.Zone, nil
	}
	if value := p.node.Value; value != nil && value.Column == c {
		return b.zoneAt(ctx, p, p.placeOf(valueMember), b.Zone)
	}
	at := p.placeOf(c.Name)
	if p.hiddenPlaceOf != nil && !slices.ContainsFunc(p.node.Fields, func(f *render.Field) bool { return f.Column == c }) {
		at = p.hiddenPlaceOf(c.Name)
	}
	at.unused = false
	return b.zoneAt(ctx, p, at, b.Zone)
}
