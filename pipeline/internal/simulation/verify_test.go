package simulation

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// The generation that has lost the alias is slow to take a change, and no barrier waits for it.
func TestVerifyWhileTheAliasMoves(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.before("Fetch", func() {
			s.rebuild(definition())
			s.locked(func() { s.cluster.indexes[model.Generation{Alias: alias, Number: 1}.Index()].blocked = true })
			time.Sleep(5 * time.Second)
			s.set("a", row{})
		})
		report, err := s.client.node.Verify(s.ctx, alias, func(model.Job) {})
		s.must(err)
		if report.Differences() > 0 {
			s.t.Errorf("verify finds %+v, though the served index is right", report.Samples)
		}
	})
}
