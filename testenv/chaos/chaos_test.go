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

func build(t *testing.T) product.Binary {
	t.Helper()
	binary, err := product.Build(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

func startBackends(t *testing.T, o options) backends {
	t.Helper()
	b, err := openBackends(t.Context(), o)
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// survive requires the product as it stands to come through a run.
func survive(t *testing.T, o options) {
	t.Helper()
	o.binary = build(t)
	if err := play(t, o, startBackends(t, o)).verdict(); err != nil {
		t.Error(err)
	}
}

func play(t *testing.T, o options, b backends) *report {
	t.Helper()
	t.Logf("seed %d", o.seed)
	o.logf = t.Logf
	r, err := run(t.Context(), o, b)
	t.Log(r)
	if err != nil {
		t.Fatal(err)
	}
	return r
}
