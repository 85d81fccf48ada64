package decodecmd

import (
	"cmp"
	"slices"
)

// A Kind is a way to read an input, as --as names it.
type Kind string

const (
	kindAuto      Kind = "auto"
	kindRakNet    Kind = "raknet"
	kindKCP       Kind = "kcp" // the handshake; for Explain, anything on that wire
	kindPlaintext Kind = "kcp-plaintext"
	kindEncrypted Kind = "kcp-encrypted"
	kindMessage   Kind = "message"
)

// A fit is how much speaks for a reading.
type fit int

const (
	unlikely  fit = iota
	possible      // nothing in the input speaks for it
	plausible     // it starts as one of its kind does, though it may be broken
	convincing
)

type reading struct {
	Report
	fit fit
}

// reading ends a walk. The fit of a broken input is at most plausible.
func (c *cursor) reading(kind Kind, name string, f fit) reading {
	if c.fault != nil && f == possible {
		f = unlikely
	} else if c.fault != nil {
		f = min(f, plausible)
	}
	fields := append([]Field{}, c.fields...) // never null in JSON
	return reading{Report{Kind: kind, Type: name, Bytes: len(c.data), Fields: fields, Error: c.fault}, f}
}

// Explain reads data, which is not empty, as the given kind, or as the likeliest for "auto".
func Explain(data []byte, as Kind) Report {
	var readings []reading
	switch as {
	case kindRakNet:
		return readRakNet(data).Report
	case kindMessage:
		return readMessage(data).Report
	case kindPlaintext, kindEncrypted, kindKCP:
		readings = readKCP(data, as)
	default:
		// The first of equals wins. A RakNet datagram that is sound has met more checks than
		// a message, and chat has met more than the KCP wire's nonces and ciphertext.
		rakNet := readRakNet(data)
		readings = append([]reading{readMessage(data)}, readKCP(data, kindKCP)...)
		if rakNet.fit == convincing {
			readings = slices.Insert(readings, 0, rakNet)
		} else {
			readings = append(readings, rakNet)
		}
	}
	slices.SortStableFunc(readings, func(a, b reading) int { return cmp.Compare(b.fit, a.fit) })
	report := readings[0].Report
	for _, other := range readings[1:] {
		if other.Error != nil && report.Type == chatMessage {
			continue // or every line that starts with A to D would be called ambiguous
		}
		if other.fit >= plausible || other.fit == possible && other.Kind != kindMessage {
			report.Also = append(report.Also, Alternative{other.Kind, other.Type, other.Error})
		}
	}
	return report
}
