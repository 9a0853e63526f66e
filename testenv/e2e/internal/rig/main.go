// Package rig gives each end-to-end case its own share of the servers, runs the binary there, and checks
// the outcome. It holds what several subjects use; a helper of one subject stays beside its cases.
package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// What the cases share is made on first use, so that one case starts only what it needs.
var (
	Binary     func() (product.Binary, error)
	gtidServer func() (*testenv.MySQL, error)
)

// Main is the TestMain of every package that uses a Rig.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	// go test runs one package on each core. Cases mostly wait, so a core can take several. -parallel still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "tidemark-e2e-")
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	Binary = sync.OnceValues(func() (product.Binary, error) { return product.Build(ctx, dir) })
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
