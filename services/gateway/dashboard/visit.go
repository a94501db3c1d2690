package dashboard

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/pkg/client"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/ascii"
	"github.com/hookwharf/hookwharf/services/internal/headers"
)

const (
	pageTimeout  = 45 * time.Second
	maxFormBytes = 256 << 10
	// confirmField carries the password when a form is sent again to be confirmed.
	confirmField = "confirm_password"
)

var (
	errNoPage    = apierror.NotFound("page")
	errBadForm   = apierror.Invalid("request", "must be a well-formed form of Unicode text, of at most %d KiB", maxFormBytes>>10)
	errCrossSite = apierror.Forbidden("cross_site_request", "this form was sent from another site")
)

// page answers one request. An error that it returns becomes a page of its own.
type page func(*visit) error

// visit is one request. Its exported part is for templates.
type visit struct {
	*dashboard
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context //nolint:containedctx // the request's, with the session and the team as metadata

	// Session is nil until the visitor is known.
	Session *hookwharfv1.Session
	// Form holds what was sent, or what a form starts with.
	Form url.Values
	// Problem is why the form was refused.
	Problem *client.Error
}

// open serves a page to anyone.
func (d *dashboard) open(serve page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		v := &visit{dashboard: d, w: w, r: r, ctx: ctx}
		err := v.readForm()
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// signedIn serves a page to a session, acting for the team in the path.
func (d *dashboard) signedIn(serve page) http.Handler {
	return d.open(func(v *visit) (err error) {
		v.ctx = withBearer(v.ctx, v.token())
		if team := v.r.PathValue("team"); team != "" {
			if !isVisible(team) {
				return errNoPage
			}
			v.ctx = metadata.AppendToOutgoingContext(v.ctx, headers.Team, team)
		}
		if v.Session, err = d.sessions.GetSession(v.ctx, &hookwharfv1.GetSessionRequest{}); err != nil {
			return err
		}
		if v.r.PostForm.Has(confirmField) {
			_, err := d.sessions.ConfirmPassword(v.ctx, &hookwharfv1.ConfirmPasswordRequest{Password: v.r.PostForm.Get(confirmField)})
			if err != nil {
				return v.retry(err, (*visit).askForPassword)
			}
			v.Session.Confirmed = true
		}
		return serve(v)
	})
}

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	if v.r.ParseForm() != nil || !utf8.ValidString(v.r.URL.Path) {
		return errBadForm
	}
	v.Form = v.r.Form
	for _, values := range v.Form {
		if !utf8.ValidString(strings.Join(values, " ")) {
			return errBadForm
		}
	}
	return nil
}

// text is a field of the form, without the space that pasting brings along.
func (v *visit) text(name string) string { return strings.TrimSpace(v.Form.Get(name)) }

func (v *visit) id() string { return v.r.PathValue("id") }

// once is the context of a change. With the form's key, a double click or a resent form acts once.
func (v *visit) once(step string) context.Context {
	key := v.Form.Get("idempotency_key")
	if !isVisible(key) {
		return v.ctx
	}
	return metadata.AppendToOutgoingContext(v.ctx, headers.IdempotencyKey, key+step)
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

// retry shows a form again with the reason why it was refused. It returns any other error as it is.
func (v *visit) retry(err error, form page) error {
	problem := problemOf(err)
	mendable := errors.Is(problem, client.ErrInvalid) || errors.Is(problem, client.ErrConflict) ||
		errors.Is(problem, client.ErrRateLimited) || problem.Reason == "paid_plan_required" ||
		v.Session == nil && !problem.Retryable()
	if !mendable {
		return err
	}
	v.Problem = problem
	return form(v)
}

// askForPassword holds a change back until the password is given. The form goes along, so nothing typed is lost.
func (v *visit) askForPassword() error {
	held := maps.Clone(v.r.PostForm)
	held.Del(confirmField)
	return v.render("confirm", data{"Title": "Confirm your password", "Held": held, "Action": v.r.URL.RequestURI()})
}

func (v *visit) fail(err error) {
	problem := problemOf(err)
	switch {
	case errors.Is(problem, client.ErrUnauthenticated):
		err = v.redirect(v.signInPath())
	case problem.Reason == "password_confirmation_required":
		err = v.askForPassword()
	default:
		if problem.FromTransport {
			// Its words are about our network, and not for a team's eyes.
			v.logger.WarnContext(v.ctx, "a dashboard page failed", "route", v.r.Pattern, "error", err)
			problem.Message = "the service did not answer; try again in a moment"
		}
		v.Problem = problem
		err = v.render("error", data{"Title": http.StatusText(v.status()), "Status": v.status()})
	}
	if err != nil {
		v.logger.ErrorContext(v.ctx, "a dashboard page could not be rendered", "route", v.r.Pattern, "error", err)
		http.Error(v.w, "internal error; the service's log has the cause", http.StatusInternalServerError)
	}
}

func (v *visit) status() int {
	if v.Problem == nil {
		return http.StatusOK
	}
	for kind, code := range map[error]int{
		client.ErrInvalid: http.StatusUnprocessableEntity, client.ErrUnauthenticated: http.StatusUnauthorized,
		client.ErrForbidden: http.StatusForbidden, client.ErrNotFound: http.StatusNotFound,
		client.ErrConflict: http.StatusConflict, client.ErrRateLimited: http.StatusTooManyRequests,
		client.ErrUnavailable: http.StatusServiceUnavailable,
	} {
		if errors.Is(v.Problem, kind) {
			return code
		}
	}
	return http.StatusInternalServerError
}

func problemOf(err error) *client.Error { return client.ErrorOf(status.Convert(err)) }

// unlessGone is for what a page can do without, such as an event that has expired.
func unlessGone(err error) error {
	if err != nil && errors.Is(problemOf(err), client.ErrNotFound) {
		return nil
	}
	return err
}

func withBearer(ctx context.Context, token string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, headers.Authorization, "Bearer "+token)
}

// isVisible reports whether text can travel as gRPC metadata.
func isVisible(text string) bool {
	return text != "" && len(text) <= 200 && ascii.Visible(text)
}
