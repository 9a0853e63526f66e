package plan

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// checkEngine refuses a table unless every change to it is known to be logged under its name.
func (p *Plan) checkEngine(ctx context.Context, key string, t *schema.Table) error {
	if t.Transactional {
		return nil
	}
	convert := "run ALTER TABLE " + t.Name.SQL() + " ENGINE=InnoDB"
	if !p.Polled {
		switch followed, err := p.follows(ctx, t.Engine); {
		case err != nil:
			return err
		case !followed:
			return model.Mistake(key, "table %s has engine %s, whose changes cannot be followed in the binlog", t.Name, t.Engine).
				Fix("name the table that stores the rows, set mysql.mode to poll, or %s", convert)
		case t.Engine == "MYISAM":
			p.notice(key, convert, "%s is not an InnoDB table, so reads of it are not from one snapshot, "+
				"and a write through a MERGE table that the user cannot see is missed", t.Name)
			return nil
		}
	}
	p.notice(key, convert, "%s is not an InnoDB table, so reads of it are not from one snapshot", t.Name)
	return nil
}

func (p *Plan) follows(ctx context.Context, engine string) (bool, error) {
	switch engine {
	case "MYISAM", "ARIA", "ARCHIVE", "CSV":
		return true, nil
	case "MEMORY": // the server logs that a restart emptied it
		return true, nil
	case "BLACKHOLE": // it never has a row
		return true, nil
	case "ROCKSDB", "TOKUDB": // their commits become visible late, and only InnoDB's rows are probed
		variables, err := p.Server.Variables(ctx, "gtid_mode")
		return p.Server.MariaDB || variables["gtid_mode"] == "ON", err
	}
	return false, nil
}

// watchMerges follows writes to the step's table that are logged under the name of a MERGE table.
func (p *Plan) watchMerges(ctx context.Context, s *step) (err error) {
	if s.merges, err = p.Catalog.Merges(ctx, s.table); err != nil {
		return err
	}
	for _, merge := range s.merges {
		w := s.ownWatch()
		// The two tables' columns correspond by position, and watches find them by name.
		if !slices.Equal(merge.Layout.Names(), s.table.Layout.Names()) {
			reconcile := &Effect{Reconcile: s.table.Name.String() + " may have been changed through " + merge.Name.String()}
			w = &Watch{Inserts: true, Deletes: true, AnyUpdate: true, Old: []*Effect{reconcile}, New: []*Effect{reconcile}}
		}
		w.Table = merge
		p.watches = append(p.watches, w)
	}
	return nil
}
