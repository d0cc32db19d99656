package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
)

// The chart's geometry, in pixels.
const (
	chartWidth          = 760
	plotLeft, plotRight = 120, chartWidth - 100
	plotTop             = 68
	barHeight, barPitch = 12, 15
	rowGap              = 11
)

// The chart has no background, so its colours are mid-tones that show on both white and near-black pages.
const ink = "#747d87"

// series are the phases that the chart shows.
var series = []struct{ phase, legend, colour string }{
	{phaseWrite, "write, against Spark", "#2f81f7"},
	{phaseRead, "read, against Spark", "#db7b1a"},
	{phaseSort, "sort, against extsort", "#a371f7"},
}

// A canvas collects SVG elements. Its axis is logarithmic, as suits ratios, and spans 2^low to 2^high.
type canvas struct {
	bytes.Buffer
	low, high float64
}

// drawChart draws each ratio as a bar that starts at 1x, so a slower phase points left.
func drawChart(rows table) []byte {
	c := canvas{high: 1}
	for _, row := range rows {
		for _, b := range barsOf(row) {
			c.low = min(c.low, math.Floor(math.Log2(b.value)))
			c.high = max(c.high, math.Ceil(math.Log2(max(b.value, b.goal))))
		}
	}
	c.legend()
	y := float64(plotTop)
	for _, row := range rows {
		if bars := barsOf(row); len(bars) > 0 {
			y = c.row(row.name, bars, y) + rowGap
		}
	}
	c.axis(y)
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]g" viewBox="0 0 %[1]d %[2]g"`+
		` role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%[3]s">`+
		"\n<title>Speed-up by workload</title>\n%[4]s</svg>\n", chartWidth, y+26, ink, c.Bytes())
}

type bar struct {
	ratio
	colour string
}

func barsOf(r row) (bars []bar) {
	for _, s := range series {
		for _, ratio := range r.ratios {
			if ratio.phase == s.phase {
				bars = append(bars, bar{ratio, s.colour})
			}
		}
	}
	return bars
}

func (c *canvas) legend() {
	const y, spacing = 38, 164
	c.text(plotLeft, 20, `font-size="15" font-weight="bold"`, "Times as fast as the other side (logarithmic scale)")
	x := float64(plotLeft)
	for _, s := range series {
		c.rect(x, y, barHeight, barHeight, s.colour)
		c.text(x+18, y+11, "", s.legend)
		x += spacing
	}
	c.goalMark(x+6, y)
	c.text(x+18, y+11, "", "goal")
}

// row draws a workload's bars from y down, and returns where they end.
func (c *canvas) row(name string, bars []bar, y float64) float64 {
	c.text(plotLeft-10, y+float64(len(bars)*barPitch)/2+3, `text-anchor="end" font-weight="bold"`, name)
	for _, b := range bars {
		from, to := c.x(min(b.value, 1)), c.x(max(b.value, 1))
		c.rect(from, y, to-from, barHeight, b.colour)
		if b.goal > 0 {
			c.goalMark(c.x(b.goal), y)
		}
		label := fmt.Sprintf("%.1fx", b.value)
		if b.value < b.goal { // the label follows the goal mark, and must not pass for its value
			label = b.String()
		}
		c.text(c.x(max(b.value, b.goal, 1))+9, y+10.5, `font-size="12"`, label)
		y += barPitch
	}
	return y
}

func (c *canvas) axis(bottom float64) {
	for power := c.low; power <= c.high; power++ {
		tick := math.Exp2(power)
		fmt.Fprintf(c, `<path d="M%.1f %dV%g" stroke="%s" stroke-opacity="0.25"/>`+"\n", c.x(tick), plotTop-6, bottom, ink)
		c.text(c.x(tick), bottom+16, `text-anchor="middle"`, fmt.Sprintf("%gx", tick))
	}
}

// goalMark is white with a dark outline, to show on a bar and on either page.
func (c *canvas) goalMark(x, y float64) {
	fmt.Fprintf(c, `<path d="M%.1f %gl5 6-5 6-5-6z" fill="#fff" stroke="#24292f"/>`+"\n", x, y)
}

func (c *canvas) rect(x, y, width, height float64, colour string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%g" width="%.1f" height="%g" fill="%s"/>`+"\n", x, y, width, height, colour)
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%g" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) x(ratio float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(math.Log2(ratio)-c.low)/(c.high-c.low)
}
