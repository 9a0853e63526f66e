package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
)

// untilCauses waits until status gives just these codes, in order.
func (r *rig) untilCauses(codes ...string) {
	r.Helper()
	r.until(func() error {
		var status struct{ Causes []struct{ Code string } }
		printed := r.tidemark("status", "--json").Stdout
		r.must(json.Unmarshal([]byte(printed), &status))
		if !slices.EqualFunc(status.Causes, codes, func(c struct{ Code string }, code string) bool { return c.Code == code }) {
			return fmt.Errorf("want the causes %q in %s", codes, printed)
		}
		return nil
	})
}

// showsEverywhere requires one critical cause from every command and route that gives causes.
func (d *daemon) showsEverywhere(code, detail string) {
	d.r.Helper()
	d.r.untilCauses(code)
	d.r.answers(0, `\[`+code+`\].*since .*\n.*`+detail+`.*\n +Next: `, "status")
	d.r.answers(1, detail+`.*\[`+code+`\]`, "wait", "--timeout", "500ms")
	d.untilAnswers("/readyz", 503, detail+`.*\[`+code+`\]`)
	d.untilAnswers("/healthz", 503, detail+`.*\[`+code+`\]`)
	d.untilMetric(`cause{code="`+code+`"`, 1, 1)
}

func TestAChangedPasswordIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(1)
	r.configure(anyPort + itemsIndex + "stall_after: 1s")
	d := r.start("run")
	r.wait()
	r.exec("ALTER USER " + r.id + " IDENTIFIED BY 'changed'")
	r.until(func() error {
		var connection int
		r.must(r.db.QueryRowContext(r.ctx, "SELECT COALESCE(MAX(id), 0) FROM information_schema.processlist WHERE user = ?", r.id).Scan(&connection))
		if connection == 0 {
			return nil
		}
		_, err := r.db.ExecContext(r.ctx, fmt.Sprintf("KILL %d", connection))
		return errors.Join(err, errors.New("a connection was still open"))
	})
	d.showsEverywhere("mysql_login_refused", "Access denied")
	r.exec("ALTER USER " + r.id + " IDENTIFIED BY '" + r.password + "'")
	r.wait()
	r.untilCauses()
	d.stop()
	r.untilCauses("no_leader")
}
