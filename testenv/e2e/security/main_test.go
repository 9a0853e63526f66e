// Package security tests logins, TLS and the keeping of secrets.
package security

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
