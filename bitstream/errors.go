package bitstream

import "errors"

var (
	// ErrTruncated reports a read past the end of the input.
	ErrTruncated = errors.New("bitstream: input ends too soon")

	// ErrRange reports a value, written or read, that its encoding does not allow.
	ErrRange = errors.New("bitstream: value out of range")

	// ErrArgument reports a bit count, bounds or precision that describe no encoding.
	ErrArgument = errors.New("bitstream: invalid bit count, bounds or precision")
)
