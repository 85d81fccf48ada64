// Package protobuf is the Protocol Buffers codec for package typed.
package protobuf

import (
	"google.golang.org/protobuf/proto"

	"github.com/rakwire/rakwire/peer/typed"
)

type message[T any] interface {
	*T
	proto.Message
}

// Codec returns the codec of a type that protoc-gen-go wrote.
func Codec[T any, P message[T]]() typed.Codec[T] { return codec[T, P]{} }

type codec[T any, P message[T]] struct{}

func (codec[T, P]) Append(dst []byte, v *T) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, P(v))
}

func (codec[T, P]) Decode(data []byte, v *T) error { return proto.Unmarshal(data, P(v)) }
