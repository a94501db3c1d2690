package chorus

import (
	"errors"
	"io"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/auth"
	"github.com/hookwharf/hookwharf/services/registration/internal/chorus/importer"
)

// ImportWebhooks stores the file as it arrives, and commits only at the stream's orderly end.
func (s *Service) ImportWebhooks(stream hookwharfv1.ChorusService_ImportWebhooksServer) error {
	ctx := stream.Context()
	caller := auth.CallerFrom(ctx)
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return apierror.Invalid("chunk", "is required")
	}
	if err != nil {
		return err
	}
	job := importer.Job{DB: s.store.DB, Keyring: s.store.Keyring, Profiles: s.profiles, Actor: caller.Actor, DryRun: first.GetDryRun()}
	report, err := job.Run(ctx, &upload{stream, first.GetChunk()})
	if err != nil {
		return err
	}
	return stream.SendAndClose(report)
}

// upload reads a stream's chunks as one file.
type upload struct {
	stream hookwharfv1.ChorusService_ImportWebhooksServer
	unread []byte
}

func (u *upload) Read(into []byte) (int, error) {
	for len(u.unread) == 0 {
		request, err := u.stream.Recv()
		if err != nil {
			return 0, err
		}
		u.unread = request.GetChunk()
	}
	n := copy(into, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}
