//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// subject is one kind of index, with what the turns on it share.
type subject struct {
	data  *dataset
	index indexKind
	// standing is the first pipeline that was loaded. It stays for the turns that need a full index.
	standing *pipeline
	ceiling  *ceiling
}

func (b *bench) load(data *dataset, kind indexKind, way route) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		return b.newPipeline(turn, data, kind).load(ctx, turn, way)
	}
}

func (b *bench) loadBy(binary product.Binary, data *dataset, kind indexKind) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, data, kind)
		p.cli.Binary = binary
		return p.load(ctx, turn, inProcess)
	}
}

// loadToStand is a first load that becomes the subject's standing pipeline, if it has none.
func (b *bench) loadToStand(of *subject, way route) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		if of.standing != nil {
			return b.load(of.data, of.index, way)(ctx, turn)
		}
		p := b.newPipeline(&b.scope, of.data, of.index)
		s, err := p.load(ctx, turn, way)
		if err == nil {
			of.standing = p
		}
		return s, err
	}
}

func (b *bench) standing(ctx context.Context, of *subject) (p *pipeline, err error) {
	if of.standing == nil {
		progress("loading an index to start from")
		_, err = b.turn(ctx, b.loadToStand(of, inProcess))
	}
	return of.standing, err
}

// loadAndRestart is a first load, and then a start with nothing to do.
func (b *bench) loadAndRestart(data *dataset, kind indexKind) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, data, kind)
		var before, after int
		if err := execute(ctx, b.admin, "FLUSH STATUS"); err != nil { // sets Max_used_connections to those that are open
			return sample{}, err
		}
		const most = "SHOW GLOBAL STATUS LIKE 'Max_used_connections'"
		if err := b.admin.QueryRowContext(ctx, most).Scan(new(string), &before); err != nil {
			return sample{}, err
		}
		s, err := p.load(ctx, turn, inProcess)
		if err != nil {
			return s, err
		}
		if err := b.admin.QueryRowContext(ctx, most).Scan(new(string), &after); err != nil {
			return s, err
		}
		restart, err := p.runOnce(ctx, turn, inProcess)
		if err != nil {
			return s, err
		}
		var state json.RawMessage
		err = b.engine.call(ctx, http.MethodGet, "/tidemark-"+p.name+"/_source/state", nil, &state)
		s.Connections, s.RestartSeconds, s.StateBytes = after-before, restart.Seconds, len(state)
		return s, err
	}
}

// verify relies on the command's exit status, which is 3 if it finds a difference.
func (b *bench) verify(ctx context.Context, turn *scope) (sample, error) {
	p, err := b.standing(ctx, &b.flat)
	if err != nil {
		return sample{}, err
	}
	if _, err := p.sync(ctx, turn); err != nil {
		return sample{}, err
	}
	return p.timeCommand(ctx, turn, "verify")
}

// wait is `tidemark wait`, which alone would outlast a leader that has died.
func (p *pipeline) wait(ctx context.Context, leader *child, flags ...string) error {
	if err := leader.awaitLog(ctx, "leading"); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-leader.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	_, err := p.cli.Succeed(ctx, append([]string{"wait", "--timeout", p.b.turnTimeout.String()}, flags...)...)
	return errors.Join(leader.alive(), err)
}
