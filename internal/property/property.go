// Package property runs the property tests of both modules, from one seed, so that a run can be repeated.
package property

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// defaultSeed gives way to RAPID_SEED and to -rapid.seed, where 0 picks a random one.
const defaultSeed = "1"

func init() {
	if _, chosen := os.LookupEnv("RAPID_SEED"); !chosen {
		if err := flag.Set("rapid.seed", defaultSeed); err != nil {
			panic(err)
		}
	}
}

// Check is rapid.Check under that seed.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, holds)
}
