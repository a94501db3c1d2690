package restjson_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	hookwharfv1 "github.com/hookwharf/hookwharf/pkg/api/hookwharf/v1"
	"github.com/hookwharf/hookwharf/services/internal/restjson"
)

func TestUnmarshal_BoundsElementsOfNestedArrays(t *testing.T) {
	t.Parallel()
	event := `{"tags":[` + strings.Repeat(`"",`, 9998) + `""]}`
	require.NoError(t, restjson.Unmarshal([]byte(`{"events":[`+event+`,`+event+`]}`), &hookwharfv1.EmitBatchRequest{}))
	err := restjson.Unmarshal([]byte(`{"events":[`+event+`,`+event+`,{}]}`), &hookwharfv1.EmitBatchRequest{})
	require.ErrorContains(t, err, "limit of 20000 values")
}
