package tablestatus

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// namesPerQuery keeps a query short, in text and in time.
const namesPerQuery = 200

// Counters are how many statements the server has begun, logged or not, since it started.
type Counters struct {
	model.DDLCounts
	// Definitions counts those kinds, and the others that can replace a table.
	Definitions int64
	// Started is when that was, on its clock.
	Started int64
}

// ReadCounters takes no privilege and opens no table.
func ReadCounters(ctx context.Context, server *conn.Server) (Counters, error) {
	now, err := server.Now(ctx)
	if err != nil {
		return Counters{}, err
	}
	rows, err := conn.Rows(ctx, server, "SHOW GLOBAL STATUS WHERE Variable_name IN ('Uptime', 'Com_truncate', 'Com_alter_table', "+
		"'Com_create_table', 'Com_drop_table', 'Com_drop_db', 'Com_rename_table', 'Com_import')")
	var c Counters
	for _, row := range rows {
		value := number(row[1])
		switch row[0] {
		case "Uptime":
			c.Started = now.Unix() - value
			continue
		case "Com_truncate":
			c.Truncates = value
		case "Com_alter_table":
			c.Alters = value
		case "Com_drop_table":
			c.Drops = value
		case "Com_rename_table":
			c.Renames = value
		}
		c.Definitions += value
	}
	return c, err
}

// Reading is what information_schema says of some tables.
type Reading struct {
	// Began and Ended are on the server's clock.
	Began, Ended int64
	// Tables lacks those that are gone. One that the server could not open just then has no Created.
	Tables map[schema.Name]model.TableStatus
}

// Read asks about the tables. It reads no row, and does not wait for LOCK TABLES.
func Read(ctx context.Context, server *conn.Server, catalog *schema.Catalog, tables []*schema.Table) (Reading, error) {
	r := Reading{Tables: map[schema.Name]model.TableStatus{}}
	byDatabase := map[string][]*schema.Table{}
	for _, t := range tables {
		byDatabase[t.Name.Database] = append(byDatabase[t.Name.Database], t)
	}
	for _, inDatabase := range byDatabase {
		for some := range slices.Chunk(inDatabase, namesPerQuery) {
			if err := server.FreshStatistics(ctx, func(q conn.Querier) error { return r.add(ctx, q, catalog, some) }); err != nil {
				return r, fmt.Errorf("reading the status of tables: %w", err)
			}
		}
	}
	now, err := server.Now(ctx)
	r.Ended = now.Unix()
	r.Began = cmp.Or(r.Began, r.Ended)
	return r, err
}

// add reads tables of one database.
func (r *Reading) add(ctx context.Context, q conn.Querier, catalog *schema.Catalog, tables []*schema.Table) error {
	database := tables[0].Name.Database
	rows, err := conn.Rows(ctx, q, "SELECT TABLE_NAME, UNIX_TIMESTAMP(), UNIX_TIMESTAMP(CREATE_TIME), UNIX_TIMESTAMP(UPDATE_TIME), TABLE_ROWS, AUTO_INCREMENT "+
		"FROM information_schema.TABLES"+where(tables)+" AND "+q.Guard())
	if err != nil {
		return err
	}
	for _, row := range rows {
		r.Began = cmp.Or(r.Began, number(row[1]))
		var status model.TableStatus
		if row[4] != "" {
			// Some engines keep no time of creation.
			status = model.TableStatus{Created: max(number(row[2]), 1), Updated: number(row[3]), Rows: number(row[4]), NextID: number(row[5])}
		}
		r.Tables[catalog.Canonical(schema.Name{Database: database, Table: row[0]})] = status
	}
	for _, t := range tables {
		status := r.Tables[t.Name]
		if status.Created == 0 || t.Partitioning() == "" {
			continue
		}
		partitions, err := conn.Rows(ctx, q, "SELECT PARTITION_NAME, SUBPARTITION_NAME, UPDATE_TIME, TABLE_ROWS FROM information_schema.PARTITIONS"+
			where([]*schema.Table{t})+" ORDER BY 1, 2")
		if err != nil {
			return err
		}
		status.Partitions = crc32.ChecksumIEEE(fmt.Append(nil, partitions))
		r.Tables[t.Name] = status
	}
	return nil
}

func where(tables []*schema.Table) string {
	names := lists.Map(tables, func(t *schema.Table) string { return conn.Text(t.Name.Table) })
	return " WHERE TABLE_SCHEMA = " + conn.Text(tables[0].Name.Database) + " AND TABLE_NAME IN (" + strings.Join(names, ", ") + ")"
}

// AwaitDDL waits a second for each table that DDL holds or is queued for, and reports whether all became free.
func AwaitDDL(ctx context.Context, server *conn.Server, tables []*schema.Table) (free bool, _ error) {
	for _, t := range tables {
		err := server.Query(ctx, "SELECT 1 FROM "+t.Name.SQL()+" LIMIT 0", func(conn.Row) error { return nil })
		if conn.Locked(err) {
			return false, nil
		} else if err != nil && !conn.Denied(err) {
			return false, err
		}
	}
	return true, nil
}

// number reads NULL as zero. It drops a fraction, and caps what is too large.
func number(text string) int64 {
	whole, _, _ := strings.Cut(text, ".")
	n, _ := strconv.ParseInt(whole, 10, 64)
	return n
}
