package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/watermark"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// rig is one test's topic and group on a real broker.
type rig struct {
	*testing.T
	ctx     context.Context
	options Options
	admin   *Transport
}

func newRig(t *testing.T, partitions int) *rig {
	t.Parallel()
	broker, err := testenv.SharedKafka(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return newRigOn(t, broker.Addr(), partitions)
}

func newRigOn(t *testing.T, broker string, partitions int) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	name := "test-" + rand.Text()
	r := &rig{T: t, ctx: ctx, options: Options{
		Brokers: []string{broker}, Topic: name, Group: name, Partitions: partitions,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}}
	r.admin = r.transport()
	t.Cleanup(r.deleteTopic)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) wantError(err, target error) {
	r.Helper()
	if !errors.Is(err, target) {
		r.Fatalf("got error %v, want %v", err, target)
	}
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for !done() {
		if async.Sleep(r.ctx, 10*time.Millisecond) != nil {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) await(what string, done <-chan struct{}) {
	r.Helper()
	select {
	case <-done:
	case <-r.ctx.Done():
		r.Fatalf("gave up waiting until %s", what)
	}
}

// transport stands for a process: it shares nothing with the others.
func (r *rig) transport() *Transport {
	r.Helper()
	t, err := New(r.options)
	r.must(err)
	r.Cleanup(t.Close)
	return t
}

// leader is a publisher with versions to issue.
type leader struct {
	model.Publisher
	rig     *rig
	stamper *watermark.Stamper
	lost    bool
}

// lead opens the topic after previous, which may be nil.
func (r *rig) lead(epoch watermark.Epoch, previous *leader) *leader {
	r.Helper()
	var state model.TransportState
	if previous != nil {
		state = previous.State()
	}
	p, lost, err := r.transport().Open(r.ctx, epoch, state)
	r.must(err)
	return &leader{Publisher: p, rig: r, stamper: watermark.NewStamper(epoch), lost: lost}
}

func (l *leader) events(ids ...string) []model.Event {
	version, err := l.stamper.Next()
	if err != nil {
		l.rig.Error(err)
	}
	events := make([]model.Event, len(ids))
	for i, id := range ids {
		events[i] = model.Event{Op: model.Put, Index: "items-000001", ID: id, Version: version, Body: fmt.Appendf(nil, `{"id":%q}`, id)}
	}
	return events
}

func (l *leader) put(ids ...string) {
	l.rig.Helper()
	l.rig.must(l.Publish(l.rig.ctx, l.events(ids...)))
}

func (l *leader) settle() {
	l.rig.Helper()
	l.rig.must(l.AwaitSinks(l.rig.ctx))
}

// wantUnsettled requires that a wait, given time for many polls, does not succeed.
func (l *leader) wantUnsettled() {
	l.rig.Helper()
	backlog, err := l.Backlog(l.rig.ctx)
	l.rig.must(err)
	if backlog.Events == 0 {
		l.rig.Fatalf("the backlog is %+v, want events in it", backlog)
	}
	ctx, cancel := context.WithTimeout(l.rig.ctx, 300*time.Millisecond)
	defer cancel()
	l.rig.wantError(l.AwaitSinks(ctx), context.DeadlineExceeded)
}

func numbered(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

// recorder is a sink, for any number of partitions and processes.
type recorder struct {
	// before runs ahead of each Apply, and may block or fail it.
	before func(ctx context.Context, stillOwner func(context.Context) error) error
	// beforeGap does the same for ReportGap.
	beforeGap func(ctx context.Context) error

	mu      sync.Mutex
	applied []model.Event
	gaps    []string
}

func (s *recorder) Apply(ctx context.Context, events []model.Event, stillOwner func(context.Context) error) error {
	if s.before != nil {
		if err := s.before(ctx, stillOwner); err != nil {
			return err
		}
	}
	if err := stillOwner(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = append(s.applied, events...)
	return nil
}

func (*recorder) ExpectLateWrites() {}

func (s *recorder) ReportGap(ctx context.Context, reason string) error {
	if s.beforeGap != nil {
		if err := s.beforeGap(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaps = append(s.gaps, reason)
	return nil
}

func (s *recorder) seen() (events []model.Event, gaps []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.applied), slices.Clone(s.gaps)
}

func (s *recorder) ids() (ids []string) {
	events, _ := s.seen()
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

// want requires just these ids, in this order, and so many gaps.
func (r *rig) want(s *recorder, gaps int, ids ...string) {
	r.Helper()
	if _, reported := s.seen(); !slices.Equal(s.ids(), ids) || len(reported) != gaps {
		r.Fatalf("applied %q with gaps %q, want %q with %d", s.ids(), reported, ids, gaps)
	}
}

// consume starts a sink process, and returns the way to stop it.
func (r *rig) consume(s *recorder) (stop func()) { return r.consumeBy(r.transport(), s) }

func (r *rig) consumeBy(t *Transport, s *recorder) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	ended := make(chan error, 1)
	go func() { ended <- t.Consume(ctx, func() model.Sink { return s }) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			r.Errorf("Consume ended with %v", err)
		}
	})
	r.Cleanup(stop)
	return stop
}

// members returns the size of the group once it is at rest, or else -1.
func (r *rig) members() int {
	res, err := r.admin.client.DescribeGroups(r.ctx, &kafkago.DescribeGroupsRequest{GroupIDs: []string{r.options.Group}})
	if err != nil || res.Groups[0].GroupState != "Stable" && res.Groups[0].GroupState != "Empty" {
		return -1
	}
	return len(res.Groups[0].Members)
}

func (r *rig) committed() position {
	r.Helper()
	var commits []position
	r.must(r.admin.retry(r.ctx, "read the commit", func() (err error) {
		commits, err = r.admin.commits(r.ctx, []int{0})
		return err
	}))
	return commits[0]
}

// forceCommit stores a position for partition 0 of a group without members.
func (r *rig) forceCommit(offset int64, metadata string) {
	r.Helper()
	r.must(r.admin.retry(r.ctx, "commit", func() error {
		res, err := r.admin.client.OffsetCommit(r.ctx, &kafkago.OffsetCommitRequest{
			GroupID: r.options.Group, GenerationID: -1,
			Topics: map[string][]kafkago.OffsetCommit{r.options.Topic: {{Offset: offset, Metadata: metadata}}},
		})
		if err != nil {
			return err
		}
		return res.Topics[r.options.Topic][0].Error
	}))
}

// inject writes to partition 0 behind the leader's back.
func (r *rig) inject(records kafkago.RecordReader) {
	r.Helper()
	r.untilPartitions(func(n int) bool { return n > 0 })
	client, disconnect := r.admin.newClient()
	defer disconnect()
	r.must(r.admin.retry(r.ctx, "await the partition", func() error {
		_, err := r.admin.logOffsets(r.ctx, kafkago.LastOffset, []int{0})
		return err
	}))
	res, err := client.Produce(r.ctx, &kafkago.ProduceRequest{Topic: r.options.Topic, RequiredAcks: kafkago.RequireAll, Records: records})
	r.must(err)
	r.must(res.Error)
}

func withHeader(key, value string) kafkago.RecordReader {
	return kafkago.NewRecordReader(kafkago.Record{
		Key: kafkago.NewBytes([]byte("x")), Value: kafkago.NewBytes([]byte("{}")), Headers: []kafkago.Header{{Key: key, Value: []byte(value)}},
	})
}

func (r *rig) untilPartitions(wanted func(int) bool) {
	r.Helper()
	r.until("the broker knows of the change to the topic", func() bool {
		l, err := r.admin.freshLayout(r.ctx)
		return err == nil && wanted(l.partitions)
	})
}

func (r *rig) createTopic(settings map[string]string) {
	r.Helper()
	config := kafkago.TopicConfig{Topic: r.options.Topic, NumPartitions: r.options.Partitions, ReplicationFactor: 1}
	for name, value := range settings {
		config.ConfigEntries = append(config.ConfigEntries, kafkago.ConfigEntry{ConfigName: name, ConfigValue: value})
	}
	r.must(r.admin.createTopic(r.ctx, r.admin.client, config, false))
	r.untilPartitions(func(n int) bool { return n > 0 })
}

func (r *rig) deleteTopic() {
	r.Helper()
	client, disconnect := r.admin.newClient()
	defer disconnect()
	res, err := client.DeleteTopics(r.ctx, &kafkago.DeleteTopicsRequest{Topics: []string{r.options.Topic}})
	r.must(err)
	if err := res.Errors[r.options.Topic]; !unknownPartition(err) {
		r.must(err)
	}
	r.untilPartitions(func(n int) bool { return n == 0 })
}

func (r *rig) growTopic(count int) {
	r.Helper()
	res, err := r.admin.client.CreatePartitions(r.ctx, &kafkago.CreatePartitionsRequest{
		Topics: []kafkago.TopicPartitionsConfig{{Name: r.options.Topic, Count: int32(count)}},
	})
	r.must(err)
	r.must(res.Errors[r.options.Topic])
	r.untilPartitions(func(n int) bool { return n == count })
}
