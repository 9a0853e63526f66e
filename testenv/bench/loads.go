//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

type turnFunc = func(context.Context, *scope) (sample, error)

// subject is one kind of index over the shop, with what the turns on it share.
type subject struct {
	index indexKind
	// standing is the first pipeline that was loaded. It stays for the turns that need a full index.
	standing *pipeline
	ceiling  *ceiling
}

func (b *bench) load(of *subject, way route) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		if of.standing != nil {
			return b.newPipeline(turn, b.shop, of.index).load(ctx, turn, way)
		}
		p := b.newPipeline(&b.scope, b.shop, of.index)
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
		_, err = b.turn(ctx, trial{run: b.load(of, inProcess)})
	}
	return of.standing, err
}

func (b *bench) loadByKey(kind indexKind, way route) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, b.shop, kind)
		p.byKey = true
		return p.load(ctx, turn, way)
	}
}

func (b *bench) loadOnce(kind indexKind, binary product.Binary) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, b.shop, kind)
		p.cli.Binary = binary
		return p.load(ctx, turn, inProcess)
	}
}

func (b *bench) loadLarge(way route) turnFunc {
	return func(ctx context.Context, turn *scope) (s sample, err error) {
		if b.large == nil {
			if b.large, err = b.loadDataset(ctx, b.ScaleRows, false); err != nil {
				return s, err
			}
		}
		return b.newPipeline(turn, b.large, flatIndex).load(ctx, turn, way)
	}
}

func (b *bench) snapshotToKafka(ctx context.Context, turn *scope) (sample, error) {
	return b.newPipeline(turn, b.shop, flatIndex).load(ctx, turn, intoKafka)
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

// sinks is a first load by a capture process and n sinks. The sample's first process is the capture.
func (b *bench) sinks(n int) turnFunc {
	const partitions = 6 // shared evenly by one, two or three
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, b.shop, flatIndex)
		if err := p.configure(turn, throughKafka); err != nil {
			return sample{}, err
		}
		if err := b.broker.client(turn).create(ctx, p.topic, partitions); err != nil {
			return sample{}, err
		}
		var sinks []*child
		for range n {
			sink, err := p.start(turn, "run", "--role", "sink")
			if err != nil {
				return sample{}, err
			}
			sinks = append(sinks, sink)
		}
		for _, sink := range sinks {
			if err := sink.awaitLog(ctx, "applying events from Kafka"); err != nil {
				return sample{}, err
			}
		}
		s, err := b.measure(ctx, b.Rows, func(m *meter) error {
			capture, err := p.start(turn, "run", "--role", "capture")
			if err != nil {
				return err
			}
			m.children = append(m.children, capture)
			return p.wait(ctx, capture)
		}, sinks...)
		if err != nil {
			return s, err
		}
		s.CPU = append(s.CPU[n:], s.CPU[:n]...)
		s.Detail = fmt.Sprintf("CPU of each sink %.2f s", s.CPU[1:])
		return s, errors.Join(p.requireNoReconcile(ctx), p.check(ctx, turn, throughKafka, b.Rows))
	}
}

// wait is `tidemark wait`, which alone would outlast a leader that has died.
func (p *pipeline) wait(ctx context.Context, leader *child) error {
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
	_, err := p.cli.Succeed(ctx, "wait", "--timeout", p.b.turnTimeout.String())
	return errors.Join(leader.alive(), err)
}
