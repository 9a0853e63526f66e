package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/poll"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	exitRefused = 2
	// Variants past this many make a product's document a listed failure.
	defaultArrayLimit = 10_000
	// firstExploding is above every id that the catalogue's writer uses.
	firstExploding = 1_000_000_000
)

// createStaging gives a server an empty copy of each table, so that the pipeline's file fits another database too.
func (s *database) createStaging(ctx context.Context) error {
	var copies string
	err := s.db().QueryRowContext(ctx, `SELECT COALESCE(GROUP_CONCAT('CREATE TABLE staging.', table_name, ' LIKE shop.', table_name, ';' SEPARATOR ''), '')
		FROM information_schema.tables WHERE table_schema = 'shop'`).Scan(&copies)
	if err != nil {
		return err
	}
	return s.primary.Load().exec(ctx, "CREATE DATABASE staging;"+copies+"GRANT SELECT ON staging.* TO search")
}

// withFile returns the command with an edited copy of its configuration.
func (w *world) withFile(command product.Command, edit func(string) string) (product.Command, error) {
	config, err := os.ReadFile(filepath.Join(command.Dir, "tidemark.yaml"))
	if err != nil {
		return command, err
	}
	if command.Dir, err = os.MkdirTemp(w.dir, "mistake-"); err != nil {
		return command, err
	}
	return command, os.WriteFile(filepath.Join(command.Dir, "tidemark.yaml"), []byte(edit(string(config))), 0o600)
}

// refused requires a command to end with a refusal that names the way on. Another fault may first make it fail otherwise.
func (w *world) refused(ctx context.Context, command product.Command, wayOn string, args ...string) error {
	return poll.Until(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, patience/2)
		defer cancel()
		result, err := command.Run(limited, args...)
		w.note("%s: status %d: %.600s", args, result.ExitCode, result.Stderr)
		switch {
		case limited.Err() != nil && ctx.Err() == nil, err == nil && result.ExitCode == 0:
			w.report.violation(notRefused, 1, fmt.Sprintf("%s, which needs %s", args, wayOn))
		case err != nil || result.ExitCode != exitRefused || !strings.Contains(result.Stderr, wayOn):
			return errors.Join(err, fmt.Errorf("%s: status %d: %s", args, result.ExitCode, result.Stderr))
		}
		return nil
	})
}

func (w *world) useAnotherDatabase(ctx context.Context, d dice) error {
	command, err := w.withFile(w.operator, strings.NewReplacer(`/shop"`, `/staging"`).Replace)
	if err != nil {
		return err
	}
	alias := w.indexes[d.IntN(len(w.indexes))].alias
	commands := [][]string{{"run"}, {"run", "--once"}, {"rebuild", alias, "--force"}, {"verify", alias, "--repair", "--force"}, {"destroy", "--yes"}}
	return w.refused(ctx, command, "apply --new-source", commands[d.IntN(len(commands))]...)
}

// useStaleFile starts a process whose file lacks a server, or has one lead whose file wants hardly any products.
func (w *world) useStaleFile(ctx context.Context, d dice) error {
	if len(w.databases) > 1 && d.oneIn(2) {
		first := fmt.Sprintf(`%s: "mysql://%s/shop", `, w.databases[0].name, w.databases[0].links[0].addr)
		command, err := w.withFile(w.operator, strings.NewReplacer(first, "").Replace)
		if err != nil {
			return err
		}
		return w.refused(ctx, command, "apply --prune", "run")
	}
	return onMember(w.leadWithStaleFile)(w, ctx, d)
}

func (w *world) leadWithStaleFile(m *member, ctx context.Context, d dice) (err error) {
	current := m.command
	if m.command, err = w.withFile(current, strings.NewReplacer("table: products,", "table: products, where: id < 10,").Replace); err != nil {
		return err
	}
	if err := m.restart(ctx, d); err != nil {
		return err
	}
	// The others take turns with it, so it may never get the lease.
	for range 2 * len(w.members) {
		leader := w.leader.Load()
		if leader != nil && leader != m && leader.busy.TryLock() {
			err = leader.restart(ctx, d)
			leader.busy.Unlock()
		}
		if err := errors.Join(err, sleep(ctx, lease/2)); err != nil {
			return err
		}
		if leader == m {
			w.note("%s led with a stale file", m.name)
			break
		}
	}
	m.command = current
	return m.restart(ctx, d)
}

// lockTable changes a product under LOCK TABLES, so the change is logged while its row cannot be read.
func (w *world) lockTable(ctx context.Context, d dice) error {
	hold := d.between(lease/2, 2*lease)
	return w.betweenTransactions(ctx, fmt.Sprintf("LOCK TABLES products WRITE; UPDATE products SET stock = stock + 1 ORDER BY id LIMIT 1; DO SLEEP(%.1f); UNLOCK TABLES", hold.Seconds()))
}

// explodeDocument gives a product more variants than a document may have, until that is listed as a failure.
func (w *world) explodeDocument(ctx context.Context, _ dice) error {
	id := firstExploding + int(w.explosions.Add(1))*2*defaultArrayLimit
	err := w.betweenTransactions(ctx, fmt.Sprintf(`INSERT INTO products (id, sku, title, description, category_id, price, stock, status, attributes)
		VALUES (%d, 'SKU-%[1]d', 'Popular', 'In every size.', 1, 9.95, 0, 'active', '{}')`, id))
	if err != nil {
		return err
	}
	var variants []string
	for n := range defaultArrayLimit + 1 {
		variants = append(variants, fmt.Sprintf("(%d, %d, 0, 'M', 0)", id+n, id))
	}
	if err := w.betweenTransactions(ctx, "INSERT INTO variants (id, product_id, position, size, stock) VALUES "+strings.Join(variants, ",")); err != nil {
		return err
	}
	err = poll.Until(ctx, func() error {
		failures, err := w.operator.Failures(ctx)
		if !slices.ContainsFunc(failures, func(f product.Failure) bool { return f.ID == fmt.Sprint(id) }) {
			return errors.Join(err, sleep(ctx, lease/4), fmt.Errorf("product %d is not listed as a failure", id))
		}
		return nil
	})
	return errors.Join(err, w.betweenTransactions(ctx, fmt.Sprintf("DELETE FROM variants WHERE product_id = %d", id)))
}

// betweenTransactions runs statements on the catalogue's server while that stays up and its writer rests.
func (w *world) betweenTransactions(ctx context.Context, statements string) error {
	s := w.catalogue.server
	s.busy.Lock()
	defer s.busy.Unlock()
	w.catalogue.writing.Lock()
	defer w.catalogue.writing.Unlock()
	for {
		_, err := s.db().ExecContext(ctx, fmt.Sprintf("SET lock_wait_timeout = %d; %s; SET lock_wait_timeout = %d", ddlLockWait, statements, writerLockWait))
		if err == nil || !s.blameTidemark(fmt.Errorf("%.100s: %w", statements, err)) {
			return err
		}
	}
}
