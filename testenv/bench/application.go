//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Documents come in blocks of consecutive ids. A row that many documents share, and that
// writers change, has one block. So a write alters as many documents at every size.
const (
	blockSize = 20
	// smallGroups is how many tags have one block each, and how many categories. Theirs are the first blocks.
	smallGroups = 10
)

// application is a schema, its index, and the writes that it makes every day.
type application struct {
	// tables creates and fills them. It can read @documents, @block and @groups.
	tables []string
	index  indexKind
	mix    []writeKind
}

// target is what a write is about.
type target int

const (
	noDocument target = iota
	oneDocument
	newDocument
	// oneBlock is the row that a block of documents refers to, such as their author.
	oneBlock
	smallTag
	smallCategory
)

// writeKind is one statement of a mix.
type writeKind struct {
	perThousand int
	target      target
	// alters is set if the target's documents change, come or go.
	alters bool
	// sql has {id} for the target, and {n} for a number that no other write has.
	sql string
}

// write is one commit.
type write struct {
	sql string
	// ids are the documents of its target.
	ids    []string
	alters bool
}

// categoryTree has 4 categories at the top, 16 below them, and 64 leaves with the ids 21 to 84. The small ones are from 101.
var categoryTree = []string{
	`CREATE TABLE categories (id INT PRIMARY KEY, parent_id INT, name VARCHAR(40) NOT NULL, KEY (parent_id))`,
	`INSERT INTO categories WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 100 + @groups)
		SELECT n, CASE WHEN n > 100 THEN 5 WHEN n > 4 THEN (n - 1) DIV 4 END, CONCAT('c', n) FROM s WHERE n NOT BETWEEN 85 AND 100`,
}

// These are SQL. The first gives the numbers n from 1 to @documents, and the others are about document n.
const (
	eachDocument = `WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < @documents)`
	itsBlock     = `((n - 1) DIV @block + 1)`
	itsCategory  = `IF(` + itsBlock + ` BETWEEN @groups + 1 AND 2 * @groups, 100 + ` + itsBlock + ` - @groups, 21 + n % 64)`
	// Every document has one of four common tags, whose ids follow those of the small ones.
	itsTags = `CONCAT_WS(',', IF(` + itsBlock + ` <= @groups, ` + itsBlock + `, NULL), @groups + 1 + n % 4)`
)

// categoryTrail walks up from each category.
const categoryTrail = `
  WITH RECURSIVE trail AS (
    SELECT id AS category_id, parent_id, name, 0 AS height FROM categories
    UNION ALL
    SELECT t.category_id, c.parent_id, c.name, t.height + 1 FROM trail t JOIN categories c ON c.id = t.parent_id)`

// categoryJoins is an oracle's way to the same.
const categoryJoins = ` JOIN categories c3 ON c3.id = p.category_id JOIN categories c2 ON c2.id = c3.parent_id JOIN categories c1 ON c1.id = c2.parent_id`

func (b *bench) fillApplication(ctx context.Context, d *dataset) error {
	db, err := b.connect(d.name)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1) // the settings are the session's
	settings := fmt.Sprintf("SET sql_log_bin = 0, foreign_key_checks = 0, cte_max_recursion_depth = %d, @documents = %d, @block = %d, @groups = %d",
		d.rows+1000, d.rows, blockSize, smallGroups)
	return errors.Join(execute(ctx, db, append([]string{settings}, d.application.tables...)...), db.Close())
}

// planner draws writes. No two of one turn have a document in common, so that none can hide another.
type planner struct {
	data   *dataset
	random *rand.Rand
	// blocks are from the lower half of the ids, and documents from the upper. Each is used once.
	blocks, documents        []int
	writes, tags, categories int
}

func newPlanner(d *dataset, seed uint64) *planner {
	p := &planner{data: d, random: rand.New(rand.NewPCG(seed, 0))}
	between := func(first, last int) []int {
		ids := p.random.Perm(max(0, last-first+1))
		for i := range ids {
			ids[i] += first
		}
		return ids
	}
	p.blocks, p.documents = between(2*smallGroups+1, d.rows/2/blockSize), between(d.rows/2+1, d.rows)
	return p
}

// plan returns about so many writes, with at least one of each kind.
func (p *planner) plan(count int) (writes []write, _ error) {
	tags, categories := p.tags, p.categories
	for _, kind := range p.data.application.mix {
		for range max(1, count*kind.perThousand/1000) {
			w, err := p.next(kind)
			if err != nil {
				return nil, err
			}
			writes = append(writes, w)
		}
	}
	if max(p.tags-tags, p.categories-categories) > smallGroups {
		return nil, errors.New("a turn would change one tag or category twice; use fewer -seconds")
	}
	p.random.Shuffle(len(writes), func(i, j int) { writes[i], writes[j] = writes[j], writes[i] })
	return writes, nil
}

func (p *planner) next(kind writeKind) (write, error) {
	if len(p.blocks) == 0 || len(p.documents) == 0 {
		return write{}, errors.New("each write needs documents of its own; use more -large-rows, or fewer -seconds or -runs")
	}
	p.writes++
	var id int
	var ids []string
	switch kind.target {
	case noDocument:
	case oneDocument:
		id, p.documents = p.documents[0], p.documents[1:]
		ids = []string{strconv.Itoa(id)}
	case newDocument:
		id = p.data.rows + p.writes
		ids = []string{strconv.Itoa(id)}
	case oneBlock:
		id, p.blocks = p.blocks[0], p.blocks[1:]
		ids = idsOfBlock(id)
	case smallTag:
		id, p.tags = 1+p.tags%smallGroups, p.tags+1
		ids = idsOfBlock(id)
	case smallCategory:
		id, p.categories = 101+p.categories%smallGroups, p.categories+1
		ids = idsOfBlock(smallGroups + id - 100)
	}
	sql := strings.NewReplacer("{id}", strconv.Itoa(id), "{n}", strconv.Itoa(p.writes)).Replace(kind.sql)
	return write{sql: sql, ids: ids, alters: kind.alters}, nil
}

func idsOfBlock(block int) []string {
	ids := make([]string, blockSize)
	for i := range ids {
		ids[i] = strconv.Itoa((block-1)*blockSize + i + 1)
	}
	return ids
}
