package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// What the cases share is made on first use, so that one case starts only what it needs.
var (
	binary     func() (product.Binary, error)
	gtidServer func() (*testenv.MySQL, error)
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	// Cases mostly wait, so more run at once than there are cores. -parallel still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(min(3*runtime.GOMAXPROCS(0), 12))); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "tidemark-e2e-")
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	binary = sync.OnceValues(func() (product.Binary, error) { return product.Build(ctx, dir) })
	var gtid *testenv.MySQL
	gtidServer = sync.OnceValues(func() (_ *testenv.MySQL, err error) {
		// An odd zone too, so that one mode shows any value which leans on the server being in UTC.
		gtid, err = testenv.StartMySQL(ctx, testenv.MySQLOptions{GTID: true, Args: []string{"--default-time-zone=+05:30"}})
		return gtid, err
	})
	code = m.Run()
	if gtid != nil {
		err = gtid.Close()
	}
	return code, errors.Join(err, testenv.CloseShared(), os.RemoveAll(dir))
}
