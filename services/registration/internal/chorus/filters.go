package chorus

import (
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/profile/chorus"
	"github.com/hookwharf/hookwharf/services/registration/internal/nullable"
)

// subscriptionRequest is a create or an update.
type subscriptionRequest interface {
	GetFilters() *hookwharfv1.SignalFilters
	GetTransitionFilters() *hookwharfv1.TransitionFilters
	GetApprovalEvents() []string
}

func readSubscription(request subscriptionRequest, signals *bool) *chorus.Subscription {
	return &chorus.Subscription{
		NoSignals: !trueUnlessSet(signals), Signals: readSignalFilters(request.GetFilters()),
		Transitions: readTransitionFilters(request.GetTransitionFilters()), Approvals: request.GetApprovalEvents(),
	}
}

func trueUnlessSet(flag *bool) bool { return flag == nil || *flag }

func readSignalFilters(f *hookwharfv1.SignalFilters) *chorus.SignalFilters {
	if f == nil {
		return nil
	}
	return &chorus.SignalFilters{Rings: nullable.Strings(f.GetRings()), Types: nullable.Strings(f.GetTypes()), MinUrgency: f.MinUrgency}
}

func showSignalFilters(f *chorus.SignalFilters) *hookwharfv1.SignalFilters {
	if f == nil {
		return nil
	}
	return &hookwharfv1.SignalFilters{Rings: nullable.List(f.Rings), Types: nullable.List(f.Types), MinUrgency: f.MinUrgency}
}

func readTransitionFilters(f *hookwharfv1.TransitionFilters) *chorus.TransitionFilters {
	if f == nil {
		return nil
	}
	return &chorus.TransitionFilters{
		ResourceKinds: nullable.Strings(f.GetResourceKinds()), Classes: nullable.Strings(f.GetTransitionClasses()),
		TaskStates: nullable.Strings(f.GetTaskStates()), RunStates: nullable.Strings(f.GetRunStates()),
		DeliveryStates: nullable.Strings(f.GetDeliveryStates()), CheckoutStates: nullable.Strings(f.GetCheckoutStates()),
	}
}

func showTransitionFilters(f *chorus.TransitionFilters) *hookwharfv1.TransitionFilters {
	if f == nil {
		return nil
	}
	return &hookwharfv1.TransitionFilters{
		ResourceKinds: nullable.List(f.ResourceKinds), TransitionClasses: nullable.List(f.Classes),
		TaskStates: nullable.List(f.TaskStates), RunStates: nullable.List(f.RunStates),
		DeliveryStates: nullable.List(f.DeliveryStates), CheckoutStates: nullable.List(f.CheckoutStates),
	}
}
