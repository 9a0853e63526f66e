package loginproxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
)

// MySQL does as RDS does for an IAM account: after TLS it asks for a cleartext password, and gives that to
// admit, with its own address. On the target, the account must have no password.
func MySQL(target string, secure *tls.Config, admit func(address, user, password string) error) (*Proxy, error) {
	return start(target, func(p *Proxy, plain, server net.Conn) error {
		const sslBit, userOffset = 0x08, 32 // the bit is in the second byte of the capabilities
		greeting, err := readPacket(server)
		if err != nil {
			return err
		}
		greeting[bytes.IndexByte(greeting, 0)+15] |= sslBit
		request, err := askPacket(plain, 0, greeting)
		if err != nil {
			return err
		} else if len(request) != userOffset {
			return errors.New("the client did not ask for TLS")
		}
		client := tls.Server(plain, secure)
		hello, err := readPacket(client)
		if err != nil {
			return err
		}
		password, err := askPacket(client, 3, []byte("\xfemysql_clear_password\x00"))
		if err != nil {
			return err
		}
		user, rest, _ := bytes.Cut(hello[userOffset:], []byte{0})
		if err := admit(p.Addr(), string(user), string(bytes.TrimSuffix(password, []byte{0}))); err != nil {
			return errors.Join(err, writePacket(client, 5, []byte("\xff\x15\x04#28000Access denied")))
		}
		// The target gets the client's first answer without TLS and without the hashed password.
		hello[1] &^= sslBit
		answer, err := askPacket(server, 1, slices.Concat(hello[:userOffset], user, []byte{0, 0}, rest[1+int(rest[0]):]))
		if err != nil {
			return err
		}
		if err := writePacket(client, 5, answer); err != nil {
			return err
		}
		return relay(copier(server, client), copier(client, server))
	})
}

func copier(to io.Writer, from io.Reader) func() error {
	return func() error {
		_, err := io.Copy(to, from)
		return err
	}
}

func askPacket(c io.ReadWriter, sequence byte, payload []byte) ([]byte, error) {
	if err := writePacket(c, sequence, payload); err != nil {
		return nil, err
	}
	return readPacket(c)
}

func readPacket(r io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	payload := make([]byte, int(header[0])|int(header[1])<<8|int(header[2])<<16)
	_, err := io.ReadFull(r, payload)
	return payload, err
}

func writePacket(w io.Writer, sequence byte, payload []byte) error {
	_, err := w.Write(append([]byte{byte(len(payload)), byte(len(payload) >> 8), byte(len(payload) >> 16), sequence}, payload...))
	return err
}
