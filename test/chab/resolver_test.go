package chab_test

import (
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/hookwharf/hookwharf/test/harness"
)

// resolver is a DNS server on loopback that counts questions. Names under hook.test are loopback. The two others that
// it knows are only ever registered, never sent to.
type resolver struct {
	option harness.Option

	mutex sync.Mutex
	asked map[string]int
}

func newResolver(t *testing.T) *resolver {
	t.Helper()
	r := &resolver{asked: map[string]int{}}
	r.option = harness.DNS(t, r.lookup)
	return r
}

func (r *resolver) lookup(name string) ([4]byte, dnsmessage.RCode) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.asked[name]++
	switch {
	case strings.HasSuffix(name, ".hook.test"):
		return [4]byte{127, 0, 0, 1}, dnsmessage.RCodeSuccess
	case name == "private.test":
		return [4]byte{10, 0, 0, 1}, dnsmessage.RCodeSuccess
	case name == "public.test":
		return [4]byte{93, 184, 216, 34}, dnsmessage.RCodeSuccess
	}
	return [4]byte{}, dnsmessage.RCodeNameError
}

// url gives a receiver a name of its own.
func (*resolver) url(label string, receiver *harness.Receiver) string {
	return strings.Replace(receiver.URL, "127.0.0.1", label+".hook.test", 1)
}

func (r *resolver) questions(label string) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.asked[label+".hook.test"]
}
