//go:build race

package sandbox

// raceSlowdown multiplies time limits, since the race detector makes code up to 20 times slower.
const raceSlowdown = 20
