package commands

import (
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// showsEverywhere requires one critical cause from every command and route that gives causes.
func showsEverywhere(d *rig.Daemon, code, detail string) {
	d.R.Helper()
	d.R.UntilCauses(code)
	d.R.Answers(0, `\[`+code+`\].*since .*\n.*`+detail+`.*\n +Next: `, "status")
	d.R.Answers(1, detail+`.*\[`+code+`\]`, "wait", "--timeout", "500ms")
	d.UntilAnswers("/readyz", 503, detail+`.*\[`+code+`\]`)
	d.UntilAnswers("/healthz", 503, detail+`.*\[`+code+`\]`)
	d.UntilMetric(`cause{code="`+code+`"`, 1, 1)
}

func TestAChangedPasswordIsNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(1)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 1s")
	d := r.Start("run")
	r.Wait()
	r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY 'changed'")
	r.Until(func() error {
		var connection int
		r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT COALESCE(MAX(id), 0) FROM information_schema.processlist WHERE user = ?", r.ID).Scan(&connection))
		if connection == 0 {
			return nil
		}
		_, err := r.DB.ExecContext(r.Ctx, fmt.Sprintf("KILL %d", connection))
		return errors.Join(err, errors.New("a connection was still open"))
	})
	showsEverywhere(d, "mysql_login_refused", "Access denied")
	r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY '" + r.Password + "'")
	r.Wait()
	r.UntilCauses()
	d.MustStop()
	r.UntilCauses("no_leader")
}
