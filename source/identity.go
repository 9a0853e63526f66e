package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
)

// Configured implements model.Database.
func (d *Database) Configured() []model.DatabaseID {
	return lists.Map(d.endpoints, (*endpoint).configured)
}

func (e *endpoint) configured() model.DatabaseID {
	return model.DatabaseID{Name: e.name, Address: e.options.Address, Database: e.options.Database}
}

// LeaveOut implements model.Database.
func (d *Database) LeaveOut(names []string) { d.leftOut.Store(&names) }

// inUse returns the endpoints that are not left out.
func (d *Database) inUse() []*endpoint {
	leftOut := d.leftOut.Load()
	return slices.DeleteFunc(slices.Clone(d.endpoints), func(e *endpoint) bool { return leftOut != nil && slices.Contains(*leftOut, e.name) })
}

// Identify implements model.Database.
func (d *Database) Identify(ctx context.Context) []model.Identification {
	endpoints := d.inUse()
	found := make([]model.Identification, len(endpoints))
	async.Each(endpoints, func(i int, e *endpoint) {
		s, err := e.open(ctx)
		if err == nil {
			found[i], err = s.identify(ctx)
			err = errors.Join(err, s.Close())
		}
		if err != nil {
			found[i] = model.Identification{DatabaseID: e.configured(), Err: err}
		}
	})
	return found
}

// Identify implements model.Source.
func (all *servers) Identify(ctx context.Context) ([]model.Identification, error) {
	found := lists.Map(all.down, func(e *endpoint) model.Identification {
		return model.Identification{DatabaseID: e.configured(), Err: errors.New("it is down")}
	})
	err := all.each(func(s *server) error {
		own, err := s.identify(ctx)
		found = append(found, own)
		return err
	})
	slices.SortFunc(found, func(a, b model.Identification) int { return strings.Compare(a.Name, b.Name) })
	return found, err
}

func (s *server) identify(ctx context.Context) (model.Identification, error) {
	found := model.Identification{DatabaseID: s.endpoint.configured(), HasUUID: !s.Server.MariaDB, FoldsNames: s.Server.FoldsNames}
	found.Server, found.Host = s.Server.Identity, s.Server.Host()
	if s.Server.Galera {
		row, err := s.Server.Row(ctx, "SELECT COALESCE(MAX(VARIABLE_VALUE), '') FROM information_schema.GLOBAL_STATUS "+
			"WHERE VARIABLE_NAME = 'WSREP_CLUSTER_STATE_UUID' AND VARIABLE_VALUE NOT LIKE '00000000-%'")
		if err == nil {
			found.Cluster = row[0]
		}
		return found, err
	}
	history, err := binlog.ReadHistory(ctx, s.Server)
	if history != nil {
		found.Holds = history.Holds
	}
	return found, err
}
