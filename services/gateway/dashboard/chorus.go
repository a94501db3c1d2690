package dashboard

import (
	"net/url"
	"slices"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

// renderChorus adds the totals that head each of Chorus's lists.
func (v *visit) renderChorus(name string, shown data) error {
	health, err := v.chorus.GetHealthMetrics(v.ctx, &hookwharfv1.GetHealthMetricsRequest{})
	if err != nil {
		return err
	}
	shown["Metrics"] = health.GetWebhookMetrics()
	return v.render(name, shown)
}

func (v *visit) listWebhooks() error {
	found, err := search(v, v.chorus.ListWebhooks, &hookwharfv1.ListWebhooksRequest{Limit: pageSize})
	if err != nil {
		return err
	}
	return v.renderChorus("chorus-webhooks", data{"Title": "Chorus webhooks", "Webhooks": found.GetWebhooks(), "Page": found.GetPage()})
}

func (v *visit) listOutbox() error {
	found, err := search(v, v.chorus.ListWebhookOutbox, &hookwharfv1.ListWebhookOutboxRequest{Limit: pageSize}, "status")
	if err != nil {
		return err
	}
	return v.renderChorus("chorus-outbox", data{"Title": "Chorus outbox", "Events": found.GetEvents(), "Page": found.GetPage()})
}

func (v *visit) listDeadLetters() error {
	found, err := search(v, v.chorus.ListWebhookDeadLetters, &hookwharfv1.ListWebhookDeadLettersRequest{Limit: pageSize})
	if err != nil {
		return err
	}
	return v.renderChorus("chorus-dead-letters", data{"Title": "Chorus dead letters", "Deliveries": found.GetDeliveries(), "Page": found.GetPage()})
}

func (v *visit) showWebhook() error {
	found, err := search(v, v.chorus.ListWebhookDeliveries, &hookwharfv1.ListWebhookDeliveriesRequest{Id: v.id(), Limit: pageSize}, "status")
	if err != nil {
		return err
	}
	webhook, err := v.chorus.GetWebhook(v.ctx, &hookwharfv1.GetWebhookRequest{Id: v.id()})
	if err := unlessGone(err); err != nil {
		return err
	}
	return v.render("chorus-webhook", data{
		"Title": "Chorus webhook", "ID": v.id(), "Webhook": webhook, "Deliveries": found.GetDeliveries(), "Page": found.GetPage(),
	})
}

func (v *visit) showWebhookDelivery() error {
	delivery, err := v.chorus.GetWebhookDelivery(v.ctx, &hookwharfv1.GetWebhookDeliveryRequest{Id: v.id()})
	if err != nil {
		return err
	}
	history, err := v.chorus.ListWebhookDeliveryAttempts(v.ctx, &hookwharfv1.ListWebhookDeliveryAttemptsRequest{Id: v.id(), Limit: largestPage})
	if err != nil {
		return err
	}
	slices.Reverse(history.GetAttempts())
	return v.render("chorus-delivery", data{
		"Title": "Chorus delivery", "Delivery": delivery, "Transitions": history.GetAttempts(),
		"Live": delivery.GetStatus() != "delivered" && delivery.GetStatus() != "dead_letter",
	})
}

func (v *visit) replayWebhookDelivery() error {
	if _, err := v.chorus.ReplayWebhookDelivery(v.ctx, &hookwharfv1.ReplayWebhookDeliveryRequest{Id: v.id()}); err != nil {
		return err
	}
	return v.redirect(root + "/operator/chorus/deliveries/" + url.PathEscape(v.id()) + "?done=replayed")
}
