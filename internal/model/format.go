package model

// NewestFormat is the newest version of the state index and of a generation's mark that this release reads.
const NewestFormat = 2

// FormatOf returns the oldest stored format that can hold the definitions. An
// older release would pass over a key that it does not know, and build other documents.
func FormatOf(definitions ...Definition) int {
	for _, d := range definitions {
		lists := len(d.Fields) + len(d.Aliases) + len(d.Unverified) + len(d.Tables) + len(d.Sources) + len(d.Servers)
		if d.ID+d.Select+d.IngestPipeline+d.Routing != "" || lists > 0 || needsFormat2(d.Selection) {
			return 2
		}
	}
	return 1
}

func needsFormat2(s Selection) bool {
	for _, i := range s.Include {
		link := i.Through != nil && i.Through.Where+i.Through.OrderBy != ""
		if link || i.Required || i.Flatten || i.Value+i.Key != "" || len(i.Ancestors) > 0 || needsFormat2(i.Selection) {
			return true
		}
	}
	return s.NoColumns
}
