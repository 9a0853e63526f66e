//go:build bench && linux

package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws each row that has a target as a bar from that target, on a scale of doublings.
// A bar to the right is better than its target, whichever way the target points.
func chart(rows []row) string {
	const (
		width, top, pitch = 980, 56, 24
		labelEnd, middle  = 440, 630
		doubling, reach   = 56, 3 // pixels, and doublings on either side
	)
	var bars strings.Builder
	y := top
	for _, r := range rows {
		figure := r.judged()
		if figure == nil || *figure <= 0 {
			continue
		}
		margin, text := math.Log2(*figure/r.Target.Bound), number(*figure)
		if r.Target.AtMost {
			margin = -margin
		}
		if r.Against == "" {
			text += " " + r.Unit
		}
		colour := "#c8553d"
		if r.Target.metBy(*figure) {
			colour = "#2a7ab0"
		}
		length := doubling * max(-reach, min(reach, margin))
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelEnd, y+16, html.EscapeString(r.Work))
		fmt.Fprintf(&bars, `<rect x="%.1f" y="%d" width="%.1f" height="16" fill="%s"/>`, middle+min(0, length), y+4, max(1, math.Abs(length)), colour)
		fmt.Fprintf(&bars, `<text x="%d" y="%d">%s <tspan fill="#666">(%s)</tspan></text>`+"\n", middle+doubling*reach+16, y+16, text, r.targetText())
		y += pitch
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`+"\n", width, y+12)
	svg.WriteString(`<title>Results against their targets</title><rect width="100%" height="100%" fill="#fff"/>` + "\n")
	fmt.Fprintf(&svg, `<text x="%d" y="22" text-anchor="middle">← short of the target · better than the target →</text>`, middle)
	fmt.Fprintf(&svg, `<text x="%d" y="%d">result (target)</text>`+"\n", middle+doubling*reach+16, top-8)
	for step := -reach; step <= reach; step++ {
		x, label, colour := middle+step*doubling, fmt.Sprintf("%d×", 1<<max(step, -step)), "#ddd"
		if step == 0 {
			label, colour = "target", "#222"
		}
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="%s"/><text x="%d" y="%d" text-anchor="middle">%s</text>`+"\n", x, top, y, colour, x, top-8, label)
	}
	return svg.String() + bars.String() + "</svg>\n"
}
