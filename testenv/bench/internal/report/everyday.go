package report

// everydayTable has a line for each application at each size. Reconciles and writes are of all turns together.
func (r Results) everydayTable(rows []row) string {
	var body string
	for _, row := range rows {
		if row.section != everyday {
			continue
		}
		o := r.Runs[row.run].Options
		body += everydayLine(row.work, o.TenthRows(), row.referenceTurns, "") + everydayLine(row.work, o.LargeRows, row.ourTurns, number(row.ratio()))
	}
	if body == "" {
		return ""
	}
	return heading("Application", "Documents", "Reconciles", "Writes per changed document", "p99 lag", "Ratio") + body
}

func everydayLine(application string, documents int, turns []Turn, ratio string) string {
	var reconciles, writes, changed int
	for _, t := range turns {
		reconciles, writes, changed = reconciles+t.Reconciles, writes+t.IndexWrites, changed+t.Changed
	}
	return line(application+shortfall(turns), Count(documents), Count(reconciles), number(divide(float64(writes), float64(changed))), p99.text(p99.median(turns)), ratio)
}
