package security

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// gateway puts TLS and a password in front of the engine, and saves its certificate as ca.pem.
func gateway(r *rig.Rig, password *atomic.Value) string {
	target, err := url.Parse(r.SearchURL)
	r.Must(err)
	quiet := log.New(io.Discard, "", 0) // refused handshakes and dropped requests are expected
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = quiet
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, given, _ := request.BasicAuth(); given != password.Load() {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, request)
	}))
	server.Config.ErrorLog = quiet
	server.StartTLS()
	r.Cleanup(server.Close)
	r.Must(os.WriteFile(filepath.Join(r.CLI.Dir, "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server.URL
}

func TestRefusedLogins(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		var password atomic.Value
		password.Store("first-secret")
		address, items := gateway(r, &password), r.Alias("items")
		configure := func(password, tls string) {
			r.Configuref("{elasticsearch: {url: %q, username: search, password: %s, tls: %s}, indexes: {items: {table: items}}}", address, password, tls)
		}
		refused := func(pattern string, commands ...string) {
			for _, command := range commands {
				r.Answers(2, pattern, strings.Fields(strings.ReplaceAll(command, "INDEX", items))...)
			}
		}
		needBoth := []string{"check", "plan", "apply", "drop other --yes", "run", "run --once", "rebuild INDEX", "rollback INDEX",
			"replay INDEX --from 1h", "verify", "verify --repair", "verify INDEX --against other"}
		needCluster := slices.Concat(needBoth, []string{"status", "wait", "jobs list", "jobs pause 1", "failures list", "failures retry", "destroy --yes"})
		logs := func(d *rig.Daemon, pattern string) {
			r.Until(func() error {
				if !regexp.MustCompile(pattern).MatchString(d.Log()) {
					return fmt.Errorf("no match for %s in:\n%s", pattern, rig.Abridge(d.Log()))
				}
				return nil
			})
		}
		r.CreateItems(3)
		configure("wrong-secret", "{ca_file: ca.pem}")
		refused("401 Unauthorized", needCluster...)
		configure("first-secret", "true")
		refused("(?s)unknown authority.*ca_file", needCluster...)

		configure("first-secret", "{ca_file: ca.pem}")
		running := r.Start("run")
		r.Wait()
		password.Store("second-secret")
		logs(running, "elasticsearch: .*401.*worked before.*rotated")
		password.Store("first-secret")
		r.Wait()

		r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY 'another'; ALTER TABLE items ADD extra INT") // planning again signs in again
		logs(running, "mysql.*Access denied.*worked before.*rotated")
		refused("Access denied", append(needBoth[:4:4], "run --once", "rebuild INDEX", "verify", "preview INDEX 1")...)
		r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY '" + r.Password + "'; DELETE FROM items WHERE id = 1")
		r.Wait()
		r.Answers(0, "2 checked, 0 missing, 0 stale, 0 orphaned", "verify")
		running.MustStop()

		initialise := []string{"init", "--table", "items", "--mysql", strings.Replace(r.MySQLURL, ":${MYSQL_PASSWORD}", "", 1),
			"--elasticsearch", strings.Replace(address, "//", "//search:first-secret@", 1), "--elasticsearch-ca-file"}
		r.Answers(2, "--elasticsearch-ca-file: .*no such file", append(initialise, "none.pem")...)
		r.SaveConfig(r.Tidemark(append(initialise, "ca.pem")...).Stdout)
		r.CLI.Env = append(r.CLI.Env, "ELASTICSEARCH_PASSWORD=first-secret")
		r.Tidemark("status")
	})
}
