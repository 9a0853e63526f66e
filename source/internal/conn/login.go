package conn

import (
	"errors"
	"fmt"
	"sync/atomic"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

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
	case broke && hasCertificate:
		// MySQL's alert can be lost when it hangs up, so this does not depend on seeing one.
		return fmt.Errorf("%w; if MySQL is up, it may not trust the client certificate in mysql.tls.cert_file", err)
	case Is(err, gomysql.ER_ACCESS_DENIED_ERROR) && !hasCertificate:
		return fmt.Errorf("%w; MySQL also says this if the account requires TLS or a client certificate (mysql.tls.cert_file)", err)
	}
	return err
}
