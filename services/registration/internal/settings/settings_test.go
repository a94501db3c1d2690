package settings_test

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/hookwharf/hookwharf/internal/testcert"
	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/delivery"
	"github.com/hookwharf/hookwharf/services/internal/profile"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
	"github.com/hookwharf/hookwharf/services/registration/internal/rules"
	"github.com/hookwharf/hookwharf/services/registration/internal/settings"
)

var tunable = &rules.Rules{TeamPolicy: profile.TeamPolicy{Tunable: true}}

// newSample returns a valid value of a setting that is not its default, as JSON, and the JSON that reads back. It
// derives them from the tags, except for a type with validation of its own.
func newSample(t *testing.T, field reflect.StructField) (input, output string) {
	switch field.Type {
	case reflect.TypeFor[delivery.MediaType]():
		return `" text/plain "`, `"text/plain"`
	case reflect.TypeFor[*delivery.Auth]():
		readable := `"type":"oauth2","token_url":"https://t.example/","client_id":"c","scopes":["a","b"],"audience":"d"`
		return `{` + readable + `,"client_secret":"WRITE-ONLY"}`, `{` + readable + `,"username":null}`
	case reflect.TypeFor[*delivery.CustomSignature]():
		return `{"header":"X-S","secret":"WRITE-ONLY"}`, `{"header":"X-S","algorithm":"sha256","encoding":"hex","content":"{body}","value":"{signature}"}`
	case reflect.TypeFor[*delivery.TLS]():
		client := testcert.NewAuthority(t).Issue(t, "client")
		return fmt.Sprintf(`{"client_certificate":%q,"client_key":%q}`, client.CertPEM, client.KeyPEM),
			`{"client_certificate_subject":"CN=client","client_certificate_expires_at":"` + client.Leaf.NotAfter.Format(time.RFC3339) + `",
			"ca_certificate_subject":null,"ca_certificate_expires_at":null}`
	}
	values := strings.Split(field.Tag.Get("choices")+field.Tag.Get("range"), ",")
	switch input = values[len(values)-1]; {
	case field.Type.Kind() == reflect.Bool:
		input = "true"
	case field.Tag.Get("range") == "":
		input = strconv.Quote(cmp.Or(input, "text"))
	}
	if field.Type.Kind() == reflect.Slice {
		input = "[" + input + "]"
	}
	return input, input
}

func applyJSON(t *testing.T, request proto.Message, body string, previous delivery.Settings, profileRules *rules.Rules) (delivery.Settings, error) {
	t.Helper()
	require.NoError(t, restjson.Unmarshal([]byte(body), request), "%T lacks the setting", request)
	change := settings.Change{Request: request, Rules: profileRules}
	if update, ok := request.(fieldmask.Request); ok {
		var err error
		change.Mask, err = fieldmask.Read(update)
		require.NoError(t, err)
	}
	return change.Apply(previous)
}

func showJSON(t *testing.T, stored delivery.Settings, name string) string {
	t.Helper()
	shown := (&hookwharfv1.Endpoint{}).ProtoReflect()
	require.NoError(t, settings.Show(shown.Interface(), stored, true))
	text, err := restjson.MarshalField(shown, shown.Descriptor().Fields().ByName(protoreflect.Name(name)))
	require.NoError(t, err)
	return string(text)
}

func encodeAndParse(t *testing.T, value delivery.Settings) (text string, parsed delivery.Settings) {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	parsed, err = delivery.ParseSettings(encoded)
	require.NoError(t, err)
	return string(encoded), parsed
}

func TestDeclarations_EverySettingRoundTrips(t *testing.T) {
	for i, d := range delivery.Declarations {
		t.Run(d.Name, func(t *testing.T) {
			input, output := newSample(t, reflect.TypeFor[delivery.Settings]().Field(i))
			require.NotEqual(t, output, showJSON(t, delivery.Settings{}, d.Name), "the sample is the default")
			body := fmt.Sprintf(`{%q:%s}`, d.Name, input)
			requests := []proto.Message{&hookwharfv1.CreateEndpointRequest{}, &hookwharfv1.UpdateEndpointRequest{}}
			// A plan's defaults hold neither credentials nor the state of one endpoint.
			if d.Name != "paused" && !slices.ContainsFunc(d.Fields, func(field delivery.Declaration) bool { return field.Encrypted }) {
				requests = append(requests, &hookwharfv1.EndpointDefaults{})
			}
			for _, request := range requests {
				applied, err := applyJSON(t, request, body, delivery.Settings{}, tunable)
				require.NoError(t, err)

				plaintext, revision := encodeAndParse(t, applied.WithoutEncrypted())
				_, encrypted := encodeAndParse(t, applied.SelectEncrypted())
				require.NotRegexp(t, "WRITE-ONLY|BEGIN", plaintext)
				stored := revision.WithEncrypted(encrypted)
				require.Equal(t, applied, stored)
				require.JSONEq(t, output, showJSON(t, stored, d.Name))

				unchanged, err := applyJSON(t, &hookwharfv1.UpdateEndpointRequest{}, `{"description":""}`, stored, tunable)
				require.NoError(t, err)
				require.Equal(t, stored, unchanged)
				cleared, err := applyJSON(t, &hookwharfv1.UpdateEndpointRequest{}, fmt.Sprintf(`{%q:null}`, d.Name), stored, tunable)
				require.NoError(t, err)
				require.Zero(t, cleared)
			}
			_, err := applyJSON(t, &hookwharfv1.UpdateEndpointRequest{}, body, delivery.Settings{}, &rules.Rules{})
			require.Equal(t, d.Tunable, err != nil, "on a profile that is not tunable: %v", err)
		})
	}
}

// CreateEndpoint copies its request into an UpdateEndpointRequest by field number.
func TestCreateEndpointRequest_HasFieldNumbersOfUpdate(t *testing.T) {
	create := (&hookwharfv1.CreateEndpointRequest{}).ProtoReflect().Descriptor().Fields()
	update := (&hookwharfv1.UpdateEndpointRequest{}).ProtoReflect().Descriptor().Fields()
	for i := range create.Len() {
		require.Equal(t, create.Get(i).Name(), update.ByNumber(create.Get(i).Number()).Name())
	}
}

func TestApply_RefusesNonFiniteNumber(t *testing.T) {
	for _, rate := range []float64{math.NaN(), math.Inf(1)} {
		_, err := settings.Change{Request: &hookwharfv1.EndpointDefaults{RateLimit: &rate}, Rules: tunable}.Apply(delivery.Settings{})
		require.EqualError(t, err, "rate_limit must be a finite number")
	}
}
