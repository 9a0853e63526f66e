package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// shape changes whenever the same rows would give different documents. It is stored:
// a release that computes it otherwise costs every index one reconcile.
func (b *binder) shape() string {
	hash := sha256.New()
	for _, u := range b.graph.Uses {
		key, used := shaping(u)
		fmt.Fprintf(hash, "%q %q %q\n", u.Path, u.Table.Name, key.Names())
		// Writes through a MERGE table were missed until it was known.
		for _, merge := range u.Merges {
			fmt.Fprintf(hash, "merge %q\n", merge.Name)
		}
		// The first release gave these keys wrong ids, and these joins wrong rows.
		if slices.ContainsFunc(key, (*schema.Column).Reformatted) || slices.ContainsFunc(u.Join, schema.Pair.Inexact) {
			fmt.Fprintln(hash, "exact")
		}
		if len(u.Bounds) > 0 {
			fmt.Fprintln(hash, "clock in", b.Zone.Name)
		}
		var columns []string
		for _, c := range used {
			zone := ""
			if c.Zoned() {
				zone = "generated in " + b.Zone.Name
			} else if c.Kind == schema.Datetime {
				zone = b.Zone.Name
			}
			columns = append(columns, fmt.Sprintf("%q %q %q %q %q", c.Name, c.Type, c.Collation, c.Generation, zone))
		}
		for _, p := range b.parts {
			if p.use != u || p.node == nil {
				continue
			}
			for _, f := range p.node.Read() {
				columns = append(columns, fmt.Sprintf("%q%s", f.Name, f.Conversions))
			}
		}
		slices.Sort(columns)
		fmt.Fprintln(hash, columns)
	}
	for _, sql := range b.statements {
		fmt.Fprintf(hash, "%q in %q\n", b.Hider.Text(sql), b.Zone.Name)
	}
	if differences := b.Server.Client.Differences(); b.hasSQL && differences != "" {
		fmt.Fprintln(hash, "read with", differences)
	}
	for _, revision := range slices.Compact(slices.Sorted(slices.Values(b.revisions))) {
		fmt.Fprintln(hash, revision)
	}
	if dates := b.Server.Client.Override("", b.parsesDates); dates.Needed() {
		fmt.Fprintln(hash, "dates with", dates)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// revise changes the shape, so that a generation which an earlier release built is reconciled.
func (b *binder) revise(revision string) { b.revisions = append(b.revisions, revision) }

// shaping returns the key and the columns that the use's part in a document
// depends on. A link table's unique key is only a way to follow it, unless it has fields.
func shaping(u *watch.Use) (key, used schema.Key) {
	if !u.Link || u.Shown != nil || u.Table.HasPrimaryKey() {
		return u.Table.Key, u.Used
	}
	return nil, u.Table.WithSources(nil, slices.DeleteFunc(slices.Clone(u.Used), func(c *schema.Column) bool {
		return slices.Contains(u.Table.Key, c) && !u.Joins(c) && !slices.Contains(u.Filtering, c)
	})...)
}
