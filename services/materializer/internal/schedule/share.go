package schedule

// SenderCapacity is what the senders offer this replica, and how much of it is free.
type SenderCapacity struct {
	Slots, Bytes         int
	FreeSlots, FreeBytes int
}

// A request cannot be preempted, and a fast receiver can start to hang at any time. So part of the capacity is always
// kept free for other teams: the reserve, or reserveFactor times what the team holds if that is less. A team that finds
// the reserve alone takes a quarter of what remains, and it takes a dozen such teams to exhaust it.
const (
	slotReserveDivisor = 52
	byteReserveDivisor = 6
	reserveFactor      = 3
)

// getAllowance returns how much more of a resource a team may take that holds `held` of it.
func getAllowance(free, held, reserve int) int {
	return max(free-reserve, ceilDiv(free-reserveFactor*held, reserveFactor+1), 0)
}

func (t *teamState) getSlotAllowance(c SenderCapacity) int {
	return getAllowance(c.FreeSlots, t.inFlight+t.grantedSlots, c.Slots/slotReserveDivisor)
}

func (t *teamState) getByteAllowance(c SenderCapacity) int {
	return getAllowance(c.FreeBytes, t.bytes, c.Bytes/byteReserveDivisor)
}

// getMaxSize returns the size of the largest body that the team may start. It leaves a quarter of the allowance to
// smaller bodies. Senders that are nearly idle take any size, however little memory they have.
func (t *teamState) getMaxSize(c SenderCapacity) int {
	if c.FreeBytes >= c.Bytes-c.Bytes/8 {
		return 1 << 30
	}
	return t.getByteAllowance(c) * 3 / 4
}

// getSlotShare returns how many of its team's allowed slots an endpoint may take. It leaves as many as it then holds,
// so endpoints that hang cannot take all of them.
func (e *endpointState) getSlotShare(c SenderCapacity) int {
	if e.bytes >= c.FreeBytes {
		return 0
	}
	return ceilDiv(e.team.getSlotAllowance(c)-e.inFlight, 2)
}

// GetClaimBytes returns how many bytes one claim may take for all teams, so that it cannot reach far into the reserve.
func (c SenderCapacity) GetClaimBytes() int { return ceilDiv(c.FreeBytes, 8) }

func ceilDiv(dividend, divisor int) int { return (dividend + divisor - 1) / divisor }
