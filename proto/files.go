// Package proto embeds the wire contract as it is written, comments and HTTP rules included.
package proto

import "embed"

// Files holds hookwharf/v1/*.proto and hookwharf/v1/http.yaml.
//
//go:embed hookwharf/v1
var Files embed.FS
