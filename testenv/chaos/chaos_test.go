package chaos

import (
	"fmt"
	"os"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// survive requires the product as it stands to come through a run.
func survive(t *testing.T, o options) {
	t.Helper()
	var err error
	if o.binary, err = product.Build(t.Context(), t.TempDir()); err != nil {
		t.Fatal(err)
	}
	if err := play(t, o).verdict(); err != nil {
		t.Error(err)
	}
}

func play(t *testing.T, o options) *report {
	t.Helper()
	t.Logf("seed %d", o.seed)
	o.logf = t.Logf
	r, err := run(t.Context(), o)
	t.Log(r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}
