//go:build !linux

package http

// getSendQueueBytes is implemented only on Linux. Returning 0 prevents a resend.
func getSendQueueBytes(int) int { return 0 }
