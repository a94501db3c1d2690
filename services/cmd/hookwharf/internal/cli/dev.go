package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hookwharf/hookwharf/internal/localpg"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/app"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/config"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
)

// dev is every service, and by default a database, with their state in one directory.
type dev struct {
	dir      string
	settings config.Config
}

func newDev() *cobra.Command {
	d := &dev{settings: config.Default()}
	d.settings.LogFormat, d.settings.IsDev = "text", true
	command := &cobra.Command{
		Use: "dev", Short: "Run everything on this machine, PostgreSQL included", Args: cobra.NoArgs,
		Long: "Run every service on loopback, with a private, durable PostgreSQL unless --database-url is given.\n" +
			"It makes its keys and the team demo once, and when ready writes how to reach it to DIR/env.",
	}
	command.Flags().StringVar(&d.dir, "data", devenv.DefaultDir, "The directory for the database and the keys.")
	own := freshCredentials()
	names := slices.DeleteFunc(config.Names(config.All), func(name string) bool { return own[config.Variable(name)] != "" })
	flags := d.settings.Bind(command.Flags(), names...)
	command.PreRunE = func(*cobra.Command, []string) error {
		if err := flags.ReadEnvironment("database-url"); err != nil {
			return err
		}
		return d.settings.Validate(slices.DeleteFunc(names, func(name string) bool { return name == "database-url" })...)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		defaults := config.Default()
		if !command.Flags().Changed("http") && d.settings.HTTP == defaults.HTTP {
			d.settings.HTTP = orFreePort(d.settings.HTTP)
		}
		if !command.Flags().Changed("grpc") && d.settings.GRPC == defaults.GRPC {
			d.settings.GRPC = orFreePort(d.settings.GRPC)
		}
		return d.run(command)
	}
	return command
}

func orFreePort(address string) string {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return address
}

func (d *dev) run(command *cobra.Command) error {
	ctx, stop := context.WithCancelCause(command.Context())
	defer stop(nil)
	release, err := d.claimDirectory()
	if err != nil {
		return err
	}
	defer release()
	if err := d.complete(); err != nil {
		return err
	}
	errDatabaseStopped := fmt.Errorf("the private PostgreSQL stopped; its log is %s", filepath.Join(d.dir, "postgres", "log"))
	if d.settings.DatabaseURL == "" {
		database, err := localpg.Start(ctx, localpg.Config{Dir: filepath.Join(d.dir, "postgres"), Settings: []string{"max_wal_size=2GB"}})
		if err != nil {
			return err
		}
		defer database.Stop()
		go func() {
			<-database.Done()
			stop(errDatabaseStopped)
		}()
		d.settings.DatabaseURL = database.URL
	}
	if err := migrate(ctx, d.settings); err != nil {
		return err
	}
	process, err := app.New(ctx, config.All, d.settings, Version())
	if errors.Is(err, app.ErrWrongKey) {
		return fmt.Errorf("%w; dev reads it from %s", err, filepath.Join(d.dir, "credentials"))
	} else if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- process.Run(ctx) }()
	if err = d.announce(ctx, process, command.OutOrStdout()); err != nil {
		stop(err)
	}
	err = errors.Join(err, <-ended)
	if errors.Is(context.Cause(ctx), errDatabaseStopped) {
		return errDatabaseStopped
	}
	return err
}

// claimDirectory keeps a second dev out. It removes the last run's env file, whose appearance means ready.
func (d *dev) claimDirectory() (release func(), err error) {
	if _, err := os.Stat(d.dir); err != nil {
		// It holds keys, and is often made inside a repository.
		if err := errors.Join(os.MkdirAll(d.dir, 0o700), os.WriteFile(filepath.Join(d.dir, ".gitignore"), []byte("*\n"), 0o600)); err != nil {
			return nil, err
		}
	}
	lock, err := os.OpenFile(filepath.Join(d.dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("another `hookwharf dev` is using %s; stop it, or choose another directory with --data", d.dir)
	}
	_ = os.Remove(devenv.Path(d.dir)) // usually there is none
	return func() { _ = lock.Close() }, nil
}

// complete adds the directory's credentials, made on first use, and loopback destinations.
func (d *dev) complete() error {
	path := filepath.Join(d.dir, "credentials")
	credentials, err := devenv.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		credentials = freshCredentials()
		err = devenv.Write(path, credentials)
	}
	if err != nil {
		return err
	}
	d.settings.EncryptionKeys = credentials[config.Variable("encryption-keys")]
	d.settings.AdminKey = credentials[config.Variable("admin-key")]
	d.settings.ServiceToken = credentials[config.Variable("service-token")]
	const loopback = "127.0.0.0/8,::1/128"
	return errors.Join(d.settings.EgressAllow.Set(loopback), d.settings.TeamEgressAllow.Set(loopback),
		d.settings.Validate("encryption-keys", "admin-key", "service-token"))
}
