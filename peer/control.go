package peer

import (
	"encoding/binary"
	"strings"

	"github.com/rakwire/rakwire/reliability"
)

// The first byte of a control message. One of an unknown kind is ignored.
const (
	controlLogin = iota + 1
	controlVerdict
	controlRequest
	controlReply
	controlDrain
)

const (
	// verdictSize is the kind, whether it accepts, the code and the server's time.
	verdictSize   = 1 + 1 + 4 + 8
	longestReason = 200
)

// controlKind is 0 for a message of the game's.
func controlKind(m *reliability.Message) byte {
	if !m.Control || len(m.Data) == 0 {
		return 0
	}
	return m.Data[0]
}

func loginMessage(token, gameVersion string) []byte {
	return append(append([]byte{controlLogin, byte(len(gameVersion))}, gameVersion...), token...)
}

// parseLogin returns nil for a malformed message.
func parseLogin(m []byte) *Login {
	if len(m) < 2 || len(m) < 2+int(m[1]) {
		return nil
	}
	tokenAt := 2 + int(m[1])
	return &Login{GameVersion: string(m[2:tokenAt]), Token: string(m[tokenAt:])}
}

func verdictMessage(v *Verdict, serverTime uint64) []byte {
	m := []byte{controlVerdict, 0}
	if v.Accept {
		m[1] = 1
	}
	m = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(m, uint32(v.Code)), serverTime)
	return append(m, strings.ToValidUTF8(v.Reason[:min(len(v.Reason), longestReason)], "")...)
}

// parseVerdict returns nil for a malformed message.
func parseVerdict(m []byte) (v *Verdict, serverTime uint64) {
	if len(m) < verdictSize {
		return nil, 0
	}
	reason := m[verdictSize:min(len(m), verdictSize+longestReason)]
	return &Verdict{Accept: m[1] == 1, Code: int32(binary.BigEndian.Uint32(m[2:])), Reason: string(reason)}, binary.BigEndian.Uint64(m[6:])
}

// numberedMessage is a request or its reply.
func numberedMessage(kind byte, number uint64, data []byte) []byte {
	m := make([]byte, 0, 1+binary.MaxVarintLen64+len(data))
	return append(binary.AppendUvarint(append(m, kind), number), data...)
}

// parseNumbered returns the kind 0 for a malformed message.
func parseNumbered(m []byte) (kind byte, number uint64, data []byte) {
	if len(m) == 0 {
		return 0, 0, nil
	}
	number, size := binary.Uvarint(m[1:])
	if size <= 0 {
		return 0, 0, nil
	}
	return m[0], number, m[1+size:]
}
