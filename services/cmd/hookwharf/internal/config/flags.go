package config

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Variable is the name of the environment variable that stands for a flag.
func Variable(flag string) string {
	return "HOOKWHARF_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// Flags is the settings that one command takes.
type Flags struct{ set *pflag.FlagSet }

// Bind adds flags for the named settings to a command, with c's present values as their defaults.
func (c *Config) Bind(command *pflag.FlagSet, names ...string) Flags {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags, command.SortFlags = false, false
	for _, group := range c.groups() {
		for _, s := range group.settings {
			if slices.Contains(names, s.name) {
				s.define(set)
			}
		}
	}
	command.AddFlagSet(set)
	return Flags{set}
}

// Names lists the settings that a role reads.
func Names(role Role) []string {
	var names []string
	for _, group := range new(Config).groups() {
		for _, s := range group.settings {
			if role == All && strings.HasSuffix(s.name, "-targets") {
				continue
			}
			if s.readBy == nil || role.Runs(s.readBy...) {
				names = append(names, s.name)
			}
		}
	}
	return names
}

func (s setting) define(set *pflag.FlagSet) {
	switch value := s.value.(type) {
	case *string:
		set.StringVar(value, s.name, *value, s.usage)
	case *int:
		set.IntVar(value, s.name, *value, s.usage)
	case *time.Duration:
		set.DurationVar(value, s.name, *value, s.usage)
	default:
		set.Var(value.(pflag.Value), s.name, s.usage)
	}
}

// ReadEnvironment fills in each setting that no flag gave, and that is not in except, from its variable. An empty
// variable counts as unset.
func (f Flags) ReadEnvironment(except ...string) (err error) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		text := strings.TrimSpace(os.Getenv(Variable(flag.Name)))
		if err != nil || flag.Changed || text == "" || slices.Contains(except, flag.Name) {
			return
		}
		if err = flag.Value.Set(text); err != nil {
			err = fmt.Errorf("%s is not a valid %s: %w", Variable(flag.Name), flag.Value.Type(), err)
		}
	})
	return err
}

// List is a flag of items separated by commas. Repeating the flag adds to it.
type List []string

// Set implements pflag.Value.
func (l *List) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}

func (l *List) String() string { return strings.Join(*l, ",") }

// Type implements pflag.Value.
func (*List) Type() string { return "list" }

// Networks is a List of CIDRs.
type Networks []netip.Prefix

// Set implements pflag.Value.
func (n *Networks) Set(text string) error {
	var items List
	_ = items.Set(text) // takes any text
	for _, item := range items {
		network, err := netip.ParsePrefix(item)
		if err != nil {
			return fmt.Errorf("%q is not a CIDR, such as 10.1.0.0/16 or 127.0.0.1/32", item)
		}
		*n = append(*n, network.Masked())
	}
	return nil
}

func (n *Networks) String() string {
	var items List
	for _, network := range *n {
		items = append(items, network.String())
	}
	return items.String()
}

// Type implements pflag.Value.
func (*Networks) Type() string { return "list" }
