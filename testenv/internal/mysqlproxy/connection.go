package mysqlproxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"

	"golang.org/x/sync/errgroup"
)

const (
	headerSize = 4 // three bytes of length and one of sequence
	comQuery   = 0x03
	markOK     = 0x00
	markEOF    = 0xfe
	markError  = 0xff
	offersTLS  = 0x08 // in the second byte of the capabilities
)

var errCut = errors.New("connection cut")

// connection relays one client. The protocol is strictly request and reply, so the
// first bytes from the server after a query are that query's answer.
type connection struct {
	proxy          *Proxy
	client, server net.Conn
	// onReply hands a caught query's rule to the side that will see its reply.
	onReply chan armedRule
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) error {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return errors.Join(err, client.Close())
	}
	c := connection{proxy: p, client: client, server: server, onReply: make(chan armedRule, 1)}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.relayRequests(ctx) })
	group.Go(func() error { return c.relayReplies(ctx) })
	<-ctx.Done()
	p.note(errors.Join(client.Close(), server.Close()))
	return group.Wait()
}

func (c connection) relayRequests(ctx context.Context) error {
	requests := bufio.NewReader(c.client)
	var other net.Conn
	for {
		packet, err := readPacket(requests)
		if err != nil {
			return err
		}
		var rule armedRule
		// Only a command has sequence number 0; the handshake's packets do not.
		if len(packet) > headerSize && packet[3] == 0 && packet[headerSize] == comQuery {
			rule = c.proxy.catch(queryText(packet))
		}
		destination := c.server
		switch rule.Action {
		case Hold:
			if !rule.trap.Hold(ctx) {
				return errCut
			}
		case Cut:
			rule.trap.Spring()
			return errCut
		case Fail:
			rule.trap.Spring()
			destination, packet = c.client, errorPacket(interrupted)
		case TimeOut:
			rule.trap.Spring()
			destination, packet = c.client, errorPacket(timedOut)
		case Divert:
			rule.trap.Spring()
			if other == nil {
				if other, err = c.openOther(ctx, rule.To); err != nil {
					return err
				}
			}
			destination, packet = other, queryPacket(queryText(packet))
		case HoldReply, CutReply:
			c.onReply <- rule
		}
		if _, err := destination.Write(packet); err != nil {
			return err
		}
	}
}

func (c connection) relayReplies(ctx context.Context) error {
	replies := bufio.NewReaderSize(c.server, 64<<10)
	if err := c.relayGreeting(replies); err != nil {
		return err
	}
	for {
		if _, err := replies.Peek(1); err != nil {
			return err
		}
		select {
		case rule := <-c.onReply:
			if rule.Action == CutReply {
				defer rule.trap.Spring()
				return c.relayFirstRow(replies)
			}
			if !rule.trap.Hold(ctx) {
				return errCut
			}
		default:
		}
		if _, err := io.CopyN(c.client, replies, int64(replies.Buffered())); err != nil {
			return err
		}
	}
}

// relayGreeting takes the offer of TLS out of the server's first packet, so that the client's queries can be read.
func (c connection) relayGreeting(replies *bufio.Reader) error {
	packet, err := readPacket(replies)
	if err != nil {
		return err
	}
	// The version's text is followed by its zero, the connection's id, 8 bytes of salt, a filler and the capabilities.
	if greeting := packet[headerSize:]; greeting[0] != markError {
		greeting[bytes.IndexByte(greeting, 0)+15] &^= offersTLS
	}
	_, err = c.client.Write(packet)
	return err
}

// relayFirstRow relays a result's column definitions and at most one row, and
// never its end.
func (c connection) relayFirstRow(replies *bufio.Reader) error {
	packet, err := readPacket(replies)
	if err != nil {
		return err
	}
	if packet[headerSize] == markOK || packet[headerSize] == markError {
		return errCut
	}
	partial := packet
	// Past 250 columns the count takes more bytes, and the cut merely comes earlier.
	for range int(packet[headerSize]) + 1 {
		if packet, err = readPacket(replies); err != nil {
			return err
		}
		if packet[headerSize] != markEOF {
			partial = append(partial, packet...)
		}
	}
	if _, err := c.client.Write(partial); err != nil {
		return err
	}
	return errCut
}

// readPacket returns one packet with its header.
func readPacket(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	packet := make([]byte, headerSize+(int(header[0])|int(header[1])<<8|int(header[2])<<16))
	_, err = io.ReadFull(r, packet)
	return packet, err
}

func queryText(packet []byte) string {
	text := packet[headerSize+1:]
	// Clients that support query attributes put an empty list of them first.
	if len(text) >= 2 && text[0] == 0 && text[1] == 1 {
		text = text[2:]
	}
	return string(text)
}

const (
	// interrupted is error 1317, which is what KILL QUERY produces; timedOut is 3024.
	interrupted = "\xff\x25\x05#70100Query execution was interrupted"
	timedOut    = "\xff\xd0\x0b#HY000Query execution was interrupted, maximum statement execution time exceeded"
)

func errorPacket(payload string) []byte {
	return append([]byte{byte(len(payload)), 0, 0, 1}, payload...)
}
