package translate

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestAnObstacleShowsNoValueOfAVariable(t *testing.T) {
	var x Index
	x.SQL, x.Hidden = `SELECT AES_DECRYPT(c, "${KEY}") AS c FROM t`, map[string]string{"KEY": "opensesame"}
	if err := x.tolerate(model.Misconfigured("", "MySQL refuses it: Unknown column 'opensesame'")); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(x.Obstacles, "\n"); !strings.Contains(got, "Unknown column '${KEY}'") {
		t.Errorf("the obstacle is %q", got)
	}
}
