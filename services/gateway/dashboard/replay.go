package dashboard

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// callsPerForm bounds how far one form follows a window's cursor. At 5,000 events a call, that is 50,000.
const callsPerForm = 10

var windowInputs = []string{"created_after", "created_before", "event_types", "only"}

func (v *visit) replayForm() error {
	if len(v.Form) == 0 {
		v.Form = url.Values{"created_after": {time.Now().UTC().Add(-24 * time.Hour).Format(inputTime)}}
	}
	return v.renderFor("replay", data{"Title": "Replay a window"})
}

// replayWindow counts the window's events, and sends them only when the form comes back from that count.
func (v *visit) replayWindow() error {
	request := &hookwharfv1.ReplayWindowRequest{EndpointId: v.id(), DryRun: v.text("step") != "send"}
	if err := cmp.Or(v.bind(request, "created_after", "created_before", "only", "cursor"), v.bindLists(request, "event_types")); err != nil {
		return v.retry(err, (*visit).replayForm)
	}
	count, progress := 0, v.window()
	for call := range callsPerForm {
		ctx := v.ctx
		if !request.GetDryRun() {
			ctx = v.once("-" + strconv.Itoa(call))
		}
		answer, err := v.replays.ReplayWindow(ctx, request)
		if err != nil {
			return v.retry(err, (*visit).replayForm)
		}
		count += int(answer.GetCount())
		if answer.ReplayId != nil {
			progress.Add("replay", answer.GetReplayId())
		}
		if request.Cursor = answer.GetNextCursor(); request.GetCursor() == "" {
			break
		}
	}
	if request.GetDryRun() {
		return v.renderFor("replay", data{
			"Title": "Replay a window", "Counted": true, "Count": count, "More": request.GetCursor() != "", "Window": v.window(),
		})
	}
	progress.Set("cursor", request.GetCursor())
	return v.redirect(v.endpointPath() + "/progress?" + progress.Encode())
}

func (v *visit) window() url.Values {
	window := url.Values{}
	for _, name := range windowInputs {
		window.Set(name, v.text(name))
	}
	return window
}

func (v *visit) replayProgress() error {
	replays := v.Form["replay"]
	if len(replays) > callsPerForm {
		return errBadForm
	}
	total := &hookwharfv1.Replay{}
	for _, id := range replays {
		found, err := v.replays.GetReplay(v.ctx, &hookwharfv1.GetReplayRequest{Id: id})
		if err != nil {
			return err
		}
		part := found.GetReplay()
		total.Count += part.GetCount()
		total.Pending += part.GetPending()
		total.Delivered += part.GetDelivered()
		total.DeadLettered += part.GetDeadLettered()
		total.Blocked += part.GetBlocked()
	}
	return v.renderFor("progress", data{
		"Title": "Replay progress", "Replay": total, "Ended": total.GetCount() - total.GetPending(), "Window": v.window(),
	})
}
