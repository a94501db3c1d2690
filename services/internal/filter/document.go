package filter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"
)

// The variables of an expression.
const (
	typeVariable = "type"
	dataVariable = "data"
)

// Worst-case costs of decoding. valueCost also bounds memory, at about 100 bytes for each value.
const (
	scanByteCost = 15
	valueCost    = 300
	// unlimitedBudget is for the sandbox, where the kernel enforces the limits.
	unlimitedBudget = cost(math.MaxFloat64)
)

var errOverBudget = errors.New("decoding budget exceeded")

// decoderOptions leave duplicate names to object, which reports only those that an expression reads.
var decoderOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// document is one event as a cel.Activation. It decodes each part of the payload when an expression first reads it,
// and charges the worst-case cost to its budget before it does so. It is not safe for concurrent use.
type document struct {
	eventType string
	payload   []byte
	budget    cost
	// readError is set when the current evaluation reads a duplicate name or invalid JSON. It takes precedence over the
	// expression's value, because CEL's equality of lists and maps ignores errors in their elements.
	readError error

	data            ref.Val
	maxElementCount int
	decoder         *decoder
}

// decoder is the reusable part of a document.
type decoder struct {
	jsontext.Decoder
	source bytes.Buffer
}

var decoderPool = sync.Pool{New: func() any { return new(decoder) }}

func newDocument(eventType string, payload []byte, budget cost) *document {
	return &document{eventType: eventType, payload: payload, budget: budget}
}

// release returns the decoder to its pool, without its references to the payload.
func (d *document) release() {
	if d.decoder != nil {
		d.resetDecoder(nil)
		decoderPool.Put(d.decoder)
		d.decoder = nil
	}
}

// charge subtracts amount from the budget, and returns false once the budget is exceeded.
func (d *document) charge(amount cost) bool {
	d.budget -= amount
	return !d.isOverBudget()
}

func (d *document) isOverBudget() bool { return d.budget < 0 }

// getMaxElementCount returns an upper bound of the length of every array and object in the payload.
func (d *document) getMaxElementCount() int {
	if d.maxElementCount == 0 {
		d.maxElementCount = bytes.Count(d.payload, []byte(",")) + 1
	}
	return d.maxElementCount
}

// Parent implements cel.Activation.
func (*document) Parent() cel.Activation { return nil }

// ResolveName implements cel.Activation.
func (d *document) ResolveName(name string) (any, bool) {
	switch name {
	case typeVariable:
		return types.String(d.eventType), true
	case dataVariable:
		return d.decodeOnce(&d.data, bytes.TrimSpace(d.payload)), true
	}
	return nil, false
}

// decodeOnce returns the value of the JSON text raw, which it keeps in *cached.
func (d *document) decodeOnce(cached *ref.Val, raw jsontext.Value) ref.Val {
	if *cached == nil {
		value, err := d.decodeValue(raw)
		if err != nil {
			return d.recordError(err)
		}
		*cached = value
	}
	return *cached
}

func (d *document) recordError(err error) ref.Val {
	if d.readError == nil {
		d.readError = fmt.Errorf("data cannot be read: %w", err)
	}
	return types.WrapErr(d.readError)
}

func (d *document) decodeValue(raw jsontext.Value) (ref.Val, error) {
	if !d.charge(valueCost) {
		return nil, errOverBudget
	}
	switch raw.Kind() {
	case '{':
		return &object{document: d, raw: raw}, nil
	case '[':
		if err := d.startScan(raw); err != nil {
			return nil, err
		}
		return d.readArray(raw)
	case '"':
		if !d.charge(scanByteCost * cost(len(raw))) {
			return nil, errOverBudget
		}
		return types.String(unquoteString(raw)), nil
	case '0':
		return d.decodeNumber(raw)
	case 't':
		return types.True, nil
	case 'f':
		return types.False, nil
	case 'n':
		return types.NullValue, nil
	}
	return nil, errors.New("the payload is not JSON")
}

// decodeNumber reads an integer as an int64, since a float64 would confuse neighbouring ids above 2^53.
func (d *document) decodeNumber(raw []byte) (ref.Val, error) {
	const maxFastPathLength = 20
	if (len(raw) > maxFastPathLength || bytes.ContainsAny(raw, "eE")) && !d.charge(floatParseCost+scanByteCost*cost(len(raw))) {
		return nil, errOverBudget
	}
	if !bytes.ContainsAny(raw, ".eE") {
		if integer, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
			return types.Int(integer), nil
		}
	}
	number, _ := strconv.ParseFloat(string(raw), 64) // out of range gives an infinity, which compares correctly
	return types.Double(number), nil
}

// readArray decodes the array at the decoder's position in source. Nested arrays are decoded in the same pass.
func (d *document) readArray(source []byte) (ref.Val, error) {
	if _, err := d.decoder.ReadToken(); err != nil {
		return nil, err
	}
	var elements []ref.Val
	for d.decoder.PeekKind() != ']' {
		element, err := d.readElement(source)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := d.decoder.ReadToken()
	return types.NewRefValList(types.DefaultTypeAdapter, elements), err
}

func (d *document) readElement(source []byte) (ref.Val, error) {
	if d.decoder.PeekKind() == '[' {
		if !d.charge(2 * valueCost) {
			return nil, errOverBudget
		}
		return d.readArray(source)
	}
	raw, err := d.readRawValue(source)
	if err != nil {
		return nil, err
	}
	return d.decodeValue(raw)
}

// startScan charges for one pass over source, and positions the decoder at its start.
func (d *document) startScan(source []byte) error {
	if !d.charge(valueCost + scanByteCost*cost(len(source))) {
		return errOverBudget
	}
	if d.decoder == nil {
		d.decoder, _ = decoderPool.Get().(*decoder)
	}
	d.resetDecoder(source)
	return nil
}

// resetDecoder uses a bytes.Buffer, which jsontext reads in place and never modifies.
func (d *document) resetDecoder(source []byte) {
	d.decoder.source = *bytes.NewBuffer(source)
	d.decoder.Reset(&d.decoder.source, decoderOptions...)
}

// readRawValue skips the next value and returns it as a slice of source, which outlives the decoder's next call.
func (d *document) readRawValue(source []byte) (jsontext.Value, error) {
	raw, err := d.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(d.decoder.InputOffset())
	return source[end-len(raw) : end], nil
}

// unquoteString returns the content of a JSON string. It can share memory with raw.
func unquoteString(raw []byte) []byte {
	if len(raw) >= 2 && bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, raw) // an unpaired surrogate becomes U+FFFD
	return content
}
