package devenv

import (
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
)

// Find returns the variables of the `dev` whose default directory is in the working directory or the nearest above it,
// or nil. It passes over another user's file, which could name any address.
func Find() map[string]string {
	dir, err := os.Getwd()
	for last := ""; err == nil && dir != last; last, dir = dir, filepath.Dir(dir) {
		path := Path(filepath.Join(dir, DefaultDir))
		if info, err := os.Stat(path); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			continue
		}
		if values, err := Read(path); err == nil {
			return values
		}
	}
	return nil
}

// Exported returns the variables of the `dev` whose file was exported, wherever its directory is, or nil.
func Exported() map[string]string {
	target, err := netip.ParseAddrPort(os.Getenv(GRPCTarget))
	if err != nil || !target.Addr().IsLoopback() || os.Getenv(URL) == "" {
		return nil
	}
	return map[string]string{GRPCTarget: os.Getenv(GRPCTarget), AdminKey: os.Getenv(AdminKey)}
}
