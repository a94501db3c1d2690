package dashboard

import (
	"context"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/hookwharf/hookwharf/services/internal/apierror"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// inputTime is how a datetime-local input spells a time, which the pages take as UTC.
const inputTime = "2006-01-02T15:04"

// bind sets a request's fields from the form's fields of the same names. A blank one sets nothing.
func (v *visit) bind(request proto.Message, names ...string) error {
	for _, name := range names {
		value := v.text(name)
		if value == "" {
			continue
		}
		if name == "created_after" || name == "created_before" {
			moment, err := time.Parse(inputTime, value)
			if err != nil {
				return apierror.Invalid(name, "must be a date and a time, such as 2026-08-16T12:00")
			}
			value = moment.Format(time.RFC3339)
		}
		if err := restjson.SetText(request, name, value); err != nil {
			return err
		}
	}
	return nil
}

// bindLists is bind for lists, whose items are apart by commas or spaces.
func (v *visit) bindLists(request proto.Message, names ...string) error {
	for _, name := range names {
		if values := items(v.Form[name]...); len(values) > 0 {
			if err := restjson.SetText(request, name, values...); err != nil {
				return err
			}
		}
	}
	return nil
}

func items(texts ...string) []string {
	return strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// search binds a list's request and makes the call. A filter that is refused leaves an empty answer and a Problem,
// so that the page can show the filters as they were typed.
func search[Request proto.Message, Response any](
	v *visit, call func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request, names ...string,
) (response Response, err error) {
	if err = v.bind(request, append(names, "cursor")...); err == nil {
		response, err = call(v.ctx, request)
	}
	if err != nil {
		err = v.retry(err, func(*visit) error { return nil })
	}
	return response, err
}
