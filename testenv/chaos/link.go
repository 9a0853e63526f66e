package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// link is a network path that can go bad: a toxiproxy on a loopback port.
type link struct {
	addr string

	mu       sync.Mutex
	upstream string
	proxy    *toxiproxy.Proxy
}

func openLink(upstream string) (*link, error) {
	l := &link{addr: "127.0.0.1:0"}
	if err := l.leadTo(upstream); err != nil {
		return nil, err
	}
	l.addr = l.proxy.Listen
	return l, nil
}

// leadTo drops every connection and starts a sound proxy on the same port. An empty upstream is the
// same as before. Removing a toxic instead can lose bytes from the middle of a stream, which TCP never does.
func (l *link) leadTo(upstream string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.proxy != nil {
		l.proxy.Stop()
	}
	l.upstream = cmp.Or(upstream, l.upstream)
	l.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "chaos", l.addr, l.upstream)
	return l.proxy.Start()
}

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.proxy.Stop()
	return nil
}

func (l *link) addToxic(spec string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(spec))
	return err
}

// links go bad together.
type links []*link

// some returns all of the links, or one.
func (ls links) some(d dice) links {
	if at := d.IntN(len(ls)); d.oneIn(2) {
		return ls[at : at+1]
	}
	return ls
}

func (ls links) addrs() (addrs []string) {
	for _, l := range ls {
		addrs = append(addrs, l.addr)
	}
	return addrs
}

func (ls links) leadTo(upstream string) (err error) {
	for _, l := range ls {
		err = errors.Join(err, l.leadTo(upstream))
	}
	return err
}

// poison applies a toxic to requests or to replies, for less than a lease or for more.
func (ls links) poison(ctx context.Context, d dice, toxic, attributes string) error {
	stream := []string{"upstream", "downstream"}[d.IntN(2)]
	for _, l := range ls {
		if err := l.addToxic(fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, toxic, stream, attributes)); err != nil {
			return err
		}
	}
	return errors.Join(sleep(ctx, d.between(200*time.Millisecond, 2*lease)), ls.leadTo(""))
}

// cut closes open connections, and new ones at once.
func (ls links) cut(ctx context.Context, d dice) error {
	return ls.poison(ctx, d, "timeout", `{"timeout":1}`)
}

// silence swallows what is sent and keeps the connections open.
func (ls links) silence(ctx context.Context, d dice) error {
	return ls.poison(ctx, d, "timeout", `{"timeout":0}`)
}

func (ls links) slow(ctx context.Context, d dice) error {
	latency := 50 + d.IntN(500)
	return ls.poison(ctx, d, "latency", fmt.Sprintf(`{"latency":%d,"jitter":%d}`, latency, latency/2))
}
