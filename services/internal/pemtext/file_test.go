package pemtext_test

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hookwharf/hookwharf/services/internal/pemtext"
)

func TestReadFile_RestoresCanonicalPEM(t *testing.T) {
	der := append([]byte{0x04, 100}, strings.Repeat("x", 100)...)
	expected := strings.Repeat(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), 12)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(expected)
	require.NoError(t, err)
	for _, content := range []string{"\ufeff" + expected, utf16, strings.ReplaceAll(expected, "\n", "\r"), strings.ReplaceAll(expected, "\n", "\n  ")} {
		path := filepath.Join(t.TempDir(), "ca.pem")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		actual, err := pemtext.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, expected, string(actual))
	}
}
