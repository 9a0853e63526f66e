package simulation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func TestOnlyAJobBesideUsersIsHeldBack(t *testing.T) {
	tell(t, func(s *story) {
		for i := range 3000 {
			s.set(fmt.Sprintf("%04d", i), row{exists: true, Brand: 1})
		}
		heldBack := func(changing bool, job func()) (seen bool) {
			done, watched := make(chan struct{}), make(chan struct{})
			go func() {
				defer close(watched)
				for n := 0; ; n++ {
					select {
					case <-done:
						return
					case <-time.After(50 * time.Millisecond):
					}
					if changing {
						s.set("a", row{exists: true, Brand: 1 + n%2})
					}
					s.locked(func() {
						seen = seen || slices.ContainsFunc(s.store.state.Jobs, func(j model.Job) bool { return strings.HasPrefix(j.Waiting, "held back") })
					})
				}
			}()
			job()
			close(done)
			<-watched
			return seen
		}
		if heldBack(true, s.lead) {
			s.t.Error("the first load was held back")
		}
		time.Sleep(time.Minute)
		if heldBack(false, func() { s.rebuild(definition()) }) {
			s.t.Error("a rebuild with no users was held back")
		}
		if !heldBack(true, func() { s.rebuild(definition()) }) {
			s.t.Error("a rebuild beside live changes was not held back")
		}
	})
}
