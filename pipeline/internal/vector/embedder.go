package vector

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

const (
	// callsAtOnce is how many requests one model is sent side by side. One more is kept for live texts, so that a load never has them all.
	callsAtOnce = 4
	// maxIdleBytes bounds the answers that are kept though no document waits for them or has them on their way.
	maxIdleBytes = 16 << 20
	// bytesPerText is about what a text's records take.
	bytesPerText = 400
	// assumedLength stands in estimates of memory for that of a model's vectors, until it is known.
	assumedLength = 1536
	logInterval   = 5 * time.Second
)

// Embedder has a process's texts embedded, each once, and remembers the latest answers. It outlives terms, so that
// the end of one wastes no call.
type Embedder struct {
	models model.Embedders
	log    *slog.Logger

	// mu also guards the claims of every Attacher.
	mu     sync.Mutex
	texts  map[int64]*text
	queues map[model.EmbeddingModel]*queue
	// idle has the answered texts that nothing claims, the longest unused first.
	idle               list.List
	idleBytes, maxIdle int
}

// NewEmbedder returns an embedder that does nothing until it is given texts.
func NewEmbedder(models model.Embedders, log *slog.Logger) *Embedder {
	return &Embedder{models: models, log: log, texts: map[int64]*text{}, queues: map[model.EmbeddingModel]*queue{}, maxIdle: maxIdleBytes}
}

// ShareRate says how many processes capture in the present term, and so share the models' rate caps.
func (e *Embedder) ShareRate(processes int) {
	if e.models != nil {
		e.models.ShareRate(processes)
	}
}

// text is queued, sent or answered. It is forgotten only when no claim has it.
type text struct {
	input
	answer
	answered bool
	claims   map[*claim]struct{}
	// place is its element of line, which is a queue's or the idle one. Both are nil if it is in none.
	line  *list.List
	place *list.Element
}

// moveTo puts the text at the end of a line, or with nil in none.
func (t *text) moveTo(line *list.List) {
	if t.line != nil {
		t.line.Remove(t.place)
	}
	t.line, t.place = line, nil
	if line != nil {
		t.place = line.PushBack(t)
	}
}

func (t *text) bytes() int { return bytesPerText + 4*len(t.numbers) + len(t.refusal) }

// claim is one document's need of some texts. It keeps their answers in memory until it is released.
type claim struct {
	id      string
	urgency model.Urgency
	size    int
	texts   []*text
	// unanswered counts down, and ready is called at zero, under the lock.
	unanswered int
	ready      func(*claim)
	published  bool
	// overdue is when a claim that still waits shows that the model does not keep up.
	overdue time.Time
}

// queue is the texts that wait for one model.
type queue struct {
	model            model.EmbeddingModel
	urgent, backfill list.List
	// callers counts the goroutines, and backfilling those with a batch from backfill.
	callers, backfilling int
	length               int

	// failure is the error of the latest call, and failingSince the time of the first in a row.
	failure              error
	failingSince, logged time.Time
	backOff              *backoff.ExponentialBackOff
	notBefore, answered  time.Time
}

func (e *Embedder) queueOf(m model.EmbeddingModel) *queue {
	if e.queues[m] == nil {
		e.queues[m] = &queue{model: m, length: cmp.Or(m.Dimensions, assumedLength), backOff: retry.NewBackOff()}
	}
	return e.queues[m]
}

// recall gives a draft the answers that are in memory. With again, refusals are asked again.
func (e *Embedder) recall(d *draft, again bool) {
	for _, in := range d.missing() {
		t := e.texts[in.hash]
		switch {
		case t == nil || !t.answered:
		case again && t.refusal != "":
			e.wake(t)
			delete(e.texts, in.hash)
		default:
			d.answers[in.hash] = t.answer
			if t.line != nil {
				t.line.MoveToBack(t.place)
			}
		}
	}
}

// wake takes a text out of the idle line, if it is there.
func (e *Embedder) wake(t *text) {
	if t.line == &e.idle {
		e.idleBytes -= t.bytes()
		t.moveTo(nil)
	}
}

// hold gives a claim its texts, and queues those that are new.
func (e *Embedder) hold(c *claim, inputs []input) {
	for _, in := range inputs {
		t := e.texts[in.hash]
		if t == nil {
			t = &text{input: in, claims: map[*claim]struct{}{}}
			e.texts[in.hash] = t
			t.moveTo(&e.queueOf(in.model).backfill)
		}
		if _, repeated := t.claims[c]; repeated {
			continue
		}
		e.wake(t)
		t.claims[c], c.texts = struct{}{}, append(c.texts, t)
		if t.answered {
			continue
		}
		c.unanswered++
		q := e.queueOf(t.model)
		if c.urgency == model.Urgent && t.line == &q.backfill {
			t.moveTo(&q.urgent)
		}
		if q.callers < callsAtOnce || q.callers == callsAtOnce && t.line == &q.urgent {
			q.callers++
			go e.call(q)
		}
	}
	if c.unanswered == 0 {
		c.ready(c)
	}
}

// release lets go of a claim's texts. One that is still queued, and that no other document needs, is not sent.
func (e *Embedder) release(c *claim) {
	for _, t := range c.texts {
		delete(t.claims, c)
		switch {
		case len(t.claims) > 0 || e.texts[t.hash] != t:
		case t.answered:
			e.keepIdle(t)
		case t.line != nil:
			t.moveTo(nil)
			delete(e.texts, t.hash)
		}
	}
	c.texts = nil
}

func (e *Embedder) keepIdle(t *text) {
	t.moveTo(&e.idle)
	for e.idleBytes += t.bytes(); e.idleBytes > e.maxIdle; {
		oldest := e.idle.Front().Value.(*text)
		e.wake(oldest)
		delete(e.texts, oldest.hash)
	}
}

// call sends batches until the queue is empty. The end of a term does not cut a request off, since it is paid for.
func (e *Embedder) call(q *queue) {
	for {
		batch, from, pause := e.take(q, max(1, e.models.BatchSize(q.model)))
		if pause > 0 {
			time.Sleep(min(pause, time.Second)) // the queue may empty meanwhile
			continue
		} else if batch == nil {
			return
		}
		texts := make([]string, len(batch))
		for i, t := range batch {
			texts[i] = t.text
		}
		results, err := e.models.Embed(context.Background(), q.model, texts)
		e.settle(q, batch, from, results, err)
	}
}

// take returns the next batch and its line, or how long to pause. With neither, the caller must end.
func (e *Embedder) take(q *queue, size int) (batch []*text, from *list.List, pause time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if from = &q.urgent; from.Len() == 0 {
		from = &q.backfill
	}
	if from.Len() == 0 || from == &q.backfill && q.backfilling == callsAtOnce {
		q.callers--
		return nil, nil, 0
	}
	if pause = time.Until(q.notBefore); pause > 0 {
		return nil, nil, pause
	}
	if from == &q.backfill {
		q.backfilling++
	}
	for from.Len() > 0 && len(batch) < size {
		t := from.Front().Value.(*text)
		t.moveTo(nil)
		batch = append(batch, t)
	}
	return batch, from, 0
}

// settle takes a call's answers, and queues its other texts again.
func (e *Embedder) settle(q *queue, batch []*text, from *list.List, results []model.Embedded, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if from == &q.backfill {
		q.backfilling--
	}
	for i, t := range batch {
		switch {
		case i < len(results) && (results[i].Vector != nil || results[i].Refusal != ""):
			q.answered, q.length = time.Now(), cmp.Or(len(results[i].Vector), q.length)
			e.accept(t, answer{numbers: results[i].Vector, refusal: results[i].Refusal})
			continue
		case len(t.claims) == 0:
			delete(e.texts, t.hash)
		case t.isUrgent():
			t.moveTo(&q.urgent)
		default:
			t.moveTo(from)
		}
		if err == nil {
			err = errors.New("the model left a text unanswered")
		}
	}
	e.noteOutcome(q, err)
}

func (t *text) isUrgent() bool {
	for c := range t.claims {
		if c.urgency == model.Urgent {
			return true
		}
	}
	return false
}

func (e *Embedder) accept(t *text, a answer) {
	t.answer, t.answered, t.text = a, true, ""
	if len(t.claims) == 0 {
		e.keepIdle(t)
	}
	for c := range t.claims {
		c.unanswered--
		if c.unanswered == 0 {
			c.ready(c)
		}
	}
}

func (e *Embedder) noteOutcome(q *queue, err error) {
	now := time.Now()
	if q.failure == nil {
		q.failingSince = now
		q.backOff.Reset()
	}
	q.failure = err
	if err == nil {
		return
	}
	if now.After(q.notBefore) { // calls that fail side by side count once
		q.notBefore = now.Add(q.backOff.NextBackOff())
	}
	// The client would wait as well, but with a batch in hand, which a live text could then not pass.
	if asked, is := errors.AsType[*model.EmbedderError](err); is && now.Add(asked.RetryAfter).After(q.notBefore) {
		q.notBefore = now.Add(asked.RetryAfter)
	}
	if now.Sub(q.logged) > logInterval {
		q.logged = now
		e.log.Warn("cannot embed texts; their documents keep their old vectors meanwhile", "error", err)
	}
}
