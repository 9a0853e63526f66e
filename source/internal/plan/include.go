package plan

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

const maxIncludeDepth = 10

func (b *binder) bindInclude(ctx context.Context, owner *part, name string, include model.Include) error {
	key, path := owner.key+".include."+name, strings.TrimPrefix(owner.use.Path+"."+name, ".")
	if owner.depth == maxIncludeDepth {
		return model.Mistake(key, "includes nest more than %d deep", maxIncludeDepth).Fix("remove the cycle, or some levels")
	}
	if err := checkCombination(key, include); err != nil {
		return err
	}
	parent, err := b.bindLink(ctx, owner, key, path, include)
	if err != nil {
		return err
	}
	p, err := b.addTable(ctx, key, path, include.Table, parent)
	if err != nil {
		return err
	}
	if err := requireKey(key+".table", p.table); err != nil {
		return err
	}
	if err := b.bindJoin(p, parent, include.Join, include.Where); err != nil {
		return err
	}
	p.depth++
	at, mistakes := owner.placeOf(name), len(b.mistakes)
	node := &render.Node{
		Name: name, Path: path, Many: include.Many, Distinct: include.Distinct, NamedByData: include.Flatten && include.Key != "", Prefix: include.Prefix,
		Ordered: include.OrderBy != "" || include.Through != nil && include.Through.OrderBy != "",
	}
	choice := chooseShape(p, owner, at, node, include)
	if err := b.checkOneRow(p, include); err != nil {
		return err
	}
	if err := b.bindKeyAndValue(ctx, p, at, choice); err != nil {
		return err
	}
	if err := b.bindSelection(ctx, p, include.Selection); err != nil {
		return err
	}
	if err := b.bindLinkFields(ctx, parent, p, at, include); err != nil {
		return err
	}
	// The fields come first, since they say which zone a time is compared in.
	if err := b.bindOrder(ctx, p, include.OrderBy, include.Many); err != nil || len(b.mistakes) > mistakes {
		return err
	}
	if err := b.bindAncestors(p, include.Ancestors); err != nil {
		return err
	}
	p.use.Unfiltered = parent.statement == nil && p.step.Single() && include.Where == "" && len(p.step.Required) == 0
	if include.Required && parent != owner {
		parent.step.Required = append(parent.step.Required, p.step)
		owner.step.Required = append(owner.step.Required, parent.step)
	} else if include.Required {
		owner.step.Required = append(owner.step.Required, p.step)
	}
	return attach(p, owner, at, include)
}

func checkCombination(key string, include model.Include) error {
	flattensRow := include.Flatten && include.Key == ""
	switch {
	case flattensRow && include.Many && include.Ancestors != nil:
		return model.Mistake(key+".flatten", "it takes one row, and the include has several").Fix("remove it, and set distinct: true for one array of all the ancestors")
	case flattensRow && (include.Many || include.Ancestors != nil):
		return model.Mistake(key+".flatten", "it takes one row, and the include has several").Fix("remove it, and use value for an array of one column")
	case include.Prefix != "" && (!include.Flatten || include.Key == ""):
		return model.Mistake(key+".prefix", "it starts the names of fields that come from data").Fix("set key and flatten: true, or remove it")
	case strings.ContainsAny(include.Prefix, ".*") || strings.HasPrefix(include.Prefix, "_"):
		return model.Mistake(key+".prefix", "the engine gives a meaning to a dot, a star and a leading _").Fix("use one such as price_")
	case include.Distinct && !include.Many:
		return model.Mistake(key+".distinct", "it leaves repeats out of an array").Fix("set many: true, or remove it")
	case include.Ancestors != nil && include.Through.HasFields():
		return model.Mistake(key+".through", "an ancestor has no link to take fields from").Fix("move ancestors to an include of its own")
	case flattensRow && include.Value != "":
		return model.Mistake(key+".flatten", "value leaves no fields to flatten").Fix("remove flatten: the include's name is then the field's")
	case include.Value != "" && len(include.Columns)+len(include.Exclude) > 0:
		return model.Mistake(key+".value", "it takes the place of the columns").Fix("remove value, or columns and exclude")
	}
	return nil
}

func (b *binder) bindOrder(ctx context.Context, p *part, order string, keepsEveryRow bool) error {
	if order == "" {
		return nil
	}
	bound, err := b.bindSQL(ctx, p, p.key+".order_by", order, statement.Order)
	p.step.OrderBy = bound.sql
	if !keepsEveryRow {
		p.use.Filter(bound.columns...)
	}
	return err
}

// checkOneRow refuses an include of one row that has no way to choose it.
func (b *binder) checkOneRow(p *part, include model.Include) error {
	const fix = "set many: true, join on a unique key, or choose one row with order_by"
	var link model.Link
	if include.Through != nil {
		link = *include.Through
	}
	onlyFilters := include.Required && include.Flatten && include.NoColumns && len(include.Computed)+len(include.Include) == 0 && !link.HasFields()
	switch {
	case include.Many || include.Key != "" || p.step.Single() || include.OrderBy+link.OrderBy != "" || onlyFilters:
	case b.narrowedToOne(p.step, include.Where) && (include.Through == nil || b.narrowedToOne(p.step.Parent, link.Where)):
	case include.Where+link.Where == "" && !joinsUniqueKey(p.step):
		return model.Mistake(p.key+".join", "it can match several rows of %s", p.table.Name).Fix(fix)
	default:
		b.warn(p.key+".join", fix, "it can match several rows of %s, and the one with the lowest primary key is used", p.table.Name)
	}
	return nil
}

// bindAncestors adds a second use of the table, for the rows above the joined one.
func (b *binder) bindAncestors(p *part, columns map[string]string) error {
	if len(columns) == 0 {
		return nil
	}
	key := p.key + ".ancestors"
	if p.statement != nil {
		return model.Mistake(key, "%s is a view", p.table.Name).Fix("name its table")
	}
	recursion, err := b.pairUp(key, p, p, columns, nil)
	if err != nil {
		return err
	}
	if !recursion.MatchesOne(p.table) {
		return model.Mistake(key, "a row of %s can have several parents by it", p.table.Name).
			Fix("write {the parent's unique column: the child's column}, such as {id: parent_id}")
	}
	p.node.Ancestors, p.step.Recursion, p.use.Recursion = true, recursion, recursion
	above := &watch.Use{Path: p.use.Path + " (ancestors)", Key: key, Table: p.table, Shown: maps.Clone(p.use.Shown)}
	above.JoinTo(p.use, recursion)
	p.use.Read(recursion.Own()...)
	above.Read(p.use.Used...)
	above.Filter(p.use.Filtering...)
	b.graph.Uses = append(b.graph.Uses, above)
	return nil
}

// attach gives the owner an include's fields. One that gives none is not read.
func attach(p, owner *part, at place, include model.Include) error {
	var members []model.Field
	if include.Flatten && !p.node.NamedByData {
		members, p.node.Flattened = p.members, fixedNames(p.members)
	} else if !at.unused {
		member, err := p.describe()
		if err != nil {
			return err
		}
		if p.node.NamedByData {
			member = p.asPattern(member)
		}
		members = []model.Field{member}
	}
	for _, member := range members {
		if err := cmp.Or(owner.checkPattern(p.key, member), owner.addMember(p.key, member)); err != nil {
			return err
		}
	}
	if len(members) > 0 {
		owner.node.Children, owner.step.Includes = append(owner.node.Children, p.node), append(owner.step.Includes, p.step)
	}
	return nil
}
