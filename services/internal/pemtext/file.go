package pemtext

import (
	"encoding/pem"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile returns the undamaged blocks of a PEM file, which may be UTF-16, in the canonical form that encoding/pem reads.
func ReadFile(path string) (canonical []byte, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return nil, err
	}
	for _, b := range findBlocks(string(content)) {
		if der, err := b.decode(); err == nil {
			canonical = append(canonical, pem.EncodeToMemory(&pem.Block{Type: b.label, Bytes: der})...)
		}
	}
	return canonical, nil
}
