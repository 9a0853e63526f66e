// Package product runs the tidemark binary as a user would: by its command line,
// its signals and its output.
package product

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BinaryEnv names a ready-made binary to use, such as a release or a build with a
// safeguard taken out.
const BinaryEnv = "TIDEMARK_TEST_BINARY"

// Binary is the path of a tidemark executable.
type Binary string

// Build compiles the product into dir, unless BinaryEnv is set.
func Build(ctx context.Context, dir string) (Binary, error) {
	if given := os.Getenv(BinaryEnv); given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("%s: %w", BinaryEnv, err)
		}
		path, err = filepath.Abs(path)
		return Binary(path), err
	}
	path := filepath.Join(dir, "tidemark")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/tidemark/tidemark/cmd/tidemark")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tidemark: %w\n%s", err, out)
	}
	return Binary(path), nil
}
