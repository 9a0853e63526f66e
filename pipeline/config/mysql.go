package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const mysqlExample = "mysql://user:${MYSQL_PASSWORD}@host:3306/database"

// mysqlTarget is what a URL or a DSN says.
type mysqlTarget struct {
	network, address, database string
	login                      *url.Userinfo
	// parameters has folded names.
	parameters map[string]string
}

func readMySQL(s *section) MySQL {
	address := s.get("url")
	target, err := parseMySQL(address)
	if err != nil {
		address.fail("%v; write it like %s", err, mysqlExample)
	}
	m := MySQL{Network: target.network, Address: target.address, Database: target.database}
	m.Username, m.Password = s.login(target.login, &m.Files)
	if m.Username == "" && address.file.name == "" {
		address.fail("it names no user; write it like %s", mysqlExample)
	} else if m.Username == "" {
		address.fail("it names no user; write it like %s, or set mysql.username", mysqlExample)
	}
	m.MaxConnections = s.get("max_connections").integer(16, 4, 1000)
	target.unpackAssignments(address)
	m.TimeZone, m.SessionVariables = target.zone(address, s.get("time_zone")), target.variables(address)
	auth, secure := s.get("auth"), s.get("tls")
	inURL, offInURL := target.verification(address)
	m.AWS = readAWS(s.get("aws"), usesIAM(auth), "auth: "+awsIAM)
	if m.AWS == nil {
		m.TLS = readTLS(secure, inURL, &m.Files)
	} else {
		m.TLS = readIAMTLS(secure, inURL, &m.Files)
		if m.Password != "" {
			auth.fail("aws_iam takes the place of a password; remove the password, or give that server `auth: password`")
		} else if m.Network == "unix" {
			auth.fail("an IAM token is made for a host and port, so it cannot go through a socket")
		}
	}
	if m.TLS != nil {
		m.TLS.CipherSuites, m.TLS.ServerName = mysqlCiphers(), cmp.Or(m.TLS.ServerName, m.host())
	} else {
		m.TLSOff = offInURL || turnsTLSOff(secure)
	}
	target.noticeUnused(address)
	return m
}

// PreferredTLS returns the settings to use if the server offers TLS, or nil if TLS is required or off. As
// in the stock client, a socket needs none, and the certificate is not checked: a stock server signs its own.
func (m MySQL) PreferredTLS() *tls.Config {
	if m.TLS != nil || m.TLSOff || m.Network == "unix" {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, CipherSuites: mysqlCiphers(), ServerName: m.host(), InsecureSkipVerify: true}
}

func (m MySQL) host() string {
	host, _, err := net.SplitHostPort(m.Address)
	if err != nil {
		return "localhost"
	}
	return host
}

func usesIAM(auth *value) bool { return auth.choice("password", awsIAM) == awsIAM }

var goDSN = regexp.MustCompile(`(^|@)(tcp[46]?|unix)\(.*\)/|@/[^@]*$`)

func parseMySQL(v *value) (mysqlTarget, error) {
	text := v.urlText()
	switch scheme := withScheme.FindString(text); {
	case text == "":
		return mysqlTarget{}, errors.New("missing")
	case !goDSN.MatchString(text):
	case !isMySQLScheme(scheme):
		return parseDSN(v.text())
	case strings.Contains(text, ")/"):
		return parseDSN(v.text()[len(scheme):])
	}
	u, err := parseURL(text)
	if err != nil {
		return mysqlTarget{}, err
	}
	if u.Scheme != "" && !isMySQLScheme(u.Scheme+"://") {
		return mysqlTarget{}, errors.New("its scheme is not mysql:// or jdbc:mysql://")
	}
	t := mysqlTarget{network: "tcp", database: strings.Trim(u.Path, "/"), parameters: parseParameters(u.RawQuery)}
	password, _ := u.User.Password()
	t.login = url.UserPassword(cmp.Or(t.take("user"), u.User.Username()), cmp.Or(t.take("password"), password))
	if socket := cmp.Or(t.take("socket"), t.take("unixsocket")); socket != "" {
		t.network, t.address = "unix", socket
	} else if t.address, err = hostPort(u, "3306"); err != nil {
		return t, err
	}
	return t, t.check()
}

// A scheme may name a driver too, as in mysql+pymysql://.
var mysqlScheme = regexp.MustCompile(`(?i)^(jdbc:)?(mysql2?|mariadb)(\+\w+)?://$`)

func isMySQLScheme(scheme string) bool { return mysqlScheme.MatchString(scheme) }

func parseDSN(text string) (mysqlTarget, error) {
	// The driver would look up TLS names and zones that only the application has.
	query := ""
	database := max(0, strings.LastIndex(text, ")/"), strings.LastIndex(text, "@/"))
	if mark := strings.Index(text[database:], "?"); mark >= 0 {
		text, query = text[:database+mark], text[database+mark+1:]
	}
	dsn, err := mysql.ParseDSN(text)
	if err != nil {
		return mysqlTarget{}, errors.New("cannot read it as a Go DSN")
	}
	t := mysqlTarget{
		network: dsn.Net, address: dsn.Addr, database: dsn.DBName,
		login: url.UserPassword(dsn.User, dsn.Passwd), parameters: parseParameters(query),
	}
	if t.network != "unix" {
		t.network = "tcp"
		if t.address, err = hostPort(&url.URL{Host: dsn.Addr}, "3306"); err != nil {
			return t, err
		}
	}
	return t, t.check()
}

func (t mysqlTarget) check() error {
	if t.database == "" {
		return errors.New("it names no database")
	}
	return nil
}

func parseParameters(query string) map[string]string {
	parameters := map[string]string{}
	for pair := range strings.SplitSeq(query, "&") {
		if name, text, has := strings.Cut(pair, "="); has {
			parameters[fold(name)] = unescape(text)
		}
	}
	return parameters
}

func (t mysqlTarget) take(name string) string {
	defer delete(t.parameters, name)
	return t.parameters[name]
}

// verification returns the check that the drivers' parameters ask for, or "" if they
// do not require TLS. off is set if they forbid it.
func (t mysqlTarget) verification(v *value) (verify string, off bool) {
	mode := fold(cmp.Or(t.take("sslmode"), t.take("tls"), t.take("ssl")))
	useSSL := t.take("usessl")
	use, _ := parseBool(useSSL)
	require, _ := parseBool(t.take("requiressl"))
	checked, _ := parseBool(t.take("verifyservercertificate"))
	switch {
	case mode != "":
	case (use || require) && checked:
		mode = "verifyca"
	case use || require:
		mode = "required"
	default:
		mode = fold(useSSL)
	}
	switch mode {
	case "", "preferred":
		return "", false
	case "false", "0", "no", "off", "disabled", "disable":
		return "", true
	case "required", "require", "skipverify", "trust":
		return verifyNone, false
	case "verifyca":
		return verifyCA, false
	case "true", "1", "verifyidentity", "verifyfull":
		return verifyFull, false
	}
	v.fail("its TLS mode is not known; take it out and configure mysql.tls")
	return "", false
}

// Parameters that only tune an application's driver, and mean nothing here.
var driverParameters = []string{
	"allowmultiqueries", "allownativepasswords", "allowpublickeyretrieval", "autoreconnect", "characterencoding",
	"charset", "interpolateparams", "multistatements", "parsetime", "rewritebatchedstatements", "useunicode",
}

func (t mysqlTarget) noticeUnused(v *value) {
	for _, name := range slices.Sorted(maps.Keys(t.parameters)) {
		notice := fmt.Sprintf("the parameter %s of %s is ignored", name, v.path)
		switch {
		case slices.Contains(driverParameters, name):
			continue
		case strings.HasPrefix(name, "ssl") || strings.Contains(name, "certificate"):
			v.fail("its parameter %s is not supported; take it out and configure mysql.tls", name)
		}
		v.file.notices = append(v.file.notices, notice)
	}
}

// readZone returns nil if no zone is given.
func readZone(v *value) *time.Location {
	if v.text() == "" {
		return nil
	}
	zone, known := ParseZone(v.text())
	if !known {
		v.fail("%q is not a time zone; give a name such as Asia/Shanghai, or an offset such as +08:00", v.written)
	}
	return zone
}
