package plan

import (
	"cmp"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// An include with both key and flatten gives its parent fields that are named by data. A model.FieldPattern stands for them.

// mappingOfKeys returns what the user's mapping says of an include's keys. at is the include's place.
func mappingOfKeys(at place, node *render.Node) render.Mapping {
	if !node.NamedByData {
		return at.mapping
	}
	keys := render.Mapping{Properties: map[string]render.Mapping{}}
	for path := range at.beside.Properties {
		name, _, _ := strings.Cut(path, ".")
		if key, prefixed := strings.CutPrefix(name, node.Prefix); prefixed {
			keys.Properties[key] = at.beside.Child(name)
		}
	}
	return keys
}

// asPattern turns the description of a keyed include into that of the fields which it gives its parent.
func (p *part) asPattern(keyed model.Field) model.Field {
	pattern := model.Field{Name: p.patternName(), Kind: model.FieldPattern, Prefix: p.node.Prefix, Fields: append(keyed.Fields, p.formedKeys...)}
	if value := p.valueField(); value != nil {
		c := value.Column
		pattern.AlwaysFraction = c.Kind == schema.Decimal && strings.Contains(c.Type, ",") && !strings.Contains(c.Type, ",0)")
	}
	return pattern
}

// valueField returns the field that takes the place of the part's object, or nil if none of its own does.
func (p *part) valueField() *render.Field {
	return cmp.Or(p.node.Value, lists.First(p.node.Fields, func(f *render.Field) bool { return f.Name == p.node.ValueMember }))
}

func isPattern(f model.Field) bool { return f.Kind == model.FieldPattern }

// checkPattern refuses a pattern whose fields the engine could not tell from those of another.
func (p *part) checkPattern(key string, pattern model.Field) error {
	for _, other := range lists.Filter(p.members, isPattern) {
		if isPattern(pattern) && other.Prefix == pattern.Prefix && !model.MapTogether(other.Fields[0], pattern.Fields[0]) {
			return model.Mistake(key+".prefix", "the engine could not tell its fields from those of %s, which need another type", strings.TrimSuffix(other.Name, ".*")).
				Fix("give the two includes different prefixes")
		}
	}
	return nil
}

// finishPatterns runs once all fields are known.
func (b *binder) finishPatterns() {
	for _, p := range b.parts {
		patterns := lists.Filter(p.members, isPattern)
		if len(patterns) == 0 {
			continue
		}
		p.node.Reserved = map[string]bool{}
		for _, name := range fixedNames(p.members) {
			outermost, _, _ := strings.Cut(name, ".")
			p.node.Reserved[outermost] = true
		}
		if p == b.parts[0] {
			for name := range b.definition.Embeddings {
				p.node.Reserved[name] = true
			}
		}
	}
}

func (p *part) patternName() string { return p.node.Path + ".*" }

// fixedNames returns the names that do not come from data. It never returns nil.
func fixedNames(members []model.Field) []string {
	names := []string{}
	for _, member := range members {
		if !isPattern(member) {
			names = append(names, member.Name)
		}
	}
	return names
}
