package filter

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

// object is a JSON object as a CEL map. It locates its members on first use, and decodes only the values that are read.
// Reading a duplicate name is an error, since the filter and the receiver could see different values. Size, iteration
// and equality read every name.
type object struct {
	document *document
	raw      jsontext.Value
	table    *memberTable
}

var _ traits.Mapper = (*object)(nil)

func newDuplicateNameError(name string) error {
	return fmt.Errorf("duplicate object member name %q", truncateMessage(name))
}

// listNames returns the member names in the payload's order. After an error, which it records, the list is empty.
func (o *object) listNames() traits.Lister {
	table, err := o.loadMembers(nil)
	if err == nil && table.names == nil {
		err = o.loadNames(table)
	}
	if err != nil {
		o.document.recordError(err)
		return types.NewRefValList(types.DefaultTypeAdapter, nil)
	}
	return table.names
}

func (o *object) loadNames(table *memberTable) error {
	if !o.document.charge(valueCost*cost(len(table.members)) + copyByteCost*cost(len(o.raw))) {
		return errOverBudget
	}
	names := make([]ref.Val, len(table.members))
	for index, m := range table.members {
		name := string(m.name)
		if table.findIndex(name) == nameDuplicate {
			return newDuplicateNameError(name)
		}
		names[index] = types.String(name)
	}
	table.names = types.NewRefValList(types.DefaultTypeAdapter, names)
	return nil
}

// Find implements traits.Mapper.
func (o *object) Find(key ref.Val) (ref.Val, bool) {
	name, isString := key.(types.String)
	if !isString {
		return nil, false
	}
	table, err := o.loadMembers((*string)(&name))
	if err != nil {
		return o.document.recordError(err), false
	}
	switch index := table.findIndex(string(name)); index {
	case nameNotFound:
		return nil, false
	case nameDuplicate:
		return o.document.recordError(newDuplicateNameError(string(name))), false
	default:
		return o.document.decodeOnce(&table.members[index].value, table.members[index].raw), true
	}
}

// Get implements traits.Indexer.
func (o *object) Get(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if !found {
		return types.ValOrErr(value, "no such key: %v", key)
	}
	return value
}

// Contains implements traits.Container.
func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

// Size implements traits.Sizer.
func (o *object) Size() ref.Val { return o.listNames().Size() }

// Iterator implements traits.Iterable.
func (o *object) Iterator() traits.Iterator { return o.listNames().Iterator() }

// Equal implements ref.Val.
func (o *object) Equal(other ref.Val) ref.Val {
	otherMap, isMap := other.(traits.Mapper)
	if !isMap || o.Size() != otherMap.Size() {
		return types.False
	}
	for names := o.Iterator(); names.HasNext() == types.True; {
		name := names.Next()
		otherValue, found := otherMap.Find(name)
		if !found || types.Equal(o.Get(name), otherValue) != types.True {
			return types.False
		}
	}
	return types.True
}

// ConvertToNative implements ref.Val. Only protobuf literals, which run in the sandbox, call it.
func (o *object) ConvertToNative(nativeType reflect.Type) (any, error) {
	entries := map[ref.Val]ref.Val{}
	for names := o.Iterator(); names.HasNext() == types.True; {
		name := names.Next()
		entries[name] = o.Get(name)
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries).ConvertToNative(nativeType)
}

// ConvertToType implements ref.Val.
func (o *object) ConvertToType(target ref.Type) ref.Val {
	switch target {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	}
	return types.NewErr("type conversion error from '%s' to '%s'", types.MapType, target)
}

// Type implements ref.Val.
func (*object) Type() ref.Type { return types.MapType }

// Value implements ref.Val.
func (o *object) Value() any { return o }

// String is how an error message shows the object.
func (*object) String() string { return "{...}" }
