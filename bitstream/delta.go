package bitstream

import "reflect"

// Delta carries one bit that says whether *v differs from previous, which both
// ends must know, and reports whether the caller must now carry the value:
//
//	if bitstream.Delta(s, &m.Health, last.Health) {
//		s.Uint16(&m.Health)
//	}
//
// When reading an unchanged value it sets *v to previous. Values compare with
// ==, so -0 equals +0 and NaN always differs. As in RakNet, a bool has no such
// bit and is always carried.
func Delta[T comparable](s *Stream, v *T, previous T) bool {
	if reflect.TypeFor[T]().Kind() == reflect.Bool {
		return s.Err() == nil
	}
	if !s.Reading() {
		changed := *v != previous
		s.w.Bool(changed)
		return changed && s.w.err == nil
	}
	changed := s.r.Bool()
	if !changed {
		store(s.r, v, previous)
	}
	return changed
}
