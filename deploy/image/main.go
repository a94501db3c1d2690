// Command image packs the binary into a container image, without a daemon or a base image. The same binary gives the
// same digest.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

type release struct{ binary, arch, name, version, out string }

func main() {
	var r release
	flag.StringVar(&r.binary, "binary", "", "the static Linux binary")
	flag.StringVar(&r.arch, "arch", "amd64", "its architecture")
	flag.StringVar(&r.name, "name", "hookwharf", "the image's repository")
	flag.StringVar(&r.version, "version", "latest", "its tag, beside latest")
	flag.StringVar(&r.out, "out", "dist", "the directory to write to")
	flag.Parse()
	digest, err := r.write()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s:%s is %s\n  %s  for docker load and podman load\n  %s  an OCI layout, for crane push and skopeo copy\n",
		r.name, r.version, digest, r.archivePath(), r.layoutPath())
}

func (r release) archivePath() string { return filepath.Join(r.out, "hookwharf-image.tar") }

func (r release) layoutPath() string { return filepath.Join(r.out, "hookwharf-image") }

func (r release) write() (digest v1.Hash, err error) {
	image, err := r.build()
	if err != nil {
		return digest, err
	}
	tagged := map[name.Tag]v1.Image{}
	for _, version := range []string{r.version, "latest"} {
		tag, err := name.NewTag(r.name + ":" + version)
		if err != nil {
			return digest, err
		}
		tagged[tag] = image
	}
	if err := os.RemoveAll(r.layoutPath()); err != nil {
		return digest, err
	}
	if _, err := layout.Write(r.layoutPath(), mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image})); err != nil {
		return digest, err
	}
	if err := tarball.MultiWriteToFile(r.archivePath(), tagged); err != nil {
		return digest, err
	}
	return image.Digest()
}

func (r release) build() (v1.Image, error) {
	files, err := r.files()
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: r.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/hookwharf"}, Cmd: []string{"serve", "all"},
			// A container's loopback is out of everyone's reach.
			Env:          []string{"HOOKWHARF_HTTP=:8080", "HOOKWHARF_GRPC=:9090"},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}, "9090/tcp": {}},
			Labels:       map[string]string{"org.opencontainers.image.title": "hookwharf", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// files is the one layer: the binary, and Mozilla's certificate authorities rather than the building machine's.
func (r release) files() ([]byte, error) {
	binary, err := os.ReadFile(r.binary)
	if err != nil {
		return nil, err
	}
	var authorities []byte
	for root := range bundle.Roots() {
		// A file cannot say that an authority is trusted only up to some date.
		if root.Constraint == nil {
			authorities = append(authorities, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range []struct {
		name    string
		mode    int64
		content []byte
	}{
		{"etc/", 0o755, nil}, {"etc/ssl/", 0o755, nil}, {"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, authorities},
		{"hookwharf", 0o755, binary},
	} {
		if err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: file.mode, Size: int64(len(file.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}
