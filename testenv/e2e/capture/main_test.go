// Package capture tests how changes are noticed: the binlog, polling, DDL, cascades, shards, replicas and failover.
package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) { script.Run(t, "testdata") }
