package soak

import (
	"fmt"
	"io"
	"time"

	"github.com/rakwire/rakwire/bench/internal/chart"
	"github.com/rakwire/rakwire/bench/internal/table"
)

// WriteTable prints the result for a person.
func (r *Result) WriteTable(w io.Writer) error {
	clients := &table.Table{
		Caption: r.setting(), Labels: 1,
		Header: []string{"Wire", "Visits", "Left", "Crashed", "Lines\nsaid", "Lines\nheard"},
		Notes:  []string{fmt.Sprintf("Nothing lost: %s. Faults: %d.", verdict(r.NothingLost), r.FaultCount)},
	}
	for _, row := range r.Rows {
		clients.Add(row.Wire, fmt.Sprint(row.Visits), fmt.Sprint(row.Leaves), fmt.Sprint(row.Crashes), fmt.Sprint(row.Said), fmt.Sprint(row.Heard))
	}
	for _, fault := range r.Faults {
		clients.Notes = append(clients.Notes, "Fault: "+fault+".")
	}
	for _, warning := range r.Warnings {
		clients.Notes = append(clients.Notes, fmt.Sprintf("The server warned: %q.", warning))
	}

	memory := &table.Table{
		Caption: "The server's resident memory.", Labels: 1, Header: []string{"Quarter of the run", "Median"},
		Notes: []string{fmt.Sprintf("Memory flat: %s. The last quarter may exceed the second by %d%% and %s, which makes %s.",
			verdict(r.MemoryFlat), growthPercent, inMiB(growthBytes), inMiB(r.Memory.Limit))},
	}
	for i, name := range [...]string{"first (warm-up)", "second", "third", "last"} {
		memory.Add(name, inMiB(r.Memory.Quarters[i]))
	}
	return table.Write(w, clients, memory)
}

func (r *Result) setting() string {
	return fmt.Sprintf("%d clients at once for %v, through a relay that lost %s of %d datagrams.",
		r.Clients, time.Duration(r.Seconds*float64(time.Second)), table.Percent(float64(r.Dropped)/float64(max(1, r.Datagrams))), r.Datagrams)
}

func verdict(passed bool) string {
	if passed {
		return "yes"
	}
	return "NO"
}

// WriteChart draws the server's memory over time, as SVG.
func (r *Result) WriteChart(w io.Writer) error {
	var minutes []float64
	var sizes []*float64
	for _, s := range r.Memory.Samples {
		minutes, sizes = append(minutes, s.Seconds/60), append(sizes, new(float64(s.Bytes)/mebibyte))
	}
	lines := chart.Lines{
		Title: "The server's memory in a soak", Subtitle: r.setting(), X: minutes, XName: "minutes", XFormat: "%8.1f",
		Series: []chart.Series{{Key: chart.Key{Name: "resident", Colour: chart.Blue}}},
		Panels: []chart.Panel{{Heading: "MiB", Y: [][]*float64{sizes}}},
	}
	return lines.Write(w)
}
