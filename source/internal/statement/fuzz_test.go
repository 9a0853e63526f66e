package statement

import (
	"context"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

var splices = flag.Int("splices", 1000, "how many spliced statements to analyse")

// hang is far longer than any analysis takes. The fuzzer does not report an input that never returns.
const hang = time.Minute

// catalog has the tables p, c and k, the last without a key, and the views v, w and loop.
type catalog map[string]*schema.Table

func newCatalog() catalog {
	all := catalog{}
	for name, keyed := range map[string]int{"p": 1, "c": 2, "k": 0} {
		var columns []*schema.Column
		for i, definition := range []string{"id int", "n int", "s varchar(9)", "ts timestamp", "j json", "b binary(16)"} {
			c := schema.Typed(strings.Fields(definition)[0], strings.Fields(definition)[1])
			c.Nullable, columns = i >= keyed, append(columns, c)
		}
		all[name] = schema.Result(schema.Name{Database: "db", Table: name}, columns, columns[:keyed], keyed > 0)
	}
	for name, view := range map[string]*schema.View{
		"v":    {Query: "select `c`.`id` AS `id`,sum(`c`.`n`) AS `n` from `c` group by `c`.`id`"},
		"w":    {Query: "select * from `v` join `k` using (`id`, `n`)"},
		"loop": {Query: "select 1 from `loop`", Columns: "(`id`)"},
	} {
		all[name] = &schema.Table{Name: schema.Name{Database: "db", Table: name}, View: view}
	}
	return all
}

func (c catalog) Table(_ context.Context, name schema.Name) (*schema.Table, error) {
	if t := c[name.Table]; t != nil && t.Name == name {
		return t, nil
	}
	return &schema.Table{Name: name, Missing: &schema.Absence{Cause: "there is no such table", Fix: "create it"}}, nil
}

func (catalog) Function(_ context.Context, name schema.Name) (*schema.Function, error) {
	return &schema.Function{Name: name, Definition: "FUNCTION f(n INT) RETURNS INT RETURN 2 * n"}, nil
}

func (catalog) Canonical(name schema.Name) schema.Name { return name }

// asStatement takes the steps of a plan for a select.
func asStatement(ctx context.Context, an *Analyser, sql string) (*Text, error) {
	s, err := an.Select(ctx, "select", sql)
	if err != nil {
		return nil, err
	}
	s.Grouping()
	root := s.LikelyRoot()
	if err := s.CheckRoot(root); err != nil {
		return nil, err
	} else if len(root.Table.Key) == 0 {
		return nil, model.Mistake("select", "the root has no key").Fix("add one")
	}
	if _, err := s.Restrict(root, root.Table.Key); err != nil {
		return nil, err
	}
	root.Untraced = false
	an.Trace(graphOf(root), true)
	return s.Text, nil
}

func graphOf(root *watch.Use) *watch.Graph {
	return &watch.Graph{Uses: []*watch.Use{root}, IDs: docid.Template{Key: root.Table.Key}}
}

// asExpression takes the steps of a plan for SQL over the table p.
func asExpression(place Place) func(context.Context, *Analyser, string) (*Text, error) {
	return func(ctx context.Context, an *Analyser, sql string) (*Text, error) {
		root := &watch.Use{Table: an.Catalog.(catalog)["p"]}
		text, err := an.Expression(ctx, "where", sql, place, TableRelation(root))
		if err == nil {
			an.Trace(graphOf(root), true)
		}
		return text, err
	}
}

var samples = []string{
	"SELECT p.id, GROUP_CONCAT(DISTINCT c.s ORDER BY 1 SEPARATOR '|'), JSON_ARRAYAGG(c.n) FROM p LEFT JOIN c ON c.id = p.id GROUP BY 1 HAVING COUNT(*) > 1 ORDER BY 2;",
	"SELECT CONCAT_WS('-', c.id, c.n) _id, LOWER(HEX(b)), BIN_TO_UUID(b, 1), CAST(s AS CHAR) FROM c USE INDEX FOR JOIN (x) NATURAL JOIN db.v -- all",
	"WITH t (a, m) AS (SELECT id, MAX(n) FROM c GROUP BY id WITH ROLLUP) SELECT p.*, t.m FROM (t, w) RIGHT JOIN p ON (t.a, db.w.n) = (p.id, p.n)",
	"WITH RECURSIVE r AS (SELECT 1 x UNION ALL SELECT x + 1 FROM r JOIN k ON k.n = x) SELECT id FROM p WHERE n NOT IN (SELECT * FROM r)",
	"SELECT id, (SELECT s FROM k WHERE k.n = p.n ORDER BY ts DESC LIMIT 1) FROM p PARTITION (a), LATERAL (SELECT SUM(n) t FROM c WHERE c.id = p.id) l",
	"(SELECT DISTINCT p.id FROM p JOIN (SELECT n, ROW_NUMBER() OVER (PARTITION BY n) r, SUM(id) OVER x FROM c WINDOW x AS (PARTITION BY n ROWS 1 PRECEDING)) d USING (n))",
	"SELECT * FROM p WHERE id = ANY ((SELECT id FROM c) UNION (SELECT NULL) ORDER BY 1 LIMIT 2) AND EXISTS (SELECT * FROM `v` WHERE v.id <=> p.id)",
	"SELECT id, j->>'$.a' AS '' FROM p WHERE ts BETWEEN NOW() - INTERVAL 1 DAY AND CURDATE() /* new */ OR FIND_IN_SET(n, \"1,\\\"2\")",
	"SELECT JSON_ARRAYAGG(JSON_OBJECT('a', c.n > 1, 'b', c.n / 2)), JSON_OBJECTAGG(c.s, TRUE), IF(p.n, JSON_ARRAY(NOT p.n), p.j) FROM p, c, w GROUP BY p.id",
	"SELECT p.id, GROUP_CONCAT(e.m) FROM p, JSON_TABLE(p.j, '$[*]' COLUMNS (o FOR ORDINALITY, NESTED PATH '$' COLUMNS (m INT PATH '$'))) e JOIN c ON c.n = e.m GROUP BY id",
	"SELECT HEX(d.a) _id, JSON_ARRAYAGG(DISTINCT db.f(c.n) ORDER BY 1 LIMIT 2) FROM (SELECT id FROM p) d (a) JOIN c ON c.id = d.a AND c.n = 1 GROUP BY c.id",
	"JSON_VALUE(j, '$' RETURNING DECIMAL(9, 2) NULL ON EMPTY) SOUNDS LIKE _cp1251'a' OR NOW() BETWEEN ts + INTERVAL 1 DAY AND IFNULL(ts, NOW())",
	"SELECT * FROM `loop`",
	"n IN (SELECT n FROM v WHERE v.id = p.id) AND ts < NOW()",
	"(SELECT COUNT(*) FROM c WHERE c.s = p.s) DESC, id",
}

// requirePlanOrRefusal requires SQL to run and paths without a loop, or else a refusal.
func requirePlanOrRefusal(t *testing.T, sql string, mariaDB bool) {
	defer time.AfterFunc(hang, func() { panic("the analysis hangs on " + sql) }).Stop()
	for _, analyse := range []func(context.Context, *Analyser, string) (*Text, error){asStatement, asExpression(Condition), asExpression(Value), asExpression(Order)} {
		text, err := analyse(t.Context(), &Analyser{Catalog: newCatalog(), Database: "db", MariaDB: mariaDB}, sql)
		if err != nil {
			if !model.IsError[*model.ConfigError](err) {
				t.Fatalf("%q gave an error that is no refusal: %v", sql, err)
			}
			continue
		}
		if edited := sqltext.WithNoKeys(text.Edited()); edited == "" || strings.Contains(edited, "\x00") {
			t.Fatalf("%q became %q", sql, edited)
		}
		for _, u := range text.Uses {
			for steps := 0; u.Parent != nil; u, steps = u.Parent, steps+1 {
				if steps > len(text.Uses) || len(u.Leading()) == 0 {
					t.Fatalf("%q has a path with a loop, or a step without an equality", sql)
				}
			}
		}
	}
}

func FuzzAnalysis(f *testing.F) {
	for _, sql := range samples {
		f.Add(sql, false)
	}
	f.Fuzz(requirePlanOrRefusal)
}

// Few of the fuzzer's texts get past the parser. More do if whole tokens are moved.
func TestSplicedStatementsGiveAPlanOrARefusal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for n := range *splices {
		into, from := samples[random.IntN(len(samples))], samples[random.IntN(len(samples))]
		span := func(sql string) (start, end int) {
			tokens := sqltext.Tokenize(sql)
			first := random.IntN(len(tokens))
			last := tokens.Closing(min(first+random.IntN(3), len(tokens)-1))
			return tokens[first].Start, tokens[last].End()
		}
		start, end := span(into)
		first, last := span(from)
		middle := []string{"", from[first:last], into[start:end] + " " + from[first:last]}[n%3]
		requirePlanOrRefusal(t, into[:start]+" "+middle+" "+into[end:], n%2 == 0)
	}
}
