package schema_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/hookwharf/hookwharf/services/internal/schema"
)

// The SHA-256 of each released migration. Add a line when a migration is released.
var pinnedMigrations = map[string]string{
	"0001_accounts.up.sql":      "8594b1397c5a1df82a7fd1403e75b706af10b608120fd5e528b124d7305ffe57",
	"0002_registry.up.sql":      "fb1260b08df82e3d51c872929f7f63d7c3bd9208a28d447c93e57056a51290d6",
	"0003_deliveries.up.sql":    "11bc1a76bf4ef50bb62a7415a61ed7398244c455c8997c9469915914e2dbfd4a",
	"0004_emit.up.sql":          "4e3bdb9f4e8b0c68e04579970b48738b27c0318b47fad2c39a83f5df995c42b7",
	"0005_read_event.up.sql":    "448e07342b39472b33224ba1c1b528ebbcb2ff204139bf123096be07fbcf1ab9",
	"0006_sql_emit.up.sql":      "faeeba56d609fde8620a496f758f018ef3b54f3a9f4ccd72df35d51e3082d38c",
	"0007_chorus.up.sql":        "ea0bbad0263ccc0683aa150ff2721525005186f9b6018321d6090f4476b85e0b",
	"0008_compatibility.up.sql": "3674da3fe5d4ac549b78af83ca4fb1ec234e62af3f5a6fdbef9b64df84b29aa4",
	"0009_receivers.up.sql":     "ce8e1420b37fc4520e9b4bbd97e1b564b3edf3363156f416ffacada23c904eb2",
	"0010_data_path.up.sql":     "66369e75d5597f70eb9ab386218254bd7c405e0d95ce484e8274a9d2828a0989",
	"0011_sql_emit.up.sql":      "1f11742e961a4a2830e435415efa6e0d4bb09dfb7edd94a24ff01c8c65eef930",
}

func TestMigrations_ReleasedFilesAreUnchanged(t *testing.T) {
	t.Parallel()
	for name, expected := range pinnedMigrations {
		content, err := fs.ReadFile(schema.Files(), name)
		require.NoError(t, err)
		require.Equal(t, expected, fmt.Sprintf("%x", sha256.Sum256(content)),
			"%s has been released, so existing databases will not run it again; put the change in a new migration", name)
	}
}
