package reliability

import (
	"github.com/rakwire/rakwire/reliability/internal/core"
	"github.com/rakwire/rakwire/reliability/internal/kcpwire"
)

// KCPOptions is what the KCP wire's handshake settles, and this end's choice of repair.
type KCPOptions = kcpwire.Options

// Repair is how much Reed-Solomon parity a sender adds on the KCP wire:
// RepairAuto, RepairOff, or a fixed 1 to MaxRepair symbols a datagram. Each end
// chooses for itself, and understands any choice of the other's.
type Repair = kcpwire.Repair

// Settings of Repair.
const (
	// RepairAuto follows the loss that the other side reports, and sends nothing on a clean link.
	RepairAuto = kcpwire.RepairAuto
	RepairOff  = kcpwire.RepairOff
	MaxRepair  = kcpwire.MaxRepair
)

// The default of Config.MaxDatagram, and its bounds on the KCP wire.
const (
	DefaultDatagram  = core.DefaultMaxDatagram
	SmallestDatagram = kcpwire.SmallestDatagram
	LargestDatagram  = kcpwire.LargestDatagram
)

// NewKCP returns one end of a connection on the KCP wire.
func NewKCP(c Config, o KCPOptions) Link { return kcpwire.New(c, o) }

// KCPConnectionID returns the connection ID in a client's datagram on the KCP wire.
func KCPConnectionID(datagram []byte) (id uint32, ok bool) { return kcpwire.ConnectionID(datagram) }
