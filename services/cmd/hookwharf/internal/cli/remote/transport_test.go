package remote

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/devenv"
)

func TestServiceURL_TakesPrecedenceOverDevAndGetsNoDevKey(t *testing.T) {
	d := newDev(t)
	var authorizations []string
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorizations = append(authorizations, r.Header.Get("Authorization"))
		_, _ = w.Write([]byte(`{"data":[{"id":"acme","added_later":1}],"meta":{"request_id":"r"}}`))
	}))
	defer gateway.Close()
	t.Setenv(devenv.URL, gateway.Listener.Addr().String())
	_, err := d.run("teams list")
	require.EqualError(t, err, "no API key for "+gateway.URL+": set HOOKWHARF_KEY")

	t.Setenv(keyVariable, "hwk_own")
	require.Contains(t, d.mustRun(t, "teams list"), "acme")
	require.Equal(t, []string{"Bearer hwk_own"}, authorizations)
	require.Empty(t, d.requests)
}

func TestServiceURL_OfGRPCPortIsExplained(t *testing.T) {
	d := newDev(t)
	t.Setenv(keyVariable, "hwk_own")
	_, err := d.run("teams list --grpc-target http://" + devenv.Find()[devenv.GRPCTarget])
	require.ErrorContains(t, err, "give it as host:port")
}

func TestFileInput_ReadsUTF16(t *testing.T) {
	d := newDev(t)
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	var err error
	d.stdin, err = encoder.String(`{"type":"a","data":"José"}` + "\r\n")
	require.NoError(t, err)
	d.mustRun(t, "emit --file -")
	require.Equal(t, `"José"`, string(d.last().(*hookwharfv1.EmitBatchRequest).GetEvents()[0].GetData()))
	d.mustRun(t, "emit a @-")
	require.JSONEq(t, `{"type":"a","data":"José"}`, string(d.last().(*hookwharfv1.EmitRequest).GetData()))
}

func TestEmitFile_ReadsExportedNumbersAndCarriageReturns(t *testing.T) {
	d := newDev(t)
	d.stdin = `{"type":"a","team_id":12.0,"project_id":7.0,"data":{"n":7.0` + "\r}}\r" + `{"type":"a","team_id":"1.0","project_id":"8","data":"8"}` + "\r"
	d.mustRun(t, "emit --file -")
	var actual []string
	for _, request := range d.requests {
		for _, e := range request.(*hookwharfv1.EmitBatchRequest).GetEvents() {
			actual = append(actual, fmt.Sprintf("%s %d %s", e.GetTeamId(), e.GetProjectId(), e.GetData()))
		}
	}
	require.Equal(t, []string{"12 7 {\"n\":7.0\r}", `1.0 8 "8"`}, actual)
}
