package remote

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

// maxCell is the most characters of a table's cell. It is above the length of any id.
const maxCell = 130

// columns holds the fields that a table shows of each kind of row. A kind that is not here shows all its fields.
var columns = map[protoreflect.Name]string{
	"Endpoint":                 "id team_id url health event_types backlog",
	"Delivery":                 "id event_type status attempt response_status error_code created_at attempted_at error_detail",
	"Event":                    "id team_id type status tags error_code created_at",
	"Explanation":              "endpoint_id outcome reason detail",
	"Team":                     "id name plan paused created_at",
	"Key":                      "id role name last_used_at expires_at revoked_at",
	"TeamKey":                  "id name scopes last_used_at expires_at revoked_at",
	"User":                     "id email role has_password",
	"Plan":                     "id profile max_endpoints retention_seconds",
	"EventType":                "name archived description",
	"Webhook":                  "id url active revision secret_version invalid_reason",
	"WebhookDelivery":          "id status attempts secret_version response_status error_code updated_at",
	"WebhookAttemptTransition": "attempt from_status to_status replay response_status error_code duration_ms created_at",
}

// show prints a response: REST's envelope on one line for --json, a table for a list, and otherwise a field a line.
// With following, more pages of the list are to come.
func (s *session) show(response proto.Message, following bool) error {
	if s.json {
		envelope, err := restjson.Envelope(response, "")
		if err == nil {
			_, err = s.out.Write(append(envelope, '\n'))
		}
		return err
	}
	if sent, ok := response.(*hookwharfv1.SentRequestResponse); ok {
		_, err := io.WriteString(s.out, formatSentRequest(sent.GetRequest()))
		return err
	}
	message := response.ProtoReflect()
	out := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	list, page := restjson.Paged(message.Descriptor())
	if list == nil {
		writeDetails(out, message)
		return out.Flush()
	}
	writeTable(out, list, message.Get(list).List(), !s.headed)
	s.headed = true
	if err := out.Flush(); err != nil {
		return err
	}
	if next := message.Get(page).Message().Interface().(*hookwharfv1.Page).GetNextCursor(); next != "" && !following {
		fmt.Fprintf(s.messages, "There is more: add --all, or --cursor %s\n", harmless(next))
	}
	return nil
}

// formatSentRequest lays a request out as HTTP does. The body is indented, so that it cannot pass for headers.
func formatSentRequest(request *hookwharfv1.SentRequest) string {
	lines := []string{request.GetMethod() + " " + request.GetUrl()}
	appendHeaders := func(headers map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			lines = append(lines, name+": "+headers[name])
		}
		lines = append(lines, "")
	}
	appendHeaders(request.GetHeaders())
	if request.GetBody() == "" {
		lines = append(lines, "The body is erased or withheld.")
	}
	for line := range strings.Lines(request.GetBody()) {
		lines = append(lines, "  "+strings.TrimSuffix(line, "\n"))
	}
	if len(request.GetResponseHeaders()) > 0 {
		lines = append(lines, "", "Response headers:")
		appendHeaders(request.GetResponseHeaders())
	}
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.TrimRight(strings.Join(lines, "\n"), "\n") + "\n"
}

func writeTable(out io.Writer, field protoreflect.FieldDescriptor, rows protoreflect.List, heading bool) {
	fields := restjson.Fields(field.Message())
	if names, ok := columns[field.Message().Name()]; ok {
		fields = nil
		for name := range strings.FieldsSeq(names) {
			fields = append(fields, field.Message().Fields().ByName(protoreflect.Name(name)))
		}
	}
	cells := make([]string, len(fields))
	if heading {
		for i, column := range fields {
			cells[i] = strings.ToUpper(string(column.Name()))
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	for row := range rows.Len() {
		for i, column := range fields {
			text := []rune(cmp.Or(cell(rows.Get(row).Message(), column), "-"))
			if len(text) > maxCell {
				text = append(text[:maxCell-1], '…')
			}
			cells[i] = string(text)
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
}

// writeDetails lists the fields that have a value. The resource that a response wraps is listed as the response's own.
func writeDetails(out io.Writer, message protoreflect.Message) {
	var tables []protoreflect.FieldDescriptor
	for i, field := range restjson.Fields(message.Descriptor()) {
		switch text := cell(message, field); {
		case text == "":
		case i == 0 && restjson.IsObject(field):
			writeDetails(out, message.Get(field).Message())
		case field.IsList() && field.Message() != nil && columns[field.Message().Name()] != "":
			tables = append(tables, field)
		default:
			fmt.Fprintf(out, "%s\t%s\n", field.Name(), text)
		}
	}
	for _, field := range tables {
		fmt.Fprintln(out)
		writeTable(out, field, message.Get(field).List(), true)
	}
}

// cell spells a field for a person. It is empty when the field has no value.
func cell(message protoreflect.Message, field protoreflect.FieldDescriptor) string {
	value := message.Get(field)
	switch content := restjson.Content(field); {
	case field.HasPresence() && !message.Has(field), field.IsList() && value.List().Len() == 0:
		return ""
	case content != field:
		return cmp.Or(cell(value.Message(), content), "[]")
	case field.IsList() && field.Message() == nil:
		items := make([]string, value.List().Len())
		for i := range items {
			items[i] = value.List().Get(i).String()
		}
		return harmless(strings.Join(items, ","))
	case field.Kind() == protoreflect.StringKind:
		return harmless(value.String())
	case field.Kind() == protoreflect.BytesKind:
		return harmless(string(value.Bytes()))
	case field.Message() != nil && restjson.TakesText(field):
		return value.Message().Interface().(*timestamppb.Timestamp).AsTime().Format(time.RFC3339)
	}
	text, err := restjson.MarshalField(message, field)
	if err != nil {
		return harmless(err.Error())
	}
	return harmless(string(text))
}

// harmless spells out whatever a terminal would act on instead of showing: escapes, line ends, tabs and the marks that
// reverse text.
func harmless(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
