package main

import (
	"archive/tar"
	"crypto/x509"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"
)

func TestTheImageIsValidReproducibleAndNotRoot(t *testing.T) {
	r := release{binary: filepath.Join(t.TempDir(), "hookwharf"), arch: "arm64", name: "hookwharf", version: "v1.2.3", out: t.TempDir()}
	require.NoError(t, os.WriteFile(r.binary, []byte("the program"), 0o600))
	first, err := r.write()
	require.NoError(t, err)
	second, err := r.write()
	require.NoError(t, err)
	require.Equal(t, first, second)

	index, err := layout.ImageIndexFromPath(r.layoutPath())
	require.NoError(t, err)
	require.NoError(t, validate.Index(index))

	image, err := tarball.ImageFromPath(r.archivePath(), new(name.MustParseReference("hookwharf:v1.2.3").(name.Tag)))
	require.NoError(t, err)
	config, err := image.ConfigFile()
	require.NoError(t, err)
	require.Equal(t, "65532:65532", config.Config.User)
	require.Equal(t, "arm64", config.Architecture)

	files := map[string][]byte{}
	archive := tar.NewReader(mutate.Extract(image))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		files["/"+header.Name], _ = io.ReadAll(archive)
	}
	require.Equal(t, "the program", string(files[config.Config.Entrypoint[0]]))
	require.True(t, x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]))
}
