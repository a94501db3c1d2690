package password

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyThePasswordMatchesItsHash(t *testing.T) {
	t.Parallel()
	hash, err := Hash(t.Context(), 1, "correct horse")
	require.NoError(t, err)
	assert.Regexp(t, `^\$argon2id\$v=19\$m=19456,t=2,p=1\$[\w+/]{22}\$[\w+/]{43}$`, hash)
	again, err := Hash(t.Context(), 1, "correct horse")
	require.NoError(t, err)
	assert.NotEqual(t, hash, again, "each hash has its own salt")

	for _, c := range []struct {
		hash, password string
		want           bool
	}{{hash, "correct horse", true}, {hash, "correct horse ", false}, {"", "", false}} {
		got, err := Matches(t.Context(), 1, c.hash, c.password)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, "%q", c.password)
	}
}

func TestAMalformedHashIsAnError(t *testing.T) {
	t.Parallel()
	for _, hash := range []string{"plain", "$argon2id$v=19$m=8,t=0,p=1$c2FsdA$a2V5", "$argon2id$v=19$m=8,t=1,p=1$!$a2V5"} {
		_, err := Matches(t.Context(), 1, hash, "anything")
		assert.ErrorIs(t, err, errMalformed, hash)
	}
}
