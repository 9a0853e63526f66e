package plan

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// valueMember names a value that is not a field of the row's object otherwise. No field of a user's can have a NUL.
const valueMember = "\x00value"

var bareName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// choice is the key and the value of an include that are columns or SQL, not fields of its object.
type choice struct{ key, value string }

// chooseShape gives a part its node, and says where its fields go. at is the include's own place.
func chooseShape(p, owner *part, at place, node *render.Node, include model.Include) choice {
	isMember := func(text string) bool {
		_, computed := include.Computed[text]
		_, included := include.Include[text]
		if link := include.Through; link != nil {
			_, computedByLink := link.Computed[text]
			computed = computed || computedByLink || slices.Contains(link.Columns, text)
		}
		return computed || included || len(include.Include) > 0 && p.table.Column(text) == nil && bareName.MatchString(text)
	}
	own := choice{include.Key, include.Value}
	if isMember(include.Key) {
		node.KeyMember, own.key = include.Key, ""
	}
	if isMember(include.Value) {
		node.ValueMember, own.value = include.Value, ""
	} else if node.KeyMember != "" && include.Value != "" {
		node.ValueMember = valueMember
	}
	if include.Key != "" {
		at.unsearchable, at.mapping = true, render.Mapping{}
	}
	placeOf := at.child
	switch {
	case include.Flatten && !node.NamedByData:
		placeOf, p.hiddenPlaceOf = owner.placeOf, at.child
	case include.Value != "":
		placeOf = func(name string) place {
			if name == node.ValueMember || name == valueMember {
				return at
			}
			beside := at.child(name)
			beside.unsearchable, beside.unused = true, at.unused || name != node.KeyMember
			return beside
		}
	}
	p.setNode(node, placeOf)
	return own
}

func (b *binder) bindKeyAndValue(ctx context.Context, p *part, at place, own choice) (err error) {
	if own.key != "" {
		keyPlace := at.child(own.key)
		keyPlace.mapping, keyPlace.unsearchable = render.Mapping{}, true
		if p.node.Key, err = b.columnOrSQL(ctx, p, p.key+".key", own.key, own.key, keyPlace); err != nil {
			return err
		}
		if _, given := b.formAt(keyPlace); !given && p.node.Key.Column.Kind == schema.Binary {
			if err := p.node.Key.SetForm(model.FieldForm{As: "hex"}, ""); err != nil {
				return err
			}
		}
	}
	if own.value == "" {
		return nil
	}
	value, err := b.columnOrSQL(ctx, p, p.key+".value", p.node.Name, own.value, p.placeOf(valueMember))
	switch {
	case err != nil:
		return err
	case p.node.ValueMember == valueMember:
		p.node.LateValue = value.Renamed(valueMember)
		if err := p.addField(p.key+".value", p.node.LateValue); err != nil {
			return err
		}
	default:
		p.node.Value = value
	}
	if !p.node.Keyed() {
		return nil
	}
	at.mapping = mappingOfKeys(at, p.node)
	return b.bindValuesByKey(ctx, p, at, own.value)
}

// bindValuesByKey serves the entries of fields and mappings that name one key of a keyed include.
func (b *binder) bindValuesByKey(ctx context.Context, p *part, at place, value string) error {
	keys := slices.Collect(maps.Keys(at.mapping.Properties))
	for path := range b.definition.Fields {
		if key, inside := strings.CutPrefix(path, at.String()+"."); inside && !p.node.IsKeyField(key) {
			keys = append(keys, key)
		}
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		own := at.child(key)
		_, given := b.definition.Fields[own.String()]
		if !given {
			own.path = at.path // the include's own form holds
		}
		own.unsearchable = true
		f, err := b.columnOrSQL(ctx, p, p.key+".value", at.String()+"."+key, value, own)
		if err != nil {
			return err
		}
		p.node.SetValueFor(key, f)
		if given {
			p.formedKeys = append(p.formedKeys, f.Renamed(p.node.Prefix+key).Describe())
		}
	}
	return nil
}

func (b *binder) columnOrSQL(ctx context.Context, p *part, key, name, text string, at place) (*render.Field, error) {
	if c := p.table.Column(text); c != nil {
		return b.columnField(ctx, p, name, c, at)
	}
	return b.computedField(ctx, p, key, name, model.Computed{SQL: text}, at)
}

// describe returns the field that an include which is not flattened gives its parent.
func (p *part) describe() (described model.Field, _ error) {
	node := p.node
	for key, name := range map[string]string{".key": node.KeyMember, ".value": node.ValueMember} {
		if _, exists := p.member(name); name != "" && !exists {
			return described, model.Mistake(p.key+key, "%q is neither a column of %s nor a field of one of its includes", name, p.table.Name).
				Fix("name a column, an include, or a field of a flattened one")
		}
	}
	described = model.Field{Kind: model.FieldObject, Fields: p.members}
	if node.Value != nil {
		described = node.Value.Describe()
	} else if node.ValueMember != "" {
		described, _ = p.member(node.ValueMember)
	}
	described.Name = ""
	if node.Keyed() {
		described = model.Field{Kind: model.FieldKeyed, Fields: []model.Field{described}}
	}
	described.Name = node.Name
	return described, nil
}
