package chaos

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
)

// index is one index of the pipeline, and the rows behind it.
type index struct {
	workload
	alias string
	// routings has every routing that a document can have, or is empty.
	routings []string
	// share is the part of the run's row changes that its workload makes. It is 0 if another index has the writer.
	share float64
	// generations are those that were compared at the last quiet point.
	generations []string
	// claimed is set once the round has rebuilt or deleted the index.
	claimed atomic.Bool
}

func (x *index) claim() bool { return x.claimed.CompareAndSwap(false, true) }

// workload is the tables of one index, and the writer that changes them. A later write to
// a document hides the loss of an earlier one, so it keeps two kinds of row. A few hot ones
// change all the time, which makes races. Cold ones change once between two quiet points at
// most, and every step has some, so a lost transaction stays lost until it is looked for.
type workload interface {
	// definition is the index's entry in the configuration.
	definition() string
	// oracle is called only while the writer rests.
	oracle() []oracle.Query
	// beginRound is told the least time that the round will take.
	beginRound(time.Duration)
	// step changes some rows and counts them. When it returns no commit is in doubt.
	step(context.Context) (rows int64, _ error)
	// watched returns the ids that are likeliest to go wrong.
	watched() []string
	// mayReturn is whether a copy of the document may rightly be deleted and then written again.
	mayReturn(id string) bool
}

// indexOf returns the index that a generation belongs to, or nil.
func (w *world) indexOf(generation string) *index {
	for _, x := range w.indexes {
		if strings.HasPrefix(generation, x.alias) {
			return x
		}
	}
	return nil
}
