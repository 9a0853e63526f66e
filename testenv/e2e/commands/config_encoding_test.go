package commands

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// Package config tests each form alone. This shows that a server accepts what comes of them.
func TestConfigurationFromWindows(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	const password = `p@ss:w/o?r#d&=%40+ "é${HOME}`
	r.Exec(fmt.Sprintf("CREATE TABLE items (id INT PRIMARY KEY); ALTER USER %s IDENTIFIED BY '%s'", r.ID, password))
	r.CLI.Env = append(r.CLI.Env, "MYSQL_PASSWORD="+password)

	for i, form := range []string{
		"mysql://%[1]s:${MYSQL_PASSWORD}@%[2]s/%[1]s",
		"%[1]s:${MYSQL_PASSWORD}@tcp(%[2]s)/%[1]s?parseTime=true",
		"jdbc:mysql://%[2]s/%[1]s?user=%[1]s&password=${MYSQL_PASSWORD}",
	} {
		text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Join([]string{
			"name: " + r.ID,
			"mysql:",
			"  url: " + fmt.Sprintf(form, r.ID, r.MySQLProxy.Addr()),
			"elasticsearch:",
			"  url: " + strings.TrimPrefix(r.SearchURL, "http://"),
			`lanes: "2"`,
			"indexes:",
			"  " + r.Alias("items") + ": {table: items, columns: id}",
		}, "\r\n"))
		r.Must(err)
		r.SaveConfig(text)
		r.Exec(fmt.Sprintf("INSERT INTO items VALUES (%d)", i))
		r.Tidemark("run", "--once")
		r.Equal("items", "SELECT id, JSON_OBJECT('id', id) FROM items")
	}
}
