package sink

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidemark/tidemark/sink/internal/rest"
)

const password = "p@ss:/word#"

func (r *rig) signIn(user, password string) *Client {
	return newClient(r.t, Options{Name: r.pipeline.Name, URLs: []string{r.url}, Username: user, Password: password})
}

// addUsers gives each user privileges on the pipeline's indexes. It uses the file
// realm, because the test build cannot create the index that the user API needs.
func (r *rig) addUsers(privileges map[string]string) {
	var cluster struct {
		Nodes map[string]struct {
			Settings struct{ Path struct{ Home string } }
		}
	}
	must(r.t, json.Unmarshal([]byte(r.http("GET", "/_nodes/settings", "")), &cluster))
	salt, encode := make([]byte, 32), base64.StdEncoding.EncodeToString
	hash, err := pbkdf2.Key(sha512.New, password, salt, 10_000, 32)
	must(r.t, err)
	var roles, members, users string
	for user, p := range privileges {
		roles += fmt.Sprintf("%s: {indices: [{names: ['%s*', '%s', '%[3]s-*'], privileges: [%s]}]}\n", user, r.pipeline.StateIndex(), r.alias, p)
		members += user + ":" + user + "\n"
		users += user + ":{PBKDF2}10000$" + encode(salt) + "$" + encode(hash) + "\n"
	}
	for _, node := range cluster.Nodes {
		for name, text := range map[string]string{"roles.yml": roles, "users_roles": members, "users": users} {
			path := filepath.Join(node.Settings.Path.Home, "config", name)
			must(r.t, os.WriteFile(path+".new", []byte(text), 0o644))
			must(r.t, os.Rename(path+".new", path))
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	for user := range privileges {
		for c := r.signIn(user, password); ; time.Sleep(50 * time.Millisecond) {
			_, err := c.Cluster.Count(ctx, r.alias)
			if !rest.HasStatus(err, http.StatusUnauthorized) && !rest.HasStatus(err, http.StatusForbidden) {
				must(r.t, err)
				break
			}
		}
	}
}

func TestLackOfMonitorIsAWarning(t *testing.T) {
	const all = `{"manage":true,"read":true,"write":true}`
	c := fake(t, func(path, _ string) (int, string) {
		switch path {
		case "/_security/user/_has_privileges":
			return 200, `{"cluster":{"monitor":false},"index":{"tidemark-shop":` + all + `,"tidemark-shop@write":` + all + `}}`
		case "/tidemark-shop":
			return 404, `{"error":{"type":"index_not_found_exception"}}`
		}
		return 200, `{}`
	})
	equal(t, troubles(t, c.Checker.Check(t.Context(), nil, nil)), "warning elasticsearch privileges")
}
