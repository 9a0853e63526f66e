package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// Package config tests each form alone. This shows that a server accepts what comes of them.
func TestConfigurationFromWindows(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	const password = `p@ss:w/o?r#d&=%40+ "é${HOME}`
	r.exec(fmt.Sprintf("CREATE TABLE items (id INT PRIMARY KEY); ALTER USER %s IDENTIFIED BY '%s'", r.id, password))
	r.cli.Env = append(r.cli.Env, "MYSQL_PASSWORD="+password)

	for i, form := range []string{
		"mysql://%[1]s:${MYSQL_PASSWORD}@%[2]s/%[1]s",
		"%[1]s:${MYSQL_PASSWORD}@tcp(%[2]s)/%[1]s?parseTime=true",
		"jdbc:mysql://%[2]s/%[1]s?user=%[1]s&password=${MYSQL_PASSWORD}",
	} {
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Join([]string{
			"name: " + r.id,
			"mysql:",
			"  url: " + fmt.Sprintf(form, r.id, r.mysqlProxy.Addr()),
			"elasticsearch:",
			"  url: " + strings.TrimPrefix(r.searchURL, "http://"),
			`lanes: "2"`,
			"indexes:",
			"  " + r.alias("items") + ": {table: items, columns: id}",
		}, "\r\n"))
		r.must(err)
		r.saveConfig(text)
		r.exec(fmt.Sprintf("INSERT INTO items VALUES (%d)", i))
		r.tidemark("run", "--once")
		r.equal("items", "SELECT id, JSON_OBJECT('id', id) FROM items")
	}
}
