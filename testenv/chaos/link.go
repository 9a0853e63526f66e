package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// link is a network path that can go bad: a toxiproxy on a loopback port.
type link struct {
	addr, upstream string
	proxy          *toxiproxy.Proxy
}

func openLink(upstream string) (*link, error) {
	l := &link{addr: "127.0.0.1:0", upstream: upstream}
	if err := l.reset(); err != nil {
		return nil, err
	}
	l.addr = l.proxy.Listen
	return l, nil
}

// reset drops every connection and starts a sound proxy on the same port. Removing
// a toxic instead can lose bytes from the middle of a stream, which TCP never does.
func (l *link) reset() error {
	if l.proxy != nil {
		l.proxy.Stop()
	}
	l.proxy = toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "chaos", l.addr, l.upstream)
	return l.proxy.Start()
}

func (l *link) Close() error {
	l.proxy.Stop()
	return nil
}

// poison applies a toxic to requests or to replies, for less than a lease or for more.
func (l *link) poison(ctx context.Context, d dice, toxic, attributes string) error {
	stream := []string{"upstream", "downstream"}[d.IntN(2)]
	spec := fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, toxic, stream, attributes)
	if _, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(spec)); err != nil {
		return err
	}
	return errors.Join(sleep(ctx, d.between(200*time.Millisecond, 2*lease)), l.reset())
}

// cut closes open connections, and new ones at once.
func (l *link) cut(ctx context.Context, d dice) error {
	return l.poison(ctx, d, "timeout", `{"timeout":1}`)
}

// silence swallows what is sent and keeps the connections open.
func (l *link) silence(ctx context.Context, d dice) error {
	return l.poison(ctx, d, "timeout", `{"timeout":0}`)
}

func (l *link) slow(ctx context.Context, d dice) error {
	latency := 50 + d.IntN(500)
	return l.poison(ctx, d, "latency", fmt.Sprintf(`{"latency":%d,"jitter":%d}`, latency, latency/2))
}
