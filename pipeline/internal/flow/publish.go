package flow

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// publishPages serves like pages as one batch.
func (ls *Lanes) publishPages(ctx context.Context, l *lane, pages []page) error {
	t, filling := l.queue.target, pages[0].filling
	originOf := func(string) model.Origin { return pages[0].origin }
	var read, unread []string
	var documents []model.Document
	now, _ := ls.open.now()
	for _, p := range pages {
		if p.documents == nil {
			unread = append(unread, p.ids...)
			continue
		}
		for i, id := range p.ids {
			if l.reads.mayHaveRead(t, id, p.began) {
				unread = append(unread, id)
				continue
			}
			l.reads.note(t, id, now) // a row that has moved can be in another page too
			read, documents = append(read, id), append(documents, p.documents[i])
		}
	}
	if err := ls.publish(ctx, t, read, documents, originOf, filling); err != nil {
		return err
	}
	if err := ls.readAndPublish(ctx, l, unread, originOf, filling); err != nil {
		return err
	}
	for _, p := range pages {
		p.receipt.release()
	}
	return nil
}

func (ls *Lanes) readAndPublish(ctx context.Context, l *lane, ids []string, originOf func(id string) model.Origin, filling bool) error {
	t := l.queue.target
	publish := l.queue.withVectors(ctx, originOf, func(ids []string, documents []model.Document) error {
		return ls.publish(ctx, t, ids, documents, originOf, filling)
	})
	return t.Read(ctx, model.Page{IDs: ids}, func(ids []string, documents []model.Document) error {
		if now, open := ls.open.now(); open { // a page that opens later is read later
			for _, id := range ids {
				l.reads.note(t, id, now)
			}
		}
		return publish(ids, documents)
	})
}

func (ls *Lanes) publish(ctx context.Context, t *target.Target, ids []string, documents []model.Document, originOf func(id string) model.Origin, filling bool) error {
	if len(ids) == 0 {
		return nil
	}
	version, err := ls.stamper.Next()
	if err != nil {
		return err
	}
	events := make([]model.Event, 0, len(ids))
	for i, document := range documents {
		event := model.Event{Op: model.Put, Index: t.Index, ID: ids[i], Version: version, Body: document.Body, Routing: document.Routing}
		event.Origin = originOf(event.ID)
		event.Origin.Vectors = model.VectorWork{}
		switch {
		case document.Failure != "":
			event.Op, event.Body = model.Fail, []byte(document.Failure)
		case document.Body == nil && filling, document.Unknown != "":
			continue
		case document.Body == nil:
			event.Op = model.Delete
		}
		events = append(events, event)
	}
	ls.counters.Work.AddEach(events, model.TableWork{Read: 1})
	if err := t.Track("write documents", ids, func() error { return ls.outlet.Publish(ctx, events) }); err != nil {
		ls.interrupted.Store(true)
		return err
	}
	ls.published.Add(int64(len(events)))
	return nil
}
