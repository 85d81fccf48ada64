package stats

import "testing"

func TestMedian(t *testing.T) {
	if odd, even := Median([]float64{9, 1, 2}), Median([]float64{9, 1, 2, 4}); odd != 2 || even != 3 {
		t.Errorf("got %v and %v, want 2 and 3", odd, even)
	}
}

func TestMissingSamplesCountAsLargest(t *testing.T) {
	var sorted []float64
	for i := range 99 {
		sorted = append(sorted, float64(i+1))
	}
	for q, want := range map[float64]float64{0.5: 50, 0.99: 99} {
		if got := Quantile(sorted, 100, q); got == nil || *got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
	if got := Quantile(sorted, 100, 0.999); got != nil {
		t.Errorf("the sample that never came has the value %v", *got)
	}
}
