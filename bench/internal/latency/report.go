package latency

import (
	"fmt"
	"io"
	"slices"

	"github.com/rakwire/rakwire/bench/internal/chart"
	"github.com/rakwire/rakwire/bench/internal/table"
)

// fewSamples beyond a quantile leave it to chance.
const fewSamples = 30

// WriteTable prints the result for a person.
func (r *Result) WriteTable(w io.Writer) error {
	t := &table.Table{
		Caption: "One-way delivery: " + r.conditions() + ".",
		Header:  []string{"Loss", "Transport", "p50\nms", "p99\nms", "p99.9\nms", "Arrived", "Bytes\ndown", "\nup", "\nboth"},
		Labels:  2,
	}
	quantile := func(ms *float64) string {
		if ms == nil {
			return "never"
		}
		return fmt.Sprintf("%.1f", *ms)
	}
	for i, c := range r.Cells {
		if i > 0 && c.Loss != r.Cells[i-1].Loss {
			t.Gap()
		}
		t.Add(fmt.Sprintf("%g%%", c.Loss), transportNamed(c.Row).label, quantile(c.P50), quantile(c.P99), quantile(c.P999),
			table.Percent(c.Delivered), fmt.Sprintf("%.1f", c.Down), fmt.Sprintf("%.1f", c.Up), fmt.Sprintf("%.1f", c.Down+c.Up))
	}

	samples := fmt.Sprintf("Each cell has %d ticks. One that never arrives counts as later than all others.", r.Samples)
	switch {
	case r.Samples/100 < fewSamples:
		samples += fmt.Sprintf(" p99 rests on only the slowest %d and p99.9 on %d, so both are rough.", r.Samples/100+1, r.Samples/1000+1)
	case r.Samples/1000 < fewSamples:
		samples += fmt.Sprintf(" p99.9 rests on only the slowest %d, so it is rough.", r.Samples/1000+1)
	}
	t.Notes = append(t.Notes, samples, fmt.Sprintf("Bytes are for each tick, with IP and UDP, lost datagrams included. "+
		"The benchmark's own timers were %.1f ms late at p99.", r.HarnessLag))
	for _, warning := range r.Warnings {
		t.Notes = append(t.Notes, "Warning: "+warning+".")
	}
	return table.Write(w, t)
}

func (r *Result) conditions() string {
	text := fmt.Sprintf("%d bytes, reliable and ordered, at %d Hz, %g ms each way", messageSize, r.Rate, r.Delay)
	if r.Jitter > 0 {
		text += fmt.Sprintf(", %g ms jitter", r.Jitter)
	}
	if r.Burst > 0 {
		text += fmt.Sprintf(", %g ms bursts", r.Burst)
	}
	if r.Reorder > 0 {
		text += fmt.Sprintf(", %g%% reordered", r.Reorder)
	}
	if r.Encrypted {
		return text + ", encrypted but for RakNet"
	}
	return text + ", unencrypted"
}

func transportNamed(name string) transport {
	if i := slices.IndexFunc(transports, func(t transport) bool { return t.name == name }); i >= 0 {
		return transports[i]
	}
	return transport{name: name, label: name, colour: chart.Grey}
}

// WriteChart draws p99 and bytes against loss, as SVG.
func (r *Result) WriteChart(w io.Writer) error {
	lines := chart.Lines{
		Title: "Latency and bytes on a lossy network", Subtitle: r.conditions(),
		XName: "loss in each direction", XFormat: "%g%%",
	}
	times := chart.Panel{Heading: "One-way p99, ms (lower is better)"}
	bytes := chart.Panel{Heading: "Bytes a message, both ways, with IP and UDP"}
	series := map[string]int{}
	for _, c := range r.Cells {
		if !slices.Contains(lines.X, c.Loss) {
			lines.X = append(lines.X, c.Loss)
		}
		i, known := series[c.Row]
		if !known {
			t := transportNamed(c.Row)
			i, series[c.Row] = len(lines.Series), len(lines.Series)
			lines.Series = append(lines.Series, chart.Series{Key: chart.Key{Name: t.label, Colour: t.colour}, Dashed: t.foreign})
			times.Y, bytes.Y = append(times.Y, nil), append(bytes.Y, nil)
		}
		times.Y[i], bytes.Y[i] = append(times.Y[i], c.P99), append(bytes.Y[i], new(c.Down+c.Up))
		if c.P99 == nil {
			times.Heading = "One-way p99, ms (▲ over 1% never arrived)"
		}
	}
	lines.Panels = []chart.Panel{times, bytes}
	return lines.Write(w)
}
