//go:build full

package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestTheServersModeAndInitConnectAreHonoured(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{})})
	r.Exec(ansiPosts + `; SET GLOBAL sql_mode = 'ANSI', GLOBAL init_connect = 'SET time_zone = ''+08:00'''`)
	r.Configure(ansiIndex)
	r.Tidemark("run", "--once")
	r.Equal("posts", ansiOracle)
}
