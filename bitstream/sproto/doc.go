// Package sproto reads and writes Sproto, the format of Skynet game servers.
//
// A [Message] is either a type that "rakwire sproto gen" wrote, or a [Value]
// that follows a schema from [Parse]. [Append] and [Decode] convert one to and
// from bytes, [Pack] and [Unpack] squeeze out the zeros, [AppendPacket] and
// [OpenPacket] add the RPC header, and [AppendFrame] and [ReadFrame] delimit
// packets on a TCP stream.
//
// Input is not trusted: it is held to [MaxSize] and [MaxDepth], and nothing is
// allocated for a field until its bytes are known to be there.
package sproto
