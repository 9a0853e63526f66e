package generation

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// RemoveDuplicates takes the alias of a live generation off the other generations, and copies of
// them, that have come back with it. It returns a FatalError if the cluster does not allow that.
func RemoveDuplicates(ctx context.Context, cluster model.Cluster, live model.Generation) error {
	for tried := false; ; tried = true {
		indexes, err := cluster.Describe(ctx, live.Alias)
		if err != nil {
			return err
		}
		others := state.Duplicates(indexes, live.Index())
		if others == nil {
			return nil
		}
		if tried {
			return &model.FatalError{Err: fmt.Errorf("%s also leads to %s, whose documents searches find too; lift any block on that index, and DELETE /%s/_alias/%[1]s",
				live.Alias, strings.Join(others, " and "), others[0])}
		}
		if err := cluster.FixAliases(ctx, live); err != nil {
			return err
		}
	}
}
