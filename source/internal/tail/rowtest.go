package tail

import (
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// boundTest is a RowTest with its columns found in the layout.
type boundTest struct{ whole, pinned, conditions, values columns }

func (t *table) findTest(test *watch.RowTest) boundTest {
	if test == nil {
		return boundTest{}
	}
	return boundTest{t.find(test.Whole), t.find(test.Pinned), t.find(test.Conditions.Columns), t.find(test.Values.Columns)}
}

// awaited are the tests that the row being read awaits in one plan.
type awaited struct {
	plan  int
	tests []*watch.Untested
	// matters is set if the row has an effect on the plan whatever they say.
	matters bool
}

func (a *awaited) reset(plan int) { a.plan, a.tests, a.matters = plan, a.tests[:0], false }

// countAwaited runs after the last of a plan's watches.
func (r *reader) countAwaited() {
	if len(r.awaited.tests) > 0 && !r.awaited.matters {
		r.gathering().CountRow(r.awaited.tests)
	}
}

// gathererFor returns where the effects of a change go. now is after, with what that leaves out.
func (r *reader) gathererFor(w *boundWatch, rows *binlog.Rows, before, after, now binlog.Image) watch.Gatherer {
	if w.plan != r.awaited.plan { // a plan's watches follow each other
		r.countAwaited()
		r.awaited.reset(w.plan)
	}
	if w.Test != nil {
		if change, testable := r.changeOf(w, rows, before, after, now); testable {
			untested := r.gathering().IfItMatters(w.plan, change)
			r.awaited.tests = append(r.awaited.tests, untested)
			return untested
		}
	}
	r.awaited.matters = true
	return r.gathering()
}

// changeOf fails if the change matters whatever MySQL would say of it.
func (r *reader) changeOf(w *boundWatch, rows *binlog.Rows, before, after, now binlog.Image) (_ watch.Change, testable bool) {
	test, c := &w.test, watch.Change{Test: w.Test, Existed: before != nil, Exists: after != nil}
	if c.Existed && len(test.pinned.key) > 0 && (!c.Exists || changed(before, after, test.pinned.positions...)) {
		return c, false
	}
	c.Altered = !c.Existed || !c.Exists || w.AnyUpdate || changed(before, after, test.whole.positions...) || changed(before, after, w.cursor) && w.scanning()
	if !c.Altered && changed(before, after, test.values.positions...) {
		var encoded bool
		c.OldValues, c.NewValues, encoded = r.encodeImages(test.values, rows, before, now)
		c.Altered = !encoded
	}
	if len(test.conditions.key) == 0 {
		return c, !c.Altered
	}
	c.Before, c.After, testable = r.encodeImages(test.conditions, rows, before, now)
	return c, testable
}

// encodeImages gives "" for an image that is nil.
func (r *reader) encodeImages(c columns, rows *binlog.Rows, before, after binlog.Image) (_, _ string, ok bool) {
	var encoded [2]string
	for i, image := range [2]binlog.Image{before, after} {
		if image == nil {
			continue
		}
		r.encoded, ok = rowimage.Append(r.encoded[:0], rows, image, c.key, c.positions)
		if !ok {
			return "", "", false
		}
		encoded[i] = string(r.encoded)
	}
	return encoded[0], encoded[1], true
}
