package sink

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

func verdicts(rejections []model.Rejection) string {
	var text []string
	for _, r := range rejections {
		text = append(text, fmt.Sprintf("%d:%s", r.Item, [...]string{"again", "refused", "superseded"}[r.Verdict]))
	}
	return strings.Join(text, " ")
}

func TestVersionsOrderWritesAndDeletes(t *testing.T) {
	r := newRig(t)
	index := r.index("", "", field("n", model.FieldInteger))
	const tricky = "current version [3]"
	high := watermark.MaxEpoch.First()
	r.store(put(index, tricky, high, `{"n":1}`), put(index, "same", 8, `{"n":1}`), put(index, "gone", 8, `{"n":1}`), del(index, "gone", 24))

	rejections, err := r.Cluster.Write(r.ctx, []model.Event{
		put(index, tricky, 16, `{"n":2}`), put(index, "same", 8, `{"n":2}`), put(index, "gone", 16, `{"n":2}`),
		del(index, "never there", 8), del(index, tricky, 16),
	})
	must(t, err)
	equal(t, verdicts(rejections), "0:superseded 2:superseded 4:superseded")
	equal(t, []watermark.Version{rejections[0].Current, rejections[1].Current}, []watermark.Version{high, 24})

	stored, err := r.Cluster.Fetch(r.ctx, index, []string{"same", "gone", tricky}, model.FetchOptions{})
	must(t, err)
	equal(t, unnumbered(stored), []model.Stored{{Body: []byte(`{"n":2}`), Version: 8}, {}, {Body: []byte(`{"n":1}`), Version: high}})
}

func TestBadDocumentsAreRefusedAlone(t *testing.T) {
	r := newRig(t)
	index := r.index("", "", field("n", model.FieldInteger))
	long := strings.Repeat("é", 257)
	rejections, err := r.Cluster.Write(r.ctx, []model.Event{
		put(index, "word", 8, `{"n":"many"}`), put(index, "", 8, `{}`), put(index, long, 8, `{}`), put(index, "\xff", 8, `{}`),
		put(index, "empty", 8, ""), put(index, "broken", 8, `{"n":`), put(index, "lines", 8, "{\n\"n\":1}"),
		del(index, long, 16), put(index, long[2:], 8, `{}`),
	})
	must(t, err)
	equal(t, verdicts(rejections), "0:refused 1:refused 2:refused 3:refused 4:refused 5:refused")
	contains(t, rejections[0].Reason, "field [n]", "caused by", "many")
	contains(t, rejections[2].Reason, "514 bytes")

	stored, err := r.Cluster.Fetch(r.ctx, index, []string{"", "lines", long, long[2:], "\xff"}, model.FetchOptions{})
	must(t, err)
	equal(t, unnumbered(stored), []model.Stored{{}, {Body: []byte(`{ "n":1}`), Version: 8}, {}, {Body: []byte(`{}`), Version: 8}, {}})
}

func TestIDsAndSourcesSurviveByteForByte(t *testing.T) {
	r := newRig(t)
	r.alias += "%é+"
	first := r.index(`{"refresh_interval":-1}`, "", field("d", model.FieldNumber))
	second := r.generation(2, "", "")
	must(t, r.Cluster.Create(r.ctx, second, nil))
	const body = `{"d": 12345678901234567890.123456789012345678900,"s":"<\u00e9>"}`
	ids := []string{`"`, `\`, "a\nb\x00\x1f\x7f", "😀\u2028", "../_x?y#z", " ", "<&>"}
	var events []model.Event
	for _, id := range ids {
		events = append(events, put(first, id, 8, body), put(second.Index(), id, 8, body))
	}
	rejections, err := r.Cluster.Write(r.ctx, events)
	must(t, err)
	equal(t, rejections, nil)
	for _, index := range []string{first, second.Index()} {
		stored, err := r.Cluster.Fetch(r.ctx, index, ids, model.FetchOptions{})
		must(t, err)
		equal(t, unnumbered(stored), slices.Repeat([]model.Stored{{Body: []byte(body), Version: 8}}, len(ids)))
		must(t, r.Cluster.Refresh(r.ctx, []string{index}))
		listed, err := r.listAll(index, model.Filter{}, 3)
		must(t, err)
		equal(t, listed, slices.Sorted(slices.Values(ids)))
	}
	equal(t, len(r.describe()), 2)
}

func TestBlockedOrClosedIndexIsTriedAgain(t *testing.T) {
	r := newRig(t)
	index := r.index("", "")
	events := []model.Event{put(index, "1", 8, `{}`), del(index, "2", 8)}
	for _, step := range [][3]string{{"PUT", "/_settings", `{"blocks.write":true}`}, {"POST", "/_close", ""}} {
		r.http(step[0], "/"+index+step[1], step[2])
		rejections, err := r.Cluster.Write(r.ctx, events)
		must(t, err)
		equal(t, verdicts(rejections), "0:again 1:again")
	}
	_, err := r.Cluster.Fetch(r.ctx, index, []string{"1"}, model.FetchOptions{})
	temporary(t, err)
	_, err = r.listAll(index, model.Filter{}, 10)
	temporary(t, err)
	equal(t, len(r.describe()), 1) // closed is not deleted
}

func TestItemVerdicts(t *testing.T) {
	for _, c := range []struct{ result, want string }{
		{`"status":404`, ""},
		{`"status":404,"error":{"type":"index_not_found_exception"}`, "0:again"},
		{`"status":429,"error":{"type":"es_rejected_execution_exception"}`, "0:again"},
		{`"status":503,"error":{"type":"unavailable_shards_exception"}`, "0:again"},
		{`"status":500`, "0:again"},
		{`"status":403,"error":{"type":"security_exception"}`, "0:again"},
		{`"status":200,"error":{"type":"exception"}`, "0:again"},
		{`"status":409,"error":{"type":"version_conflict_engine_exception","reason":"reworded"}`, "0:again"},
		{`"status":400,"error":{"type":"validation_exception","reason":"this action would add [2] shards"}`, "0:again"},
		{`"status":400,"error":{"type":"illegal_argument_exception"}`, "0:refused"},
	} {
		t.Run(c.result, func(t *testing.T) {
			rejections, err := fake(t, always(200, `{"items":[{"delete":{`+c.result+`}}]}`)).Cluster.Write(t.Context(), []model.Event{del("i", "1", 8)})
			must(t, err)
			equal(t, verdicts(rejections), c.want)
		})
	}
}

func TestDoubtfulAnswerIsNeverSuccess(t *testing.T) {
	const ok = `{"index":{"status":201}}`
	events := []model.Event{put("i", "1", 8, `{}`), put("i", "2", 8, `{}`)}
	for _, c := range []struct {
		status int
		reply  string
	}{
		{200, ""}, {200, "{}"}, {200, "null"}, {200, "<html>"}, {200, `{"items":[` + ok + `]}`}, {200, `{"items":[` + ok + "," + ok},
		{200, `{"items":[` + ok + `,{}]}`}, {200, `{"items":[` + ok + `,null]}`}, {200, `{"items":[` + ok + `,{"delete":{"status":200}}]}`},
		{200, `{"items":[` + ok + "," + ok + "," + ok + `]}`}, {302, ""}, {400, `{"error":{"type":"x"}}`}, {401, ""}, {429, ""}, {503, "down"},
	} {
		t.Run(fmt.Sprint(c.status, c.reply), func(t *testing.T) {
			// A success first leaves its results in the pooled buffers.
			var calls atomic.Int32
			client := fake(t, func(string, string) (int, string) {
				if calls.Add(1) == 1 {
					return 200, `{"items":[` + ok + "," + ok + `]}`
				}
				return c.status, c.reply
			})
			_, err := client.Cluster.Write(t.Context(), events)
			must(t, err)
			_, err = client.Cluster.Write(t.Context(), events)
			temporary(t, err)
			equal(t, calls.Load(), 2)
		})
	}
}

func created(n int) string {
	return `{"items":[` + strings.Join(slices.Repeat([]string{`{"index":{"status":201}}`}, n), ",") + `]}`
}

func TestLargeBodiesAreSplitInOrder(t *testing.T) {
	for _, c := range []struct {
		name  string
		limit int
		sizes []int
		want  string
		sent  string
	}{
		{"by the server", 1000, []int{300, 300, 300, 2000, 300}, "3:refused", "0 1|2|4"},
		{"by us", 100 << 20, []int{3 << 20, 3 << 20, 3 << 20, 9 << 20, 1}, "", "0 1|2|3|4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			accepted := make(chan string, len(c.sizes))
			client := fake(t, func(_, body string) (int, string) {
				if len(body) > c.limit {
					return 413, ""
				}
				var ids []string
				for _, rest := range strings.Split(body, `"_id":"`)[1:] {
					ids = append(ids, rest[:1])
				}
				accepted <- strings.Join(ids, " ")
				return 200, created(len(ids))
			})
			var events []model.Event
			for i, size := range c.sizes {
				events = append(events, put("i", strconv.Itoa(i), 8, `{"s":"`+strings.Repeat("x", size)+`"}`))
			}
			rejections, err := client.Cluster.Write(t.Context(), events)
			must(t, err)
			equal(t, verdicts(rejections), c.want)
			var sent []string
			for len(accepted) > 0 {
				sent = append(sent, <-accepted)
			}
			equal(t, strings.Join(sent, "|"), c.sent)
		})
	}
}

// unnumbered leaves out the sequence numbers, which also count the writes that the engine has refused.
func unnumbered(stored []model.Stored) []model.Stored {
	for i := range stored {
		stored[i].Sequence = 0
	}
	return stored
}
