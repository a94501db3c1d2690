package dashboard

import (
	"cmp"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
)

func (v *visit) overview() error {
	span := cmp.Or(v.text("span"), "hour")
	overview, err := v.insights.GetOverview(v.ctx, &hookwharfv1.GetOverviewRequest{Span: span})
	if err != nil {
		return err
	}
	failing, err := v.endpoints.ListAllEndpoints(v.ctx, &hookwharfv1.ListAllEndpointsRequest{
		Health: "failing", Limit: recentShown, Cursor: v.text("cursor"),
	})
	if err != nil {
		return err
	}
	return v.render("overview", data{
		"Title": "Overview", "Overview": overview, "Chart": newChart(overview.GetActivity()), "Span": span,
		"Failing": failing.GetEndpoints(), "Page": failing.GetPage(),
	})
}

func (v *visit) listTeams() error {
	found, err := search(v, v.accounts.ListTeams, &hookwharfv1.ListTeamsRequest{Limit: pageSize}, "prefix")
	if err != nil {
		return err
	}
	return v.render("teams", data{"Title": "Teams", "Teams": found.GetTeams(), "Page": found.GetPage()})
}

func (v *visit) switchTeam() error {
	state := v.text("to")
	if state != "paused" && state != "resumed" {
		return errBadForm
	}
	if _, err := v.accounts.UpdateTeam(v.ctx, &hookwharfv1.PutTeamRequest{TeamId: v.id(), Paused: new(state == "paused")}); err != nil {
		return err
	}
	return v.redirect(root + "/operator/teams?done=" + state)
}

func (v *visit) listAudit() error {
	found, err := search(v, v.accounts.ListAudit, &hookwharfv1.ListAuditRequest{Limit: pageSize},
		"actor", "team_id", "created_after", "created_before")
	if err != nil {
		return err
	}
	return v.render("audit", data{"Title": "Audit log", "Entries": found.GetEntries(), "Page": found.GetPage()})
}
