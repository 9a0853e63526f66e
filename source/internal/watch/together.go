package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// maxTestsTogether bounds the columns of one query.
const maxTestsTogether = 128

// askTogether has one query evaluate the conditions of all tests over the same columns, as the indexes of a
// for_each have. Whatever it leaves unanswered, each test asks for itself.
func (t *Tester) askTogether(ctx context.Context, byTest map[*RowTest][]Change) {
	type kind struct {
		server  *conn.Server
		session conn.Override
		table   schema.Name
		columns string
	}
	tests, images := map[kind][]*RowTest{}, map[kind]map[string]bool{}
	for test, changes := range byTest {
		unknown := t.unknownImages(test, changes)
		if len(unknown) == 0 {
			continue
		}
		k := kind{test.server, test.session, test.table.Name, strings.Join(test.Conditions.Columns.Names(), "\x00")}
		if images[k] == nil {
			images[k] = map[string]bool{}
		}
		tests[k] = append(tests[k], test)
		for _, image := range unknown {
			images[k][image] = true
		}
	}
	for k, alike := range tests {
		wanted := slices.Collect(maps.Keys(images[k]))
		if len(alike) == 1 || len(wanted) > maxImages || len(strings.Join(wanted, "")) > maxImageBytes {
			continue
		}
		for some := range slices.Chunk(alike, maxTestsTogether) {
			t.evaluateTogether(ctx, some, wanted)
		}
	}
}

func (t *Tester) unknownImages(test *RowTest, changes []Change) (images []string) {
	for _, c := range changes {
		if _, known := t.passes(test, c.Existed, c.Before); !known {
			images = append(images, c.Before)
		}
		if _, known := t.passes(test, c.Exists, c.After); !known {
			images = append(images, c.After)
		}
	}
	return images
}

// evaluateTogether keeps no answer of a query that fails or warns. The tests then meet that error one by one, and log it.
func (t *Tester) evaluateTogether(ctx context.Context, tests []*RowTest, images []string) {
	first := tests[0]
	rows, err := rowimage.Table(first.table, first.Conditions.Columns, images)
	if err != nil || time.Since(t.locked[first.table]) <= testPatience {
		return
	}
	conditions := strings.Join(lists.Map(tests, func(test *RowTest) string { return test.Conditions.list }), ", ")
	query := "SELECT /* tidemark:test */ " + rowimage.Position + ", " + conditions + " FROM " + rows + " AS tidemark_images WHERE " + first.server.Guard()
	answers := map[question]string{}
	err = first.server.Strictly(ctx, first.session, query, func(row conn.Row) error {
		position, err := strconv.Atoi(string(row[0]))
		for i, test := range tests {
			answers[question{&test.Conditions, images[position]}] = string(appendAnswer(nil, row[1+i]))
		}
		return err
	})
	if errors.Is(err, model.ErrLocked) {
		t.locked[first.table] = time.Now()
	}
	if err != nil {
		return
	}
	for q, answer := range answers {
		t.answers[q] = answer
		t.bytes += len(q.image) + len(answer) + bytesPerAnswer
	}
}
