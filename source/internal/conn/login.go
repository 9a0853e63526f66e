package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/model"
)

// Secrets returns the password and the TLS settings for one new connection.
func (s *Server) Secrets(ctx context.Context) (password string, secure *tls.Config, err error) {
	secure = s.Login.TLS(s.TLS)
	if secure != nil && secure.ServerName == "" {
		if host, _, err := net.SplitHostPort(s.Address); err == nil {
			secure.ServerName = host
		}
	}
	switch {
	case s.Login.MakesTokens() && secure == nil:
		return "", nil, model.Mistake("mysql.tls", "an IAM token is sent only over TLS").Fix("turn that on")
	case s.Login.MakesTokens():
		password, err = s.Login.Token(ctx)
		return password, secure, err
	case secure == nil && s.offersTLS.Load():
		secure = s.PreferredTLS.Clone()
	}
	return s.Login.Secret(s.Password), secure, nil
}

// signIn also learns whether the server offers TLS, for the binlog's library, which cannot fall back by itself.
func (s *Server) signIn(ctx context.Context, settings *mysql.Config) (err error) {
	settings.Passwd, settings.TLS, err = s.Secrets(ctx)
	if s.TLS == nil && s.PreferredTLS != nil {
		settings.TLS, settings.AllowFallbackToPlaintext = s.PreferredTLS.Clone(), true
		settings.TLS.VerifyConnection = func(tls.ConnectionState) error {
			s.offersTLS.Store(true)
			return nil
		}
	}
	return err
}

// driverLog keeps the driver's first complaint. When a connection breaks, the
// driver logs the reason and returns only "invalid connection" or "bad connection".
type driverLog struct{ first atomic.Pointer[error] }

func (l *driverLog) Print(values ...any) {
	for _, value := range values {
		if err, ok := value.(error); ok {
			l.first.CompareAndSwap(nil, &err)
		}
	}
}

func (l *driverLog) reason() error {
	if err := l.first.Load(); err != nil {
		return *err
	}
	return nil
}

// explain adds to a failed login what MySQL and its driver leave unsaid.
func (c Config) explain(err, logged error) error {
	hasCertificate := c.TLS != nil && len(c.TLS.Certificates) > 0
	_, answered := errors.AsType[*mysql.MySQLError](err)
	broke := logged != nil && !answered
	if broke {
		err = fmt.Errorf("%w (%w)", err, logged)
	}
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		return model.Mistake("mysql.auth", "the account wants its password as cleartext").Fix("if it is an RDS account that takes IAM tokens, set this to aws_iam")
	case Is(err, gomysql.ER_ACCESS_DENIED_ERROR) && c.Login.MakesTokens():
		return fmt.Errorf("%w; an IAM token needs rds-db:connect, an account identified with AWSAuthenticationPlugin, "+
			"the right region, and the server's own endpoint in the URL, not an alias or a tunnel", err)
	case c.PreferredTLS != nil && strings.Contains(err.Error(), "tls: "): // crypto/tls exports no type for a failed handshake
		return fmt.Errorf("%w; MySQL offers TLS, but the handshake failed, as it does below TLS 1.2; to connect without, set mysql.tls to false", err)
	case broke && hasCertificate:
		// MySQL's alert can be lost when it hangs up, so this does not depend on seeing one.
		return fmt.Errorf("%w; if MySQL is up, it may not trust the client certificate in mysql.tls.cert_file", err)
	case Is(err, gomysql.ER_ACCESS_DENIED_ERROR) && !hasCertificate:
		return fmt.Errorf("%w; MySQL also says this if the account requires TLS or a client certificate (mysql.tls.cert_file)", err)
	}
	return err
}
