package receivers_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hookwharf/hookwharf/test/harness"
)

func TestLocalFault_DescriptorExhaustionSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, host := range map[string]string{"dial": "127.0.0.1", "lookup": "hook.test"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.Start(t, harness.Split(), serveDNS(t, func(string) bool { return false }))
			p, pid := subscribeAllProfiles(t, h, host), h.Process(harness.Sender).PID()
			var original unix.Rlimit
			require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &original))
			require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 0, Max: original.Max}, nil))
			p.requireDeliveryAfterOutage("file_descriptors", func() { require.NoError(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &original, nil)) })
		})
	}
}
