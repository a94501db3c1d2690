package profile

import (
	"cmp"
	"strconv"

	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/ids"
)

// BuildRequest returns the complete request of an attempt, or the code under which the profile blocks it.
func BuildRequest(p Profile, endpoint *delivery.Endpoint, attempt *Attempt) (request Request, blockedCode string) {
	if request, blockedCode = p.Prepare(attempt); blockedCode != "" {
		return request, blockedCode
	}
	contentType := cmp.Or(endpoint.Settings.ContentType, delivery.DefaultSettings.ContentType)
	request.Headers = append(request.Headers, "Content-Type", string(contentType), "User-Agent", "Hookwharf")
	if custom := endpoint.Settings.CustomSignature; custom != nil {
		id, timestamp := ids.FormatEvent(ids.EventPrefix, attempt.Event.ID), strconv.FormatInt(attempt.Now.Unix(), 10)
		request.Headers = append(request.Headers, custom.Header, custom.Sign(id, timestamp, request.Body))
	}
	request.Headers = append(request.Headers, endpoint.Headers...)
	return request, ""
}
