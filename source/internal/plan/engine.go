package plan

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// checkEngine refuses a table unless every change to it is known to be logged under its name.
func (b *binder) checkEngine(ctx context.Context, key string, t *schema.Table) error {
	if t.Transactional {
		return nil
	}
	convert := "run " + t.Alter("ENGINE=InnoDB")
	if !b.Polled {
		switch followed, err := b.follows(ctx, t.Engine); {
		case err != nil:
			return err
		case !followed:
			return model.Mistake(key, "table %s has engine %s, whose changes cannot be followed in the binlog", t.Name, t.Engine).
				Fix("name the table that stores the rows, set mysql.mode to poll, or %s", convert)
		}
	}
	b.warn(key, convert, "%s is not an InnoDB table, so reads of it are not from one snapshot", t.Name)
	return nil
}

func (b *binder) follows(ctx context.Context, engine string) (bool, error) {
	switch engine {
	case "MYISAM", "ARIA", "ARCHIVE", "CSV":
		return true, nil
	case "MEMORY": // the server logs that a restart emptied it
		return true, nil
	case "BLACKHOLE": // it never has a row
		return true, nil
	case "ROCKSDB", "TOKUDB": // their commits become visible late, and only InnoDB's rows are probed
		variables, err := b.Server.Variables(ctx, "gtid_mode")
		return b.Server.MariaDB || variables["gtid_mode"] == "ON", err
	}
	return false, nil
}
