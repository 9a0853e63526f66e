package randomshop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// maxDepth bounds the trees, which also keeps loops out of them.
const maxDepth = 6

// refusals are the errors of a change that breaks a unique or a foreign key.
var refusals = []uint16{1062, 1451, 1452, 1761, 1762}

// Load gives the tables their first rows, with times long past.
func (s *Shop) Load(ctx context.Context, tx *sql.Tx) error {
	for _, t := range tables {
		for range t.rows {
			if _, err := s.attempt(ctx, tx, t, s.insert); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, "UPDATE "+t.name+" SET updated_at = '2020-01-01'"); err != nil {
			return err
		}
	}
	return nil
}

// Change makes one change and returns its statement. The tables take turns. If polled
// is set, it is one that polling sees: no row goes, or leaves a document for another.
func (s *Shop) Change(ctx context.Context, tx *sql.Tx, polled bool) (statement string, err error) {
	for statement == "" && err == nil {
		if len(s.due) == 0 {
			s.due = append(slices.Clone(tables), categories, products)
			s.Shuffle(len(s.due), func(i, j int) { s.due[i], s.due[j] = s.due[j], s.due[i] })
		}
		t := s.due[0]
		// A second change can take away the path by which the first is looked up.
		s.again = s.last.table != nil && s.oneIn(3)
		if s.again {
			t = s.last.table
		} else {
			s.due = s.due[1:]
		}
		if polled && t.key == nil {
			continue
		}
		own := t.own
		if polled {
			own = slices.DeleteFunc(slices.Clone(own), func(c column) bool { return !s.pollable(t, c.name) })
		}
		kinds := []func(*table) string{s.insert, s.update(plainColumns[:5]), s.update(plainColumns)}
		if len(own) > 0 {
			kinds = append(kinds, s.update(own), s.update(own))
		}
		if !polled {
			kinds = append(kinds, s.delete)
		}
		statement, err = s.attempt(ctx, tx, t, pick(s.dice, kinds...))
	}
	return statement, err
}

// Sweep sets a column that some include reads, in about a third of its table's rows.
// A change to one row at random seldom meets a given column in a document.
func (s *Shop) Sweep(ctx context.Context, tx *sql.Tx, polled bool) (statement string, err error) {
	for statement == "" && err == nil {
		c := pick(s.dice, s.read...)
		if c.table.isUnique(c.column) || polled && !s.pollable(c.table, c.column) {
			continue
		}
		statement, err = s.attempt(ctx, tx, c.table, func(t *table) string {
			values := slices.DeleteFunc(slices.Clone(t.own[0].values), func(string) bool { return !s.oneIn(3) })
			s.tried = row{t, pick(s.dice, t.own[0].values...)}
			list := strings.Join(append(values, s.tried.value), ", ")
			return fmt.Sprintf("UPDATE %s SET %s WHERE %s IN (%s)", t.name, s.assignment(t, t.column(c.column)), t.own[0].name, list)
		})
	}
	return statement, err
}

// pollable reports whether polling sees all that a change to the column does.
func (s *Shop) pollable(t *table, column string) bool {
	return t.key != nil && !t.isUnique(column) && !s.placing[t.name+"."+column]
}

func (t *table) isUnique(column string) bool {
	return slices.Contains(slices.Concat(t.key, slices.Concat(t.unique...)), column)
}

// attempt tries statements until one changes a row, and returns that. It may give up, and return "".
func (s *Shop) attempt(ctx context.Context, tx *sql.Tx, t *table, next func(*table) string) (string, error) {
	for range 30 {
		statement := next(t)
		changed, err := try(ctx, tx, t, statement)
		if err != nil {
			return "", fmt.Errorf("%s: %w", statement, err)
		}
		if changed {
			s.last = s.tried
			return statement, nil
		}
	}
	return "", nil
}

func try(ctx context.Context, tx *sql.Tx, t *table, statement string) (changed bool, _ error) {
	if t == categories {
		if _, err := tx.ExecContext(ctx, "SAVEPOINT attempt"); err != nil {
			return false, err
		}
	}
	result, err := tx.ExecContext(ctx, statement)
	if refused, ok := errors.AsType[*mysql.MySQLError](err); ok && slices.Contains(refusals, refused.Number) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if rows, err := result.RowsAffected(); rows == 0 || t != categories {
		return rows > 0, err
	}
	for _, tree := range trees {
		var tooDeep bool
		query := "SELECT COUNT(*) > 0 FROM categories c0"
		for level := range maxDepth {
			query += fmt.Sprintf(" JOIN categories c%d ON c%[1]d.%s = c%d.%s", level+1, tree.referenced[0], level, tree.columns[0])
		}
		if err := tx.QueryRowContext(ctx, query).Scan(&tooDeep); err != nil {
			return false, err
		}
		if tooDeep {
			_, err := tx.ExecContext(ctx, "ROLLBACK TO attempt")
			return false, err
		}
	}
	return true, nil
}

// row is the rows of a table that have a value in its first column.
type row struct {
	table *table
	value string
}

func (s *Shop) assignment(t *table, c column) string {
	value := pick(s.dice, c.values...)
	if c.nullable() && s.oneIn(7) {
		value = "NULL"
	}
	if c.name == t.own[0].name {
		s.tried = row{t, value}
	}
	return c.name + " = " + value
}

func (s *Shop) insert(t *table) string {
	var assignments []string
	for _, c := range t.columns() {
		assignments = append(assignments, s.assignment(t, c))
	}
	return "INSERT INTO " + t.name + " SET " + strings.Join(assignments, ", ")
}

func (s *Shop) update(among []column) func(*table) string {
	return func(t *table) string {
		where, c := s.someRows(t), pick(s.dice, among...)
		assignments := s.assignment(t, c)
		if other := pick(s.dice, among...); other.name != c.name && s.oneIn(3) {
			assignments += ", " + s.assignment(t, other)
		}
		return "UPDATE " + t.name + " SET " + assignments + where
	}
}

func (s *Shop) delete(t *table) string { return "DELETE FROM " + t.name + s.someRows(t) }

func (s *Shop) someRows(t *table) string {
	s.tried = s.last
	if !s.again {
		s.tried = row{t, pick(s.dice, t.own[0].values...)}
	}
	return " WHERE " + t.own[0].name + " <=> " + s.tried.value
}
