package mysqlproxy

import (
	"context"
	"io"
	"net"

	"github.com/go-sql-driver/mysql"
)

// openOther signs in to a second server, and relays all that it then says to the client.
func (c connection) openOther(ctx context.Context, dsn string) (raw net.Conn, _ error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		raw, err = new(net.Dialer).DialContext(ctx, network, address)
		return raw, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	signedIn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { c.proxy.note(signedIn.Close()) })
	c.proxy.running.Go(func() {
		_, err := io.Copy(c.client, raw)
		c.proxy.note(err)
	})
	return raw, nil
}

func queryPacket(query string) []byte {
	size := 1 + len(query)
	return append([]byte{byte(size), byte(size >> 8), byte(size >> 16), 0, comQuery}, query...)
}
