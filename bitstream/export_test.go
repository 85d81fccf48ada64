package bitstream

import "strconv"

// HuffmanCodeOf spells the code of b in 0s and 1s.
func HuffmanCodeOf(b byte) string { return strconv.FormatUint(uint64(huffmanCodes[b]), 2)[1:] }
