package testenv_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

func TestSharedServerIsStartedOnceOrNamed(t *testing.T) {
	t.Cleanup(func() { must(t, testenv.CloseShared()) })
	t.Setenv(testenv.EnvMySQL, "")
	first, err := testenv.SharedMySQL(t.Context())
	must(t, err)
	second, err := testenv.SharedMySQL(t.Context())
	must(t, err)
	if first != second {
		t.Error("two calls gave two servers")
	}
	pid := first.PID()
	must(t, testenv.CloseShared())
	checkDown(t, first, pid)

	own := startMySQL(t, testenv.MySQLOptions{ServerID: 9})
	for _, target := range []string{own.Addr(), own.DSN("")} {
		t.Setenv(testenv.EnvMySQL, target)
		named, err := testenv.SharedMySQL(t.Context())
		must(t, err)
		if named.Kill() == nil {
			t.Error("Kill accepted a server that the environment names")
		}
		must(t, testenv.CloseShared())
		if id := query(t, named.DSN(""), "SELECT @@server_id"); id != "9" {
			t.Errorf("%s led to server %s", target, id)
		}
	}

	must(t, own.Kill())
	if _, err := testenv.SharedMySQL(t.Context()); err == nil || !strings.Contains(err.Error(), testenv.EnvMySQL) {
		t.Errorf("a named server that is down gave %v, want an error that names the variable", err)
	}
}

func TestBadChoicesSayWhatToDo(t *testing.T) {
	expect := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one line with %q", err, want)
		}
	}
	_, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Version: "5.6"})
	expect(err, "use 5.7, 8.0, 8.4, 9 or mariadb")
	_, err = testenv.StartSearch(t.Context(), testenv.SearchOptions{Engine: "solr"})
	expect(err, "use elasticsearch-7, elasticsearch-8")
	t.Setenv(testenv.EnvGTID, "maybe")
	_, err = testenv.DefaultMySQLOptions()
	expect(err, "use on or off")

	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	_, err = testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Version: "8.4"})
	expect(err, "micromamba is not on PATH")
	_, err = testenv.StartKafka(t.Context(), testenv.KafkaOptions{})
	expect(err, "Java 17 or later")
}
