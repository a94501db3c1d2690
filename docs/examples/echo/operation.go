package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"sync"
	"time"
)

type host struct {
	url, token  string // Hookwharf's
	team, keyID string // the customer's
	promotional bool
	keep        time.Duration
	results     sync.Map // from operation id to JSON
}

// start registers the callback, if the caller wants one, and only then creates the operation.
func (h *host) start(w http.ResponseWriter, r *http.Request) {
	var request map[string]json.RawMessage
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&request); err != nil {
		fail(w, http.StatusBadRequest, "malformed_request_body", "the body must be a JSON object of at most 1 MiB")
		return
	}
	id := "op_" + rand.Text()
	if err := h.register(r.Context(), id, request); err != nil {
		// Hookwharf's refusals name the caller's own fields, so they can be passed on.
		if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusUnprocessableEntity {
			reply(w, refused.status, refused.body)
			return
		}
		log.Print(err)
		fail(w, http.StatusServiceUnavailable, "service_unavailable", "the callback could not be registered")
		return
	}
	ctx := context.WithoutCancel(r.Context())
	finish := func() {
		h.results.Store(id, request["data"])
		h.emit(ctx, "operation.succeeded", operation(id, "succeeded"))
		time.AfterFunc(h.keep, func() {
			h.results.Delete(id)
			h.emit(ctx, "operation.expired", operation(id, "expired"))
		})
	}
	if string(request["simulate_async"]) == "true" {
		time.AfterFunc(200*time.Millisecond, finish)
		reply(w, http.StatusAccepted, object{"data": object{"operation": operation(id, "queued")}})
		return
	}
	finish()
	reply(w, http.StatusOK, object{"data": object{"operation": operation(id, "succeeded"), "result": request["data"]}})
}

// register hands the caller's callback fields to Hookwharf as they came.
func (h *host) register(ctx context.Context, id string, request map[string]json.RawMessage) error {
	callback := object{}
	for _, field := range []string{"callback_url", "callback_secret", "callback_events", "callback_notify_on_expiration"} {
		if value, given := request[field]; given {
			callback[field] = value
		}
	}
	if len(callback) == 0 {
		return nil
	}
	callback["team_id"], callback["owner_key_id"] = h.team, h.keyID
	callback["operation_id"], callback["promotional"] = id, h.promotional
	return h.call(ctx, http.MethodPost, "/v1/callbacks", callback, nil)
}

func (h *host) emit(ctx context.Context, eventType string, op object) {
	err := h.call(ctx, http.MethodPost, "/v1/events", object{
		"team_id": h.team, "type": eventType, "operation_id": op["id"], "owner_key_id": h.keyID,
		"data": object{"operation": op, "settlement": nil},
	}, nil)
	if err != nil {
		log.Print(err)
	}
}

func operation(id, status string) object {
	op := object{
		"id": id, "status": status, "operation_key": "examples.echo", "family": "examples",
		"result_available": status == "succeeded", "result_url": nil,
		"public_error_code": nil, "warnings": []string{}, "diagnostic_reference": nil,
	}
	if status == "succeeded" {
		op["result_url"] = "/v1/operations/" + id + "/result"
	}
	return op
}

func (h *host) result(w http.ResponseWriter, r *http.Request) {
	result, ok := h.results.Load(r.PathValue("id"))
	if !ok {
		fail(w, http.StatusNotFound, "not_found", "the operation has no result now")
		return
	}
	reply(w, http.StatusOK, object{"data": result})
}

func fail(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, object{"error": object{"code": code, "message": message}})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Print(err)
	}
}
