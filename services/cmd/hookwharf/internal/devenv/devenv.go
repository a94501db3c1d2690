// Package devenv reads and writes the files of NAME=value lines that `hookwharf dev` keeps in its data directory.
package devenv

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DefaultDir is relative to the working directory.
const DefaultDir = ".hookwharf"

// The names in the file at Path.
const (
	URL         = "HOOKWHARF_URL"
	GRPCTarget  = "HOOKWHARF_GRPC_TARGET"
	AdminKey    = "HOOKWHARF_ADMIN_KEY"
	DatabaseURL = "HOOKWHARF_DATABASE_URL"
)

// Path is where `dev` says how to reach it, once it is ready.
func Path(dir string) string { return filepath.Join(dir, "env") }

// Read returns a file's variables.
func Read(path string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			values[name] = unquote(value)
		}
	}
	return values, nil
}

// Format returns lines that a shell can source. A value is quoted only if it must be.
func Format(values map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text.WriteString(name + "=" + Quote(values[name]) + "\n")
	}
	return text.String()
}

// Write replaces the file at once, with one that only its owner can read.
func Write(path string, values map[string]string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(Format(values))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// Quote makes value one word for a shell.
func Quote(value string) string {
	if !strings.ContainsAny(value, " \t&;|<>()$`\\\"'") {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
}

func unquote(value string) string {
	if len(value) < 2 || value[0] != '\'' || value[len(value)-1] != '\'' {
		return value
	}
	return strings.ReplaceAll(value[1:len(value)-1], `'\''`, "'")
}
