package sproto

import "fmt"

// A Schema is a parsed schema, with its declarations in the order of the text.
type Schema struct {
	Types     []*Type // nested types and inline bodies included
	Protocols []*Protocol
}

// Type returns the type with the given full name, or nil.
func (s *Schema) Type(name string) *Type {
	for _, t := range s.Types {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// A Protocol is a numbered request and its response.
type Protocol struct {
	Name              string
	Number            int
	Request, Response *Type // nil if the packet is a header alone
	Pos               Position
}

// A Type is a struct type.
type Type struct {
	Name   string   // in full, such as Guild.Member or auth.request
	Fields []*Field // in rising tag order
	Pos    Position
}

// A Field is a field of a [Type].
type Field struct {
	Name     string
	Tag      int
	Kind     Kind   // of the elements, for an array
	Array    bool   // true for a map too
	Decimals int    // for KindFixed
	Type     *Type  // for KindStruct
	Key      *Field // for a map: the field of Type that is the key
	Value    *Field // for a map written *T(): the other field of Type
	Pos      Position
}

// A Kind is what a field holds.
type Kind int

// The kinds of field. KindFixed is written integer(n).
const (
	KindInteger Kind = iota + 1
	KindFixed
	KindBoolean
	KindDouble
	KindString
	KindBinary
	KindStruct
)

// A Position is a place in a schema's text. Both numbers count from 1, and
// Column counts characters.
type Position struct {
	Line, Column int
}

func (p Position) String() string {
	return fmt.Sprintf("%d:%d", p.Line, p.Column)
}

// A Problem is one fault in a schema. Reason is a single line of printable text.
type Problem struct {
	Pos    Position
	Reason string
}

// Problems is the error that [Parse] returns, in the order of the text.
type Problems []Problem

func (p Problems) Error() string {
	if len(p) == 0 {
		return "no problems"
	}
	first := fmt.Sprintf("%v: %s", p[0].Pos, p[0].Reason)
	if len(p) == 1 {
		return first
	}
	return fmt.Sprintf("%s (and %d more)", first, len(p)-1)
}
