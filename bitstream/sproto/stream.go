package sproto

import "fmt"

// A Stream writes or reads the fields of a [Message], and is valid only during
// the call that it is passed to. Its first error sticks, and is returned by
// [Append] or [Decode].
//
// Slices, maps and pointers are absent when nil, and present when merely empty.
type Stream struct {
	reading bool
	err     error
	depth   int
	level   level

	out    []byte
	origin int    // where the message starts in out
	words  []byte // field words of every struct being written, innermost last
}

// level is the progress through one struct.
type level struct {
	visited int // one past the last tag that the Message showed
	cursor  int // the tag that the next word stands for

	unreadWords, unreadBlocks []byte
}

func (s *Stream) fail(kind error, format string, args ...any) {
	if s.err != nil {
		return
	}
	reason := fmt.Sprintf(format, args...)
	if s.level.visited > 0 {
		reason = fmt.Sprintf("tag %d: %s", s.level.visited-1, reason)
	}
	s.err = fmt.Errorf("%w: %s", kind, reason)
}

// visit moves on to a field, and reports whether the stream is still sound.
func (s *Stream) visit(tag int) bool {
	if tag < s.level.visited || tag > maxTag {
		s.fail(ErrValue, "tags must rise from 0 to %d, but %d comes next", maxTag, tag)
	}
	if s.err != nil {
		return false
	}
	s.level.visited = tag + 1
	return true
}

func (s *Stream) canNest() bool {
	if s.depth == MaxDepth {
		s.fail(ErrLimit, "more than %d levels of structs", MaxDepth)
	}
	return s.err == nil
}

// serialize runs m on a level of its own, and returns where that level ended.
func (s *Stream) serialize(m Message, inner level) level {
	outer := s.level
	s.level = inner
	s.depth++
	m.SerializeSproto(s)
	s.depth--
	inner, s.level = s.level, outer
	return inner
}

// blame is the error for breaking a rule that holds in both directions.
func (s *Stream) blame() error {
	if s.reading {
		return ErrMalformed
	}
	return ErrValue
}
