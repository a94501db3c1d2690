package sessions

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/calllimit"
	"github.com/hookwharf/hookwharf/services/registration/internal/password"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

const (
	// Wrong passwords for one email address, across all replicas. A stranger can spend these, so a user who is signed in
	// has as many more for confirming.
	maxTries  = 10
	triesSpan = 15 * time.Minute
	// Tries at unknown addresses that one replica counts. Further ones fail as usual, but are not stored.
	unknownTriesPerSecond = 10
	unknownTriesBurst     = 50
	// An address that is a user of more teams than this must name the team.
	maxTeamsTried = 10
)

var (
	countTry     = statement("CountTry")
	refundTry    = statement("RefundTry")
	usersByEmail = statement("UsersByEmail")
	userByRow    = statement("UserByRow")
	confirm      = statement("Confirm")
)

type user struct {
	ID, TeamID                   int64
	PublicID, Team, PasswordHash string
}

// SignIn implements the SessionService.
func (s *Service) SignIn(ctx context.Context, r *hookwharfv1.SignInRequest) (*hookwharfv1.SignInResponse, error) {
	if err := cmp.Or(validate.Name("email", r.GetEmail()), validate.Name("team_id", r.GetTeamId())); err != nil {
		return nil, err
	}
	users, err := postgres.All[user](ctx, s.db, usersByEmail, r.GetEmail(), r.GetTeamId(), maxTeamsTried)
	if err != nil {
		return nil, fmt.Errorf("find the user: %w", err)
	}
	if users, err = s.tryPassword(ctx, "address "+r.GetEmail(), r.GetPassword(), users); err != nil {
		return nil, err
	}
	switch len(users) {
	case 0:
		return nil, apierror.New(codes.Unauthenticated, "invalid_credentials", "the email address or the password is wrong")
	case 1:
		return s.begin(ctx, grant{team: users[0].TeamID, user: users[0].ID, actor: users[0].PublicID, byPassword: true})
	}
	choice := &hookwharfv1.SignInResponse{}
	for _, u := range users {
		choice.Teams = append(choice.Teams, u.Team)
	}
	return choice, nil
}

// ConfirmPassword implements the SessionService.
func (s *Service) ConfirmPassword(ctx context.Context, r *hookwharfv1.ConfirmPasswordRequest) (*hookwharfv1.ConfirmPasswordResponse, error) {
	caller := auth.CallerFrom(ctx)
	users, err := postgres.All[user](ctx, s.db, userByRow, caller.UserID)
	if err != nil {
		return nil, fmt.Errorf("find the user: %w", err)
	}
	if len(users) == 0 {
		return nil, apierror.Conflict("no_password", "this session is not that of a user with a password")
	}
	if users, err = s.tryPassword(ctx, fmt.Sprint("user ", caller.UserID), r.GetPassword(), users); err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, apierror.Invalid("password", "is wrong")
	}
	if _, err := s.db.Exec(ctx, confirm, caller.SessionID); err != nil {
		return nil, fmt.Errorf("record the confirmation: %w", err)
	}
	return &hookwharfv1.ConfirmPasswordResponse{}, nil
}

// tryPassword returns the users whose password it is. The try is counted against subject first, so that guesses sent
// together cannot outrun the limit, and whether or not the address is known, so that the limit does not tell.
func (s *Service) tryPassword(ctx context.Context, subject, plain string, users []user) (matched []user, err error) {
	if len(users) > 0 || s.unknownTries.Allow() {
		if err := s.countTry(ctx, subject); err != nil {
			return nil, err
		}
	}
	err = calllimit.RunWithoutSlot(ctx, func() error {
		if len(users) == 0 {
			return s.simulateCheck(ctx, strings.ToLower(subject))
		}
		for _, u := range users {
			ok, err := password.Matches(ctx, u.TeamID, u.PasswordHash, plain)
			if err != nil {
				return err
			}
			if ok {
				matched = append(matched, u)
			}
		}
		return nil
	})
	if err != nil || len(users) == 0 {
		return nil, err
	}
	// A password that is right for one team's user was still a guess at another's.
	if len(matched) == len(users) {
		if _, err := s.db.Exec(ctx, refundTry, subject); err != nil {
			return nil, fmt.Errorf("refund the try: %w", err)
		}
	}
	return matched, nil
}

func (s *Service) countTry(ctx context.Context, subject string) error {
	var (
		tryCount   int
		retryAfter time.Duration
	)
	if err := s.db.QueryRow(ctx, countTry, subject, triesSpan.Seconds()).Scan(&tryCount, &retryAfter); err != nil {
		return fmt.Errorf("count the try: %w", err)
	}
	if tryCount > maxTries {
		return apierror.RateLimited(retryAfter, "too many wrong passwords; try again in %.0f min", math.Ceil(retryAfter.Minutes()))
	}
	return nil
}

func (s *Service) simulateCheck(ctx context.Context, subject string) error {
	if err := s.simulatedChecks.Acquire(ctx, subject, 1); err != nil {
		return err
	}
	defer s.simulatedChecks.Release(subject, 1)
	return password.SimulateCheck(ctx)
}
