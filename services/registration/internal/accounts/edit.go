package accounts

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/idempotency"
)

// edit is a PUT or PATCH of an object M.
type edit[M proto.Message] struct {
	subject
	// request has fields that are named like those of M.
	request fieldmask.Request
	// create inserts the object with its defaults unless it exists. It is empty for a PATCH.
	create string
	// read selects the object from a table called "it", which the edit locks.
	read string
	// save checks the patched object and writes it. It may add to what changed.
	save func(tx pgx.Tx, object M, changed *[]string) error
}

// commit runs the edit in a transaction of its own.
func (e edit[M]) commit(ctx context.Context, receipts idempotency.Store) (M, error) {
	return idempotency.Mutate(ctx, receipts, e.request, nil, func(tx pgx.Tx) (object M, err error) {
		created := false
		if e.create != "" {
			tag, err := tx.Exec(ctx, e.create, e.key()...)
			if err != nil {
				return object, fmt.Errorf("make the %s: %w", e.kind, err)
			}
			created = tag.RowsAffected() > 0
		}
		return e.apply(ctx, tx, created)
	})
}

// apply leaves no audit row when nothing changed: hosts repeat their PUTs to stay in step.
func (e edit[M]) apply(ctx context.Context, tx pgx.Tx, created bool) (M, error) {
	object, err := read[M](ctx, tx, e.subject, strings.TrimSuffix(e.read, ";")+" FOR NO KEY UPDATE OF it")
	if err != nil {
		return object, err
	}
	changed, err := copyNamed(object, e.request)
	if err != nil {
		return object, err
	}
	if err := e.save(tx, object, &changed); err != nil {
		return object, err
	}
	switch {
	case created:
		err = e.record(ctx, tx, "created", changed...)
	case len(changed) > 0:
		err = e.record(ctx, tx, "updated", changed...)
	}
	if err != nil {
		return object, err
	}
	return read[M](ctx, tx, e.subject, e.read)
}

// copyNamed copies the fields that the request names into object, and lists those that changed.
func copyNamed(object proto.Message, request fieldmask.Request) (changed []string, err error) {
	from, to := request.ProtoReflect(), object.ProtoReflect()
	mask, err := fieldmask.Read(request)
	if err != nil {
		return nil, err
	}
	for _, name := range mask.Fields {
		source, target := from.Descriptor().Fields().ByName(protoreflect.Name(name)), to.Descriptor().Fields().ByName(protoreflect.Name(name))
		if target == nil {
			continue
		}
		had, old := to.Has(target), to.Get(target)
		switch kind := target.Kind(); {
		case from.Has(source):
			to.Set(target, from.Get(source))
		case !target.HasPresence() && (kind == protoreflect.Int32Kind || kind == protoreflect.Int64Kind):
			return nil, apierror.Invalid(string(source.Name()), "may not be null")
		default:
			to.Clear(target)
		}
		if had != to.Has(target) || had && !old.Equal(to.Get(target)) {
			changed = append(changed, string(source.Name()))
		}
	}
	return changed, nil
}
