// Package fair shares a bounded resource between tenants, so that one tenant's demand does not delay another.
package fair

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// ErrBusy means that the key already has Limits.MaxWaiters waiting, or that Limits.MaxWait has passed.
var ErrBusy = errors.New("the share of a limited resource is in use")

// Limits configure a Semaphore.
type Limits struct {
	// Capacity is the total number of units.
	Capacity int
	// PerKey is the most units that one key holds. A larger request is reduced to it.
	PerKey int
	// Reserved is the part of Capacity that only keys which hold nothing can acquire.
	Reserved int
	// MaxWaiters bounds the waiters of one key, and MaxWait the duration of one wait. Zero is no bound.
	MaxWaiters int
	MaxWait    time.Duration
}

// Semaphore is a weighted semaphore with a FIFO queue for each key. Released units go to the waiting key that holds the
// fewest, and round robin among equals.
type Semaphore[K comparable] struct {
	limits Limits

	mutex     sync.Mutex
	totalHeld int
	shares    map[K]*share[K] // only keys that hold or wait
	waiting   list.List       // of *share[K], in round-robin order
}

type share[K comparable] struct {
	key     K
	held    int
	waiters list.List     // of *waiter
	element *list.Element // in Semaphore.waiting, if there are waiters
}

type waiter struct {
	units   int
	granted chan struct{}
}

// NewSemaphore returns a Semaphore with all units free.
func NewSemaphore[K comparable](limits Limits) *Semaphore[K] {
	return &Semaphore[K]{limits: limits, shares: map[K]*share[K]{}}
}

// Acquire blocks until key holds units more. It returns ErrBusy or ctx.Err() without acquiring.
func (s *Semaphore[K]) Acquire(ctx context.Context, key K, units int) error {
	units = min(units, s.limits.PerKey)
	s.mutex.Lock()
	own := s.getShare(key)
	if s.tryGrant(own, units) {
		s.mutex.Unlock()
		return nil
	}
	if s.limits.MaxWaiters > 0 && own.waiters.Len() >= s.limits.MaxWaiters {
		s.mutex.Unlock()
		return ErrBusy
	}
	granted := make(chan struct{})
	element := own.waiters.PushBack(&waiter{units, granted})
	if own.element == nil {
		own.element = s.waiting.PushBack(own)
	}
	s.mutex.Unlock()

	var timeout <-chan time.Time
	if s.limits.MaxWait > 0 {
		timeout = time.After(s.limits.MaxWait)
	}
	err := ErrBusy
	select {
	case <-granted:
		return nil
	case <-timeout:
	case <-ctx.Done():
		err = ctx.Err()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	select {
	case <-granted:
		return nil
	default:
	}
	s.removeWaiter(own, element)
	s.deleteIfIdle(own)
	s.grantWaiters() // a smaller request behind this one may fit
	return err
}

// TryAcquire is Acquire without blocking. It reports whether it acquired.
func (s *Semaphore[K]) TryAcquire(key K, units int) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	own := s.getShare(key)
	defer s.deleteIfIdle(own)
	return s.tryGrant(own, min(units, s.limits.PerKey))
}

// Release returns the units of one successful Acquire or TryAcquire, which must have been more than zero.
func (s *Semaphore[K]) Release(key K, units int) {
	units = min(units, s.limits.PerKey)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	own := s.shares[key]
	own.held -= units
	s.totalHeld -= units
	s.deleteIfIdle(own)
	s.grantWaiters()
}

// Held returns the number of units that all keys hold.
func (s *Semaphore[K]) Held() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.totalHeld
}

func (s *Semaphore[K]) getShare(key K) *share[K] {
	own := s.shares[key]
	if own == nil {
		own = &share[K]{key: key}
		s.shares[key] = own
	}
	return own
}

func (s *Semaphore[K]) deleteIfIdle(own *share[K]) {
	if own.held == 0 && own.element == nil {
		delete(s.shares, own.key)
	}
}

func (s *Semaphore[K]) fits(own *share[K], units int) bool {
	available := s.limits.Capacity - s.totalHeld
	if own.held > 0 {
		available -= s.limits.Reserved
	}
	return units <= available && own.held+units <= s.limits.PerKey
}

func (s *Semaphore[K]) tryGrant(own *share[K], units int) bool {
	if own.element != nil || !s.fits(own, units) {
		return false
	}
	own.held += units
	s.totalHeld += units
	return true
}

func (s *Semaphore[K]) removeWaiter(own *share[K], element *list.Element) {
	if own.waiters.Remove(element); own.waiters.Len() == 0 {
		s.waiting.Remove(own.element)
		own.element = nil
	}
}

func (s *Semaphore[K]) grantWaiters() {
	for next := s.selectShare(); next != nil; next = s.selectShare() {
		s.waiting.MoveToBack(next.element)
		first := next.waiters.Front()
		s.removeWaiter(next, first)
		w := first.Value.(*waiter)
		next.held += w.units
		s.totalHeld += w.units
		close(w.granted)
	}
}

// selectShare returns the share that holds the fewest units among those whose first waiter fits, or nil.
func (s *Semaphore[K]) selectShare() (selected *share[K]) {
	for element := s.waiting.Front(); element != nil && s.totalHeld < s.limits.Capacity; element = element.Next() {
		candidate := element.Value.(*share[K])
		if (selected == nil || candidate.held < selected.held) && s.fits(candidate, candidate.waiters.Front().Value.(*waiter).units) {
			if selected = candidate; selected.held == 0 {
				break
			}
		}
	}
	return selected
}
