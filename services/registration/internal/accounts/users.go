package accounts

import (
	"cmp"
	"context"
	_ "embed"
	"net/mail"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/internal/postgres"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/password"
	"github.com/hookwharf/hookwharf/services/registration/internal/validate"
)

//go:embed users.sql
var usersFile string

var (
	userStatement = postgres.Statements(usersFile)
	userObject    = userStatement("UserObject") + "\n"
	oneUser       = userObject + userStatement("OneUser")
	pageOfUsers   = userObject + userStatement("PageOfUsers")
	makeUser      = userStatement("MakeUserIfAbsent")
	updateUser    = userStatement("UpdateUser")
	passwordHash  = userStatement("PasswordHash")
	setPassword   = userStatement("SetPasswordAndSignOut")
	deleteUser    = userStatement("DeleteUser")
)

// PutUser implements the AccountService.
func (s *Service) PutUser(ctx context.Context, r *hookwharfv1.PutUserRequest) (*hookwharfv1.User, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "user", r.GetUserId())
	if err != nil {
		return nil, err
	}
	if err := checkID("user_id", it.id); err != nil {
		return nil, err
	}
	if n := utf8.RuneCountInString(r.GetPassword()); r.Password != nil && (n < password.MinLength || n > password.MaxLength) {
		return nil, apierror.Invalid("password", "must be %d to %d characters", password.MinLength, password.MaxLength)
	}
	mask, err := fieldmask.Read(r)
	if err != nil {
		return nil, err
	}
	return edit[*hookwharfv1.User]{
		subject: it, request: r, create: makeUser, read: oneUser,
		save: func(tx pgx.Tx, user *hookwharfv1.User, changed *[]string) error {
			if err := cmp.Or(checkEmail(user.GetEmail()), validate.Choice("role", user.GetRole(), "admin", "member")); err != nil {
				return err
			}
			if mask.Has("password") {
				if err := changePassword(ctx, tx, it, r.GetPassword(), changed); err != nil {
					return err
				}
			}
			if len(*changed) == 0 {
				return nil
			}
			_, err := tx.Exec(ctx, updateUser, it.key(user.GetEmail(), user.GetRole())...)
			if postgres.State(err) == postgres.UniqueViolation {
				return apierror.Conflict("email_taken", "another user of this team has that email address")
			}
			return err
		},
	}.commit(ctx, s.receipts)
}

// changePassword leaves the user signed in when the password is the one that they had. An empty one removes it.
func changePassword(ctx context.Context, tx pgx.Tx, it subject, plain string, changed *[]string) error {
	var hash string
	err := tx.QueryRow(ctx, passwordHash, it.key()...).Scan(&hash)
	same := hash == "" && plain == ""
	if err == nil && hash != "" && plain != "" {
		same, err = password.Matches(ctx, it.team, hash, plain)
	}
	if err != nil || same {
		return err
	}
	if hash = ""; plain != "" {
		if hash, err = password.Hash(ctx, it.team, plain); err != nil {
			return err
		}
	}
	*changed = append(*changed, "password")
	_, err = tx.Exec(ctx, setPassword, it.key(hash)...)
	return err
}

func checkEmail(email string) error {
	if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
		return apierror.Invalid("email", "must be an address such as name@example.com")
	}
	return validate.Name("email", email)
}

// GetUser implements the AccountService.
func (s *Service) GetUser(ctx context.Context, r *hookwharfv1.UserRequest) (*hookwharfv1.User, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "user", r.GetUserId())
	if err != nil {
		return nil, err
	}
	return read[*hookwharfv1.User](ctx, s.db, it, oneUser)
}

// ListUsers implements the AccountService.
func (s *Service) ListUsers(ctx context.Context, r *hookwharfv1.ListInTeamRequest) (*hookwharfv1.ListUsersResponse, error) {
	team, err := auth.FindTeam(ctx, r.GetTeamId())
	if err != nil {
		return nil, err
	}
	users, page, err := list(ctx, s.db, r, (*hookwharfv1.User).GetId, pageOfUsers, team)
	return &hookwharfv1.ListUsersResponse{Users: users, Page: page}, err
}

// DeleteUser implements the AccountService.
func (s *Service) DeleteUser(ctx context.Context, r *hookwharfv1.UserRequest) (*hookwharfv1.Removal, error) {
	it, err := ofTeam(ctx, r.GetTeamId(), "user", r.GetUserId())
	if err != nil {
		return nil, err
	}
	return remove(ctx, s.receipts, r, it, deleteUser)
}
