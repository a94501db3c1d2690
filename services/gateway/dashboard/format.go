package dashboard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html/template"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/hookwharf/hookwharf/pkg/client"
)

const (
	maxShownPayload = 64 << 10
	// Indenting costs the square of the depth.
	maxIndentedDepth = 32
)

var helpers = template.FuncMap{
	"asset":     assetURL,
	"teamPath":  teamPath,
	"host":      hostOf,
	"name":      nameOf,
	"number":    func(n any) string { return number(reflect.ValueOf(n).Int()) },
	"millis":    func(n any) string { return millis(reflect.ValueOf(n).Int()) },
	"seconds":   func(s float64) string { return roughly(time.Duration(s * float64(time.Second))) },
	"moment":    func(t *timestamppb.Timestamp, layout string) string { return t.AsTime().Format(layout) },
	"relative":  relative,
	"words":     words,
	"complaint": complaint,
	"sentence":  sentence,
	"tone":      func(state string) string { return tones[state] },
	"payload":   payload,
	"join":      joined,
	"list":      func(items ...string) []string { return items },
	"args":      args,
}

// tones give each state its colour. A state that has none is grey.
var tones = map[string]string{
	"healthy": "good", "delivered": "good", "materialized": "good", "active": "good",
	"pending": "busy", "delivering": "busy", "waiting": "busy", "leased": "busy", "sending": "busy",
	"failed": "warn", "paused": "warn",
	"failing": "bad", "dead_lettered": "bad", "dead_letter": "bad", "rejected": "bad", "invalid": "bad",
}

// args gathers the arguments of a shared template: names alternating with values.
func args(pairs ...any) data {
	gathered := data{}
	for pair := range slices.Chunk(pairs, 2) {
		gathered[fmt.Sprint(pair[0])] = pair[1]
	}
	return gathered
}

func number(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func millis(ms int64) string {
	switch {
	case ms == 0:
		return "<1 ms"
	case ms < 1000:
		return fmt.Sprintf("%d ms", ms)
	}
	return strconv.FormatFloat(float64(ms/100)/10, 'f', -1, 64) + " s"
}

func roughly(d time.Duration) string {
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func relative(t *timestamppb.Timestamp) string {
	since := time.Since(t.AsTime())
	switch {
	case since.Abs() < time.Second:
		return "now"
	case since < 0:
		return "in " + roughly(-since)
	}
	return roughly(since) + " ago"
}

// words turns a state such as dead_lettered into a label.
func words(state string) string { return capital(strings.ReplaceAll(state, "_", " ")) }

// sentence turns the API's message into one.
func sentence(message string) string { return capital(strings.TrimSuffix(message, ".")) + "." }

// complaint is sentence for a refusal, which may begin with the API's name for a field.
func complaint(problem *client.Error) string {
	name, rest, _ := strings.Cut(problem.Message, " ")
	if problem.Fields[name] == nil {
		return sentence(problem.Message)
	}
	return sentence(strings.NewReplacer("url", "URL", "filters.", "", "auth.", "", "tls.", "", "ca_", "CA ", "_", " ", ".", " ").Replace(name) + " " + rest)
}

func capital(text string) string {
	if text != "" && 'a' <= text[0] && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// joined lists the items of any slice.
func joined(slice any) string {
	var texts []string
	for _, item := range reflect.ValueOf(slice).Seq2() {
		texts = append(texts, fmt.Sprint(item))
	}
	return strings.Join(texts, ", ")
}

// payload indents JSON, keeping its order, digits and escapes.
func payload(raw []byte) string {
	if len(raw) > maxShownPayload {
		return strings.ToValidUTF8(string(raw[:maxShownPayload]), "") + fmt.Sprintf("\n… and %s more bytes", number(int64(len(raw)-maxShownPayload)))
	}
	tokens := jsontext.NewDecoder(bytes.NewReader(raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for _, err := tokens.ReadToken(); err == nil; _, err = tokens.ReadToken() {
		if tokens.StackDepth() > maxIndentedDepth {
			return string(raw)
		}
	}
	var indented bytes.Buffer
	if json.Indent(&indented, raw, "", "  ") != nil {
		return string(raw)
	}
	return indented.String()
}
