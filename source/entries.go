package source

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/shard"
	"github.com/tidemark/tidemark/source/internal/statement"
)

// maxEntryBytes bounds a row of a for_each, which is stored with its index.
const maxEntryBytes = 4096

var errEnoughEntries = errors.New("the limit is reached")

// Selector runs the selects of for_each on the first server. It connects when it is first asked.
type Selector struct {
	database *Database
	server   *server
}

// Selector returns one that must be closed.
func (d *Database) Selector() *Selector { return &Selector{database: d} }

// Close frees the connections.
func (s *Selector) Close() error {
	if s.server == nil {
		return nil
	}
	return s.server.Close()
}

// Entries returns the rows of a select, up to its limit.
func (s *Selector) Entries(ctx context.Context, query model.EntryQuery) (entries []model.Entry, err error) {
	if s.server == nil {
		if s.server, err = s.database.open(ctx); err != nil {
			return nil, err
		}
	}
	sql, err := entrySQL(s.server.Server, query)
	if err != nil {
		return nil, err
	}
	err = s.server.Server.ReadOnly(ctx, sql, func(names []string, row conn.Row) error {
		entry, err := readEntry(query.Key, names, row)
		entries = append(entries, entry)
		if err == nil && len(entries) == query.Limit {
			return errEnoughEntries
		}
		return err
	})
	answer, answered := errors.AsType[*mysql.MySQLError](err)
	switch {
	case err == nil, errors.Is(err, errEnoughEntries):
		return entries, nil
	case answered && refusesSQL(answer):
		return nil, model.Mistake(query.Key, "MySQL refuses it: %s", answer.Message).Fix("correct the SELECT, or the user's grants")
	}
	return nil, err
}

// refusesSQL goes by the class of SQLSTATE: cardinality, data, an ambiguous name, a write, and syntax or access.
func refusesSQL(answer *mysql.MySQLError) bool {
	switch string(answer.SQLState[:2]) {
	case "21", "22", "23", "25", "42":
		return true
	}
	return false
}

func entrySQL(server *conn.Server, query model.EntryQuery) (string, error) {
	place := strings.TrimSuffix(strings.TrimPrefix(query.Key, "indexes."), ".select")
	expanded, err := server.Values.Expand(place, model.Definition{Select: query.SQL})
	if err != nil {
		return "", err
	}
	analyser := statement.Analyser{MariaDB: server.MariaDB, Mode: server.Client.Mode}
	return analyser.Standalone(query.Key, shard.FillSQL(expanded.Select, query.Values, server.Client.Mode))
}

func readEntry(key string, names []string, row conn.Row) (model.Entry, error) {
	entry, size := model.Entry{}, 0
	for i, name := range names {
		size += len(row[i])
		switch _, repeated := entry[name]; {
		case repeated:
			return nil, model.Mistake(key, "it has two columns named %s", name).Fix("rename one with AS")
		case !utf8.Valid(row[i]):
			return nil, model.Mistake(key, "its column %s is not text", name).Fix("select HEX(%s) AS %[1]s", name)
		case size > maxEntryBytes:
			return nil, model.Mistake(key, "one of its rows has more than %d bytes", maxEntryBytes).Fix("select only the columns that the definition uses")
		case row[i] == nil:
			entry[name] = nil
		default:
			entry[name] = new(string(row[i]))
		}
	}
	return entry, nil
}
