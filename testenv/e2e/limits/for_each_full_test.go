//go:build full

package limits

import "testing"

func TestAHundredIndexesOfAForEach(t *testing.T) { checkCostOfLanguages(t, 100) }
