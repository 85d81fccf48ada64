package table

import (
	"strings"
	"testing"
)

func TestLayout(t *testing.T) {
	table := &Table{Caption: "Costs", Header: []string{"Name", "Time\nµs"}, Labels: 1, Notes: []string{strings.Repeat("word ", 21)}}
	table.Gap()
	table.Add("a", Optional("%.1f", new(1234.56)))
	table.Gap()
	table.Add("longer", Optional("%.1f", nil))
	var got strings.Builder
	if err := Write(&got, table); err != nil {
		t.Fatal(err)
	}
	want := "Costs\n\nName      Time\n            µs\na       1234.6\n\nlonger       -\n\n" + strings.Repeat("word ", 19) + "word\nword\n"
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}
