package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

type messageKey struct{}

// VerifyRequest reads a request's body, up to MaxBody, and verifies it. A longer one gives an *http.MaxBytesError.
func (v *Verifier) VerifyRequest(r *http.Request) (Message, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, v.MaxBody))
	if err != nil {
		return Message{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return v.Verify(r.Header, body)
}

// Middleware passes only verified POSTs to next, which can read the body again and finds the Message with FromContext.
// It answers the others with the reason, and 405 or the status that StatusOf gives.
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "a webhook is a POST", http.StatusMethodNotAllowed)
			return
		}
		message, err := v.VerifyRequest(r)
		if err != nil {
			http.Error(w, err.Error(), StatusOf(err))
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), messageKey{}, message))
		r.Body = io.NopCloser(bytes.NewReader(message.Body))
		next.ServeHTTP(w, r)
	})
}

// FromContext returns the Message of a request that came through Middleware.
func FromContext(ctx context.Context) (Message, bool) {
	message, ok := ctx.Value(messageKey{}).(Message)
	return message, ok
}

// StatusOf is the HTTP status with which to refuse a request for err: 413, 400 or 401.
func StatusOf(err error) int {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, ErrMalformed) {
		return http.StatusBadRequest
	}
	return http.StatusUnauthorized
}
