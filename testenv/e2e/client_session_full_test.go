//go:build full

package e2e

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

func TestTheServersModeAndInitConnectAreHonoured(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{server: privateMySQL(t, testenv.MySQLOptions{})})
	r.exec(ansiPosts + `; SET GLOBAL sql_mode = 'ANSI', GLOBAL init_connect = 'SET time_zone = ''+08:00'''`)
	r.configure(ansiIndex)
	r.tidemark("run", "--once")
	r.equal("posts", ansiOracle)
}
