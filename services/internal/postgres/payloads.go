package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// sizePayloads makes a connection reserve room for a bytea[] before it encodes one. Growing the buffer as payloads are
// appended would allocate five times their size.
func sizePayloads(conn *pgx.Conn) {
	stock, _ := conn.TypeMap().TypeForOID(pgtype.ByteaArrayOID)
	conn.TypeMap().RegisterType(&pgtype.Type{Name: stock.Name, OID: stock.OID, Codec: sizedCodec{stock.Codec}})
}

type sizedCodec struct{ pgtype.Codec }

func (c sizedCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, payloads := value.([][]byte); payloads {
		return sizedPlan{c.Codec.PlanEncode(types, oid, format, pgtype.FlatArray[[]byte]{})}
	}
	return c.Codec.PlanEncode(types, oid, format, value)
}

type sizedPlan struct{ pgtype.EncodePlan }

func (p sizedPlan) Encode(value any, buffer []byte) ([]byte, error) {
	// Beside each payload goes its length, and the rest of its row in the parameters that follow.
	const perRow = 128
	payloads, size := value.([][]byte), 0
	for _, payload := range payloads {
		size += len(payload) + perRow
	}
	return p.EncodePlan.Encode(pgtype.FlatArray[[]byte](payloads), slices.Grow(buffer, size))
}
