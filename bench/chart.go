package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart's layout, in pixels, and its colours.
const (
	chartWidth          = 760
	plotLeft, plotRight = 250, 570
	plotTop, rowHeight  = 66, 26
	barHeight           = 16

	ink, faintInk, gridInk = "#1f2328", "#59636e", "#d8dee4"
	winFill, lossFill      = "#2f6fd0", "#d1701c"
)

// chart draws the headline ratios as SVG: bars that grow from 1x, on a logarithmic
// axis. It has its own background, so that it reads on light and dark pages.
func chart(results []result) string {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return !r.row.isHeadline() || !r.hasRatio() })
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.ratio(), a.ratio()) })
	least, most := 0.8, 2.0
	for _, r := range results {
		least, most = min(least, r.ratio()), max(most, r.ratio())
	}
	x := func(ratio float64) float64 {
		return plotLeft + (plotRight-plotLeft)*math.Log(ratio/least)/math.Log(most/least)
	}
	bottom := plotTop + rowHeight*len(results)
	height := bottom + 34

	var svg []string
	add := func(format string, args ...any) { svg = append(svg, fmt.Sprintf(format, args...)) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`, chartWidth, height, ink)
	add(`<title>Speed against the fastest peer</title>`)
	add(`<rect width="100%%" height="100%%" rx="6" fill="#fff"/>`)
	add(`<text x="16" y="28" font-size="16" font-weight="bold">Speed against the fastest peer</text>`)
	add(`<text x="16" y="48" font-size="12" fill="%s">%s Logarithmic scale.</text>`, faintInk, html.EscapeString(hardware()))
	for _, tick := range []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500} {
		if tick < least || tick > most {
			continue
		}
		stroke := gridInk
		if tick == 1 {
			stroke = faintInk
		}
		add(`<path d="M%.1f %dV%d" stroke="%s"/>`, x(tick), plotTop, bottom, stroke)
		add(`<text x="%.1f" y="%d" font-size="12" text-anchor="middle" fill="%s">%gx</text>`, x(tick), bottom+18, faintInk, tick)
	}
	for i, r := range results {
		middle := plotTop + rowHeight*i + rowHeight/2
		from, to, fill := x(1), x(r.ratio()), winFill
		if to < from {
			from, to, fill = to, from, lossFill
		}
		add(`<text x="%d" y="%d" text-anchor="end">%s</text>`, plotLeft-12, middle+4, html.EscapeString(r.row.headline()))
		add(`<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, from, middle-barHeight/2, to-from, barHeight, fill)
		add(`<text x="%.1f" y="%d" stroke="#fff" stroke-width="4" paint-order="stroke">`+ // a halo, over the grid
			`<tspan font-weight="bold">%s</tspan><tspan dx="6" font-size="12" fill="%s">%s</tspan></text>`,
			to+6, middle+4, formatRatio(r.ratio()), faintInk, html.EscapeString(r.peer.side.name))
	}
	add("</svg>\n")
	return strings.Join(svg, "\n")
}
