package ddl

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// edit changes one column. An added one has no old name, a dropped one no new.
type edit struct {
	old, new string
	position *ast.ColumnPosition
}

func (s *Statement) alterImpact(alter *ast.AlterTableStmt, table schema.Name) Impact {
	impact := Impact{Schema: s.names(alter.Table, table)}
	// A rename to the table's name, or an exchange or a union with it.
	if slices.ContainsFunc(alter.Specs, func(spec *ast.AlterTableSpec) bool {
		return s.names(spec.NewTable, table) || s.merges(spec.Options, table)
	}) {
		return Impact{Schema: true, Rows: true}
	}
	if !impact.Schema {
		return impact
	}
	// IGNORE deletes the rows that a new unique key would refuse.
	impact.Rows = s.head[1:].skip("online").is(0, "ignore")
	for _, spec := range alter.Specs {
		impact.note(spec)
	}
	for _, e := range impact.edits {
		impact.Columns = append(impact.Columns, e.old, e.new)
	}
	impact.Columns = slices.DeleteFunc(impact.Columns, func(name string) bool { return name == "" })
	return impact
}

func (i *Impact) note(spec *ast.AlterTableSpec) {
	switch spec.Tp {
	case ast.AlterTableAddColumns:
		for _, column := range spec.NewColumns {
			i.edits = append(i.edits, edit{new: column.Name.Name.O, position: spec.Position})
		}
	case ast.AlterTableDropColumn:
		i.edits = append(i.edits, edit{old: spec.OldColumnName.Name.O})
	case ast.AlterTableModifyColumn:
		name := spec.NewColumns[0].Name.Name.O
		i.edits = append(i.edits, edit{old: name, new: name, position: spec.Position})
	case ast.AlterTableChangeColumn:
		i.edits = append(i.edits, edit{old: spec.OldColumnName.Name.O, new: spec.NewColumns[0].Name.Name.O, position: spec.Position})
	case ast.AlterTableRenameColumn:
		i.edits = append(i.edits, edit{old: spec.OldColumnName.Name.O, new: spec.NewColumnName.Name.O})
	case ast.AlterTableDropForeignKey, ast.AlterTableDropCheck: // the parser reads DROP CONSTRAINT as the latter
		i.DropsForeignKey = true
	case ast.AlterTableOption:
		i.Rows = i.Rows || slices.ContainsFunc(spec.Options, func(option *ast.TableOption) bool {
			converts := option.Tp == ast.TableOptionCharset && option.UintValue == ast.TableOptionCharsetWithConvertTo
			return converts || option.Tp == ast.TableOptionUnion || option.Tp == ast.TableOptionEngine && !strings.EqualFold(option.StrValue, "InnoDB")
		})
	case ast.AlterTableAddPartitions, ast.AlterTableCoalescePartitions, ast.AlterTablePartition, ast.AlterTableRemovePartitioning:
		i.Repartitioned = true
	case ast.AlterTableAddConstraint, ast.AlterTableDropIndex, ast.AlterTableRenameIndex, ast.AlterTableIndexInvisible,
		ast.AlterTableAlterColumn, ast.AlterTableAlterCheck, ast.AlterTableLock, ast.AlterTableAlgorithm, ast.AlterTableForce,
		ast.AlterTableEnableKeys, ast.AlterTableDisableKeys, ast.AlterTableOrderByColumns,
		ast.AlterTableRebuildPartition, ast.AlterTableOptimizePartition, ast.AlterTableCheckPartitions:
	default:
		i.Rows = true
	}
}

// Apply returns the table's column names after the statement, given those
// before it, or nil if they cannot be known. Like MySQL, it first drops and
// renames, and then places new and moved columns in the order given.
func (i Impact) Apply(before []string) []string {
	if before == nil || i.Schema && i.Rows {
		return nil
	}
	find := func(names []string, name string) int {
		return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
	}
	after := slices.Clone(before)
	for _, e := range i.edits {
		at := find(before, e.old)
		switch {
		case e.old == "":
		case at < 0:
			return nil
		default:
			after[at] = e.new
		}
	}
	after = slices.DeleteFunc(after, func(name string) bool { return name == "" })
	for _, e := range i.edits {
		placed := e.position != nil && e.position.Tp != ast.ColumnPositionNone
		if e.old != "" && !placed {
			continue
		}
		if at := find(after, e.new); (at < 0) != (e.old == "") {
			return nil
		} else if at >= 0 {
			after = slices.Delete(after, at, at+1)
		}
		at := len(after)
		if placed && e.position.Tp == ast.ColumnPositionFirst {
			at = 0
		} else if placed {
			at = find(after, e.position.RelativeColumn.Name.O) + 1
			if at == 0 {
				return nil
			}
		}
		after = slices.Insert(after, at, e.new)
	}
	return after
}
