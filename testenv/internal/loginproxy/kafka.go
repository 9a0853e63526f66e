package loginproxy

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
)

const (
	saslHandshake    = 17
	apiVersions      = 18
	saslAuthenticate = 36
	loginFailed      = 58
)

var bigEndian = binary.BigEndian

// Kafka puts TLS and a SASL mechanism of one message in front of a lone broker.
func Kafka(target string, secure *tls.Config, admit func(mechanism string, message []byte) error) (*Proxy, error) {
	return start(target, func(p *Proxy, plain, server net.Conn) error {
		client := tls.Server(plain, secure)
		if err := authenticate(client, server, admit); err != nil {
			return err
		}
		// Clients go where the broker says that it is.
		theirs, ours := advertised(target), advertised(p.Addr())
		return relay(copier(server, client), func() error {
			for {
				reply, err := readFrame(server)
				if err != nil {
					return err
				}
				if err := writeFrame(client, bytes.ReplaceAll(reply, theirs, ours)); err != nil {
					return err
				}
			}
		})
	})
}

func advertised(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return bigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

func authenticate(client, server io.ReadWriter, admit func(string, []byte) error) error {
	var mechanism string
	for {
		request, err := readFrame(client)
		if err != nil {
			return err
		}
		kind, version, id := bigEndian.Uint16(request), bigEndian.Uint16(request[2:]), request[4:8]
		body := request[10+bigEndian.Uint16(request[8:]):] // past the client's name
		var reply []byte
		switch kind {
		case apiVersions:
			if err = writeFrame(server, request); err == nil {
				reply, err = readFrame(server)
			}
		case saslHandshake:
			mechanism = string(body[2:])
			reply = slices.Concat(id, []byte{0, 0, 0, 0, 0, 1}, body) // no error, and a list of one
		case saslAuthenticate:
			code, refusal := byte(0), admit(mechanism, body[4:])
			if refusal != nil {
				code = loginFailed
			}
			// No message, no challenge and, from version 1, no lifetime.
			reply = slices.Concat(id, []byte{0, code, 0xff, 0xff, 0, 0, 0, 0}, make([]byte, 8*version))
			return errors.Join(refusal, writeFrame(client, reply))
		default:
			err = fmt.Errorf("a request of kind %d came before the login", kind)
		}
		if err != nil {
			return err
		}
		if err := writeFrame(client, reply); err != nil {
			return err
		}
	}
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, bigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func writeFrame(w io.Writer, frame []byte) error {
	_, err := w.Write(append(bigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	return err
}
