package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's own representation of literals

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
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
	clockFunctions = strings.Fields(`now sysdate curdate curtime current_date current_time current_timestamp
		localtime localtimestamp utc_date utc_time utc_timestamp`)
	unstableFunctions = strings.Fields(`rand uuid uuid_short sys_guid random_bytes connection_id last_insert_id row_count found_rows
		user current_user session_user system_user current_role database schema version sleep benchmark load_file
		get_lock release_lock release_all_locks is_free_lock is_used_lock nextval lastval setval rownum
		master_pos_wait source_pos_wait master_gtid_wait wait_for_executed_gtid_set ps_current_thread_id`)
)

// enclosed keeps SQL one operand, even if it ends in a comment.
func enclosed(sql string) string {
	if strings.Contains(sql, "#") || strings.Contains(sql, "--") {
		sql += "\n"
	}
	return "(" + sql + ")"
}

// checkSQL accepts SQL whose value only a change to its own row can change,
// since nothing else would tell us. It marks and returns the columns it reads.
func (p *Plan) checkSQL(ctx context.Context, s *step, key, sql string, use sqlUse) (schema.Key, error) {
	var found references
	if err := found.collect(sql, use); err != nil {
		return nil, model.AtKey(key, err)
	}
	var columns schema.Key
	for _, name := range found.columns {
		c, err := s.column(key, name)
		if err != nil {
			return nil, err
		}
		if c.Zoned() && c.Kind == schema.Enum {
			return nil, zonedMistake(key, s.table, c, "as an ENUM it can only be a field")
		}
		columns = append(columns, c)
	}
	for _, name := range found.functions {
		stored, err := conn.Rows(ctx, p.Server, "SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' "+
			"AND ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME = "+conn.Text(name))
		if err != nil {
			return nil, err
		}
		if len(stored) > 0 {
			return nil, model.AtKey(key, storedFunction(name))
		}
	}
	clause := " WHERE FALSE AND " + enclosed(sql)
	if use == asOrder {
		clause = " WHERE FALSE ORDER BY " + sql + "\n"
	}
	if _, err := p.Server.ResultTypes(ctx, "SELECT 1 FROM "+s.from()+clause); err != nil {
		return nil, blame(key, err)
	}
	s.use(columns...)
	return columns, nil
}

// references is what an expression reads.
type references struct {
	columns, functions []string
	problem            error
	// mentions are the columns as the parser found them.
	mentions []*ast.ColumnNameExpr
}

func (r *references) collect(sql string, use sqlUse) error {
	if strings.Contains(sql, "/*!") || strings.Contains(sql, "/*M!") {
		return model.Mistake("", "it has a comment that MySQL would execute").Fix("write that part out")
	}
	// Text that parses in both places cannot close a bracket of ours or add a clause.
	bare, embedded := use.lead()+sql, "SELECT "+enclosed(sql)
	if use == asOrder {
		embedded = "SELECT GROUP_CONCAT(1 ORDER BY " + sql + "\n)"
	}
	statement, err := parser.New().ParseOneStmt(bare, "", "")
	if err == nil {
		_, err = parser.New().ParseOneStmt(embedded, "", "")
	}
	if err != nil {
		return model.Mistake("", "it is not one SQL expression (%s)", strings.TrimSpace(err.Error())).Fix("put a name that is a reserved word in backticks, or if MySQL accepts it as it is, put it in a generated column")
	}
	statement.Accept(r)
	return r.problem
}

// Enter implements ast.Visitor.
func (r *references) Enter(node ast.Node) (ast.Node, bool) {
	const unseen = "can change with no change to the row, and the index would silently go stale"
	switch n := node.(type) {
	case *ast.ColumnName:
		r.columns = append(r.columns, n.Name.O)
	case *ast.ColumnNameExpr:
		r.mentions = append(r.mentions, n)
	case *ast.SubqueryExpr:
		r.problem = model.Mistake("", "a subquery %s", unseen).Fix("use include to bring in other tables")
	case *ast.VariableExpr, ast.ParamMarkerExpr:
		r.problem = model.Mistake("", "a variable %s", unseen).Fix("write its value out")
	case *ast.AggregateFuncExpr, *ast.WindowFuncExpr, *ast.MatchAgainst:
		r.problem = model.Mistake("", "a function of several rows %s", unseen).Fix("use include to bring in other rows")
	case *ast.PositionExpr:
		r.problem = model.Mistake("", "it orders by a column's number").Fix("use the column's name")
	case *ast.FuncCallExpr:
		switch name := n.FnName.L; {
		case slices.Contains(clockFunctions, name) || name == "unix_timestamp" && len(n.Args) == 0:
			r.problem = model.Mistake("", "%s() %s", strings.ToUpper(name), unseen).Fix("use expires_at to hide documents at a time, or compare with the time in your search")
		case slices.Contains(unstableFunctions, name):
			r.problem = model.Mistake("", "%s() %s", strings.ToUpper(name), unseen).Fix("store its value in a column (for time see expires_at, for other tables include)")
		case n.Schema.L != "":
			r.problem = storedFunction(name)
		case !slices.Contains(r.functions, name):
			r.functions = append(r.functions, name)
		}
	}
	return node, r.problem != nil
}

// Leave implements ast.Visitor.
func (r *references) Leave(node ast.Node) (ast.Node, bool) { return node, r.problem == nil }

func storedFunction(name string) error {
	return model.Mistake("", "%s is a stored function, which may read tables that are not followed", name).Fix("write its expression out, or use include")
}

// generatedFrom returns at least the columns that c is generated from.
func generatedFrom(t *schema.Table, c *schema.Column) (sources schema.Key) {
	for _, other := range t.Layout {
		// MySQL garbles a name beyond ASCII in Generation.
		name := conn.Identifier(other.Name)
		if strings.Contains(strings.ToLower(c.Generation), strings.ToLower(name)) || c.Zoned() && strings.Contains(c.Of(""), name) {
			sources = append(sources, other)
		}
	}
	return sources
}
