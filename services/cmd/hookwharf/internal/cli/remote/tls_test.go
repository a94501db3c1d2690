package remote

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/rpc"
)

func TestMutualTLSExpectsTheNameThatTheServicesDo(t *testing.T) {
	newDev(t)
	for want, files := range map[string]rpc.TLS{
		"hookwharf": {CAFile: "ca", CertFile: "client"}, "own": {CertFile: "client", ServerName: "own"}, "": {CAFile: "ca"},
	} {
		s := &session{tls: files}
		require.ErrorContains(t, s.connect(newRoot().Commands()[0]), "no such file")
		require.Equal(t, want, s.tls.ServerName)
	}
}
