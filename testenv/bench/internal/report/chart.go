package report

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws each speed and latency as a bar from its reference, on a scale of doublings.
func chart(rows []row) string {
	const (
		width, top, pitch  = 980, 32, 24
		labelEnd, origin   = 430, 560
		doubling           = 36    // pixels
		shortest, furthest = -3, 6 // doublings
		figures            = origin + doubling*furthest + 16
	)
	var bars strings.Builder
	y := top
	for _, group := range []struct {
		section section
		title   string
	}{{speed, "Speed: higher is better"}, {latency, "Latency, 99th percentile: lower is better"}} {
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end" font-weight="bold">%s</text>`+"\n", labelEnd, y+16, group.title)
		y += pitch
		for _, r := range rows {
			if r.section != group.section || math.IsNaN(r.ratio()) {
				continue
			}
			// Whole pixels keep the file the same on every processor.
			length := int(math.Round(doubling * max(shortest, min(furthest, math.Log2(r.ratio())))))
			fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelEnd, y+16, html.EscapeString(strings.ReplaceAll(r.work, "`", "")))
			fmt.Fprintf(&bars, `<rect x="%d" y="%d" width="%d" height="16" fill="#2a7ab0"/>`, origin+min(0, length), y+4, max(1, length, -length))
			fmt.Fprintf(&bars, `<text x="%d" y="%d">%s <tspan fill="#666">× %s</tspan></text>`+"\n", figures, y+16, number(r.ratio()), html.EscapeString(r.against))
			y += pitch
		}
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`+"\n", width, y+12)
	svg.WriteString(`<title>Each result as a multiple of its reference</title><rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for step := shortest; step <= furthest; step++ {
		x, label, colour := origin+step*doubling, fmt.Sprintf("%d×", 1<<max(step, 0)), "#ddd"
		if step < 0 {
			label = fmt.Sprintf("1/%d", 1<<-step)
		} else if step == 0 {
			colour = "#222"
		}
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="%s"/><text x="%d" y="%d" text-anchor="middle">%s</text>`+"\n", x, top, y, colour, x, top-8, label)
	}
	return svg.String() + bars.String() + "</svg>\n"
}
