package http

import "golang.org/x/sys/unix"

// getSendQueueBytes returns the unacknowledged bytes of the TCP socket fd, or 0 on error.
func getSendQueueBytes(fd int) int {
	byteCount, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int(byteCount)
}
