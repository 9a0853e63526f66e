package watch

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	// maxImages and maxImageBytes bound one query.
	maxImages, maxImageBytes = 1000, 256 << 10
	// maxAnswerBytes bounds what is remembered, at so many more for each answer.
	maxAnswerBytes, bytesPerAnswer = 4 << 20, 100
	// Every index waits for a batch's tests. So they get this long, and a locked table is left alone for as long.
	testPatience = 5 * time.Second
)

// Tester has MySQL evaluate row tests. It remembers the answers, since rows of a table tend to have the same few.
// One goroutine may use it at a time.
type Tester struct {
	log     *slog.Logger
	answers map[question]string
	bytes   int
	// locked has when each table was last found locked.
	locked map[*schema.Table]time.Time
}

type question struct {
	query *Query
	image string
}

// NewTester returns one that knows no answers.
func NewTester(log *slog.Logger) *Tester {
	return &Tester{log: log, answers: map[question]string{}, locked: map[*schema.Table]time.Time{}}
}

// Sift finds the changes that can alter no document, and so Take leaves out. One that MySQL gives no clean answer for stays.
func (s *StaleSet) Sift(t *Tester) {
	if len(s.untested) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), testPatience)
	defer cancel()
	byTest := map[*RowTest][]Change{}
	for c := range s.untested {
		byTest[c.Test] = append(byTest[c.Test], c)
	}
	t.askTogether(ctx, byTest)
	for test, changes := range byTest {
		for _, c := range t.harmless(ctx, test, changes) {
			s.untested[c].harmless = true
		}
		if t.bytes > maxAnswerBytes {
			t.answers, t.bytes = map[question]string{}, 0
		}
	}
	s.countIgnored(&s.rows)
}

// harmless returns those of one test's changes that do not matter.
func (t *Tester) harmless(ctx context.Context, test *RowTest, changes []Change) (harmless []Change) {
	conditions, values := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		if c.Existed {
			conditions[c.Before] = true
		}
		if c.Exists {
			conditions[c.After] = true
		}
	}
	t.ask(ctx, test, &test.Conditions, conditions)
	var passing []Change
	for _, c := range changes {
		before, beforeKnown := t.passes(test, c.Existed, c.Before)
		after, afterKnown := t.passes(test, c.Exists, c.After)
		switch {
		case !beforeKnown || !afterKnown || before != after:
		case !before:
			harmless = append(harmless, c)
		case c.Altered:
		case c.OldValues == c.NewValues:
			harmless = append(harmless, c)
		default:
			passing, values[c.OldValues], values[c.NewValues] = append(passing, c), true, true
		}
	}
	t.ask(ctx, test, &test.Values, values)
	for _, c := range passing {
		before, beforeKnown := t.answers[question{&test.Values, c.OldValues}]
		after, afterKnown := t.answers[question{&test.Values, c.NewValues}]
		if beforeKnown && afterKnown && before == after {
			harmless = append(harmless, c)
		}
	}
	return harmless
}

func (t *Tester) passes(test *RowTest, exists bool, image string) (passes, known bool) {
	if !exists || len(test.Conditions.Columns) == 0 {
		return exists, true
	}
	answer, known := t.answers[question{&test.Conditions, image}]
	return answer == string(appendAnswer(nil, []byte(passed))), known
}

// ask gets the answers that are not known yet, as far as it can.
func (t *Tester) ask(ctx context.Context, test *RowTest, q *Query, wanted map[string]bool) {
	images := slices.DeleteFunc(slices.Collect(maps.Keys(wanted)), func(image string) bool {
		_, known := t.answers[question{q, image}]
		return known || len(q.Columns) == 0
	})
	for len(images) > 0 && time.Since(t.locked[test.table]) > testPatience {
		count := 0
		for size := 0; count < min(len(images), maxImages) && size < maxImageBytes; count++ {
			size += len(images[count])
		}
		answers, err := test.evaluate(ctx, q, images[:count])
		if errors.Is(err, model.ErrLocked) {
			t.locked[test.table] = time.Now()
		}
		if err != nil {
			// MySQL's words may quote a value, which logs must not show.
			_, rejected := conn.Rejected(err)
			t.log.Debug("changed rows could not be tested, so their documents are read", "table", test.table.Name.String(),
				"warned", errors.Is(err, conn.ErrWarned), "rejected", rejected, "locked", errors.Is(err, model.ErrLocked), "late", ctx.Err() != nil)
		}
		for image, answer := range answers {
			t.answers[question{q, image}] = answer
			t.bytes += len(image) + len(answer) + bytesPerAnswer
		}
		images = images[count:]
	}
}

// evaluate returns an answer for each image. Two are equal only if the query's values are.
func (test *RowTest) evaluate(ctx context.Context, q *Query, images []string) (map[string]string, error) {
	rows, err := rowimage.Table(test.table, q.Columns, images)
	if err != nil {
		return nil, err
	}
	answers := make(map[string]string, len(images))
	query := "SELECT /* tidemark:test */ " + rowimage.Position + ", " + q.list + " FROM " + rows + " AS tidemark_images WHERE " + test.server.Guard()
	err = test.server.Strictly(ctx, test.session, query, func(row conn.Row) error {
		position, err := strconv.Atoi(string(row[0]))
		var answer []byte
		for _, value := range row[1:] {
			answer = appendAnswer(answer, value)
		}
		answers[images[position]] = string(answer)
		return err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// appendAnswer keeps values apart, and NULL from any other.
func appendAnswer(dst, value []byte) []byte {
	if value == nil {
		return append(dst, ':')
	}
	return append(append(strconv.AppendInt(dst, int64(len(value)), 10), ':'), value...)
}
