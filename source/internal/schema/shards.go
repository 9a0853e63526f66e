package schema

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// MySQL keeps only 250 tables open for a session by default, and opening one costs several times
// as much as a small query. So hundreds of shards are each asked as little as possible, and side by side.

const (
	// manyTables is the number from which further connections are worth opening.
	manyTables   = 64
	tablesAtOnce = 4
)

// EachTable calls ask for each number below count, several at a time if they are many. After an error it
// begins no further call, but lets the others end: a cancelled query costs its connection.
func EachTable(count int, ask func(i int) error) error {
	workers := 1
	if count >= manyTables {
		workers = tablesAtOnce
	}
	var tasks errgroup.Group
	var taken atomic.Int64
	for range workers {
		tasks.Go(func() error {
			for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
				if err := ask(i - 1); err != nil {
					taken.Store(int64(count))
					return err
				}
			}
			return nil
		})
	}
	return tasks.Wait()
}

// Preload loads many tables sooner than Table would in turn. It leaves out those that need a query each for their grants.
func (c *Catalog) Preload(ctx context.Context, names []Name) error {
	c.mu.Lock()
	names = lists.Filter(lists.Map(names, c.Canonical), func(name Name) bool { return c.tables[name] == nil })
	grants := c.grants
	c.mu.Unlock()
	if len(names) < manyTables {
		return nil
	}
	return EachTable(len(names), func(i int) (err error) {
		if !grants.coverDatabase(ctx, c.server, names[i].Database) {
			return nil
		}
		t := &Table{Name: names[i]}
		if t.definition, t.Missing, err = c.showCreate(ctx, t.Name); err != nil {
			return unreadSchema(t.Name, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.tables[t.Name] != nil {
			return nil
		}
		return c.add(ctx, t)
	})
}

// databaseGrants remembers, by name, whether the user may select everything in a database.
type databaseGrants struct{ known sync.Map }

// coverDatabase asks for a table that is not there. MySQL admits that only to a user who could have read it, which
// allows for roles, wildcards and partial revokes. Any other answer counts as no, and the tables are then asked.
func (g *databaseGrants) coverDatabase(ctx context.Context, server *conn.Server, database string) bool {
	covered, asked := g.known.Load(database)
	if !asked {
		_, err := conn.Rows(ctx, server, "SELECT * FROM "+Name{database, "tidemark_no_such_table"}.SQL()+" LIMIT 0")
		covered = conn.Is(err, mysql.ER_NO_SUCH_TABLE)
		g.known.Store(database, covered)
	}
	return covered.(bool)
}
