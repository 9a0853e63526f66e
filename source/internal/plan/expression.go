package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own representation of literals

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// sqlUse is the place in a query where a user's SQL goes.
type sqlUse int

const (
	asCondition sqlUse = iota
	asValue
	asOrder
)

// lead is what makes a statement of the SQL.
func (use sqlUse) lead() string {
	if use == asOrder {
		return "SELECT 1 FROM t ORDER BY "
	}
	return "SELECT 1 FROM t WHERE "
}

var (
	unstableFunctions = strings.Fields(`rand uuid uuid_short sys_guid random_bytes connection_id last_insert_id row_count found_rows
		user current_user session_user system_user current_role database schema version sleep benchmark load_file
		get_lock release_lock release_all_locks is_free_lock is_used_lock nextval lastval setval rownum
		master_pos_wait source_pos_wait master_gtid_wait wait_for_executed_gtid_set ps_current_thread_id`)
)

// bindSQL accepts SQL whose value only a change to its own row, or the clock, can
// change, since nothing else would tell us. It returns the SQL as a UTC session must
// run it, and the columns that it reads.
func (b *binder) bindSQL(ctx context.Context, p *part, key, sql string, use sqlUse) (_ string, columns schema.Key, _ error) {
	var found references
	if err := found.collect(key, sql, use); err != nil {
		return "", nil, err
	}
	whole := use.lead() + sql
	var edits []sqltext.Edit
	for _, name := range found.columns {
		c, err := p.column(key, name)
		if err != nil {
			return "", nil, err
		}
		if c.Zoned() && c.Kind == schema.Enum {
			return "", nil, zonedMistake(key, p.table, c, "as an ENUM it can only be a field")
		}
		columns = append(columns, c)
	}
	for _, mention := range found.mentions {
		if c := p.table.Column(mention.Name.Name.O); c.Zoned() {
			edits = append(edits, restate(whole, mention.OriginTextPosition(), c.Of(p.step.Alias)))
		}
	}
	for _, comparison := range found.comparisons {
		more, err := b.bindClock(ctx, p, key, whole, comparison)
		if edits = append(edits, more...); err != nil {
			return "", nil, err
		}
	}
	if err := b.refuseStored(ctx, key, found.functions); err != nil {
		return "", nil, err
	}
	clause := " WHERE FALSE AND " + sqltext.Enclosed(sql)
	if use == asOrder {
		clause = " WHERE FALSE ORDER BY " + sql + "\n"
	}
	if _, err := b.Server.ResultTypes(ctx, "SELECT 1 FROM "+p.step.From()+clause); err != nil {
		return "", nil, blame(key, err)
	}
	p.use.Read(columns...)
	return sqltext.Apply(whole, edits)[len(use.lead()):], columns, nil
}

func (b *binder) bindClock(ctx context.Context, p *part, key, sql string, comparison clock.Comparison) ([]sqltext.Edit, error) {
	var operands []clock.Operand
	for _, test := range comparison.Tests {
		c := p.table.Column(test.Column.Name.Name.O)
		z, err := b.zoneOf(ctx, p, c)
		if err != nil {
			return nil, err
		}
		operands = append(operands, clock.Operand{Column: c, Zone: z})
		b.warnIfUnindexed(key, p.table, schema.Key{c}, "each tick of the clock")
	}
	bounds, edits, err := comparison.InUTCSession(sql, operands)
	if err != nil {
		return nil, model.Mistake(key, "%v", err).Fix("write two comparisons in place of BETWEEN")
	}
	p.use.Bounds = append(p.use.Bounds, bounds...)
	return edits, nil
}

func (b *binder) refuseStored(ctx context.Context, key string, functions []string) error {
	for _, name := range functions {
		stored, err := conn.Rows(ctx, b.Server, "SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' "+
			"AND ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME = "+conn.Text(name))
		if err != nil {
			return err
		}
		if len(stored) > 0 {
			return storedFunction(key, name)
		}
	}
	return nil
}

// references is what an expression reads.
type references struct {
	columns, functions []string
	problem            error
	// mentions are the columns as the parser found them.
	mentions    []*ast.ColumnNameExpr
	comparisons []clock.Comparison
	key         string
}

func (r *references) collect(key, sql string, use sqlUse) error {
	r.key = key
	if strings.Contains(sql, "/*!") || strings.Contains(sql, "/*M!") {
		return model.Mistake(r.key, "it has a comment that MySQL would execute").Fix("write that part out")
	}
	// Text that parses in both places cannot close a bracket of ours or add a clause.
	bare, embedded := use.lead()+sql, "SELECT "+sqltext.Enclosed(sql)
	if use == asOrder {
		embedded = "SELECT GROUP_CONCAT(1 ORDER BY " + sql + "\n)"
	}
	statement, err := parser.New().ParseOneStmt(bare, "", "")
	if err == nil {
		_, err = parser.New().ParseOneStmt(embedded, "", "")
	}
	if err != nil {
		return model.Mistake(r.key, "it is not one SQL expression (%s)", strings.TrimSpace(err.Error())).Fix("put a name that is a reserved word in backticks, or if MySQL accepts it as it is, put it in a generated column")
	}
	statement.Accept(r)
	return r.problem
}

// Enter implements ast.Visitor.
func (r *references) Enter(node ast.Node) (ast.Node, bool) {
	const unseen = "can change with no change to the row, and the index would silently go stale"
	if comparison, found := clock.Find(node); found {
		r.comparisons = append(r.comparisons, comparison)
		for _, test := range comparison.Tests {
			test.Column.Accept(r)
		}
		for _, other := range comparison.Others {
			other.Accept(r)
		}
		return node, true
	}
	switch n := node.(type) {
	case *ast.ColumnName:
		r.columns = append(r.columns, n.Name.O)
	case *ast.ColumnNameExpr:
		r.mentions = append(r.mentions, n)
	case *ast.SubqueryExpr:
		r.problem = model.Mistake(r.key, "a subquery %s", unseen).Fix("use include to bring in other tables")
	case *ast.VariableExpr, ast.ParamMarkerExpr:
		r.problem = model.Mistake(r.key, "a variable %s", unseen).Fix("write its value out")
	case *ast.AggregateFuncExpr, *ast.WindowFuncExpr, *ast.MatchAgainst:
		r.problem = model.Mistake(r.key, "a function of several rows %s", unseen).Fix("use include to bring in other rows")
	case *ast.PositionExpr:
		r.problem = model.Mistake(r.key, "it orders by a column's number").Fix("use the column's name")
	case *ast.FuncCallExpr:
		switch name := n.FnName.L; {
		case clock.IsClock(n):
			r.problem = model.Mistake(r.key, "%s() %s", strings.ToUpper(name), unseen).Fix("%s", clock.Fix)
		case slices.Contains(unstableFunctions, name):
			r.problem = model.Mistake(r.key, "%s() %s", strings.ToUpper(name), unseen).Fix("store its value in a column (for time see expires_at, for other tables include)")
		case n.Schema.L != "":
			r.problem = storedFunction(r.key, name)
		case !slices.Contains(r.functions, name):
			r.functions = append(r.functions, name)
		}
	}
	return node, r.problem != nil
}

// Leave implements ast.Visitor.
func (r *references) Leave(node ast.Node) (ast.Node, bool) { return node, r.problem == nil }

func storedFunction(key, name string) error {
	return model.Mistake(key, "%s is a stored function, which may read tables that are not followed", name).Fix("write its expression out, or use include")
}
