package fieldmask_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/registration/internal/fieldmask"
)

func TestRead_NamesSetFieldsWithoutMask(t *testing.T) {
	for _, absent := range []*fieldmaskpb.FieldMask{nil, {}} {
		mask, err := fieldmask.Read(&hookwharfv1.UpdateEndpointRequest{Id: "whe_1", Paused: new(false), Url: "u", UpdateMask: absent})
		require.NoError(t, err)
		require.Equal(t, []string{"url", "paused"}, mask.Fields)
	}
}

func TestRead_NamesOnlyFieldsInMask(t *testing.T) {
	request := &hookwharfv1.UpdateEndpointRequest{
		Url: "u", Paused: new(true), UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"tls.client_key", "paused", "id", "paused"}},
	}
	mask, err := fieldmask.Read(request)
	require.NoError(t, err)
	require.Equal(t, []string{"paused", "tls"}, mask.Fields)
	require.True(t, mask.Has("tls.client_key"))
	require.False(t, mask.Has("tls.ca_certificate"))

	mask.ClearUnnamed(request)
	require.Empty(t, request.GetUrl())
	require.True(t, request.GetPaused())
}

func TestRead_RefusesUnknownField(t *testing.T) {
	_, err := fieldmask.Read(&hookwharfv1.PutPlanRequest{UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"colour"}}})
	require.ErrorContains(t, err, `update_mask names "colour"`)
}
