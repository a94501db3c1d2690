package filter

import (
	"bytes"

	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxLinearSearchLength is the member count above which an object gets a hash index.
	maxLinearSearchLength = 32
	// maxRemainderSearches is how often an object's remainder is searched before it is scanned instead.
	maxRemainderSearches = 8
	// The results of findIndex that are not an index.
	nameNotFound  = -1
	nameDuplicate = -2
)

// memberTable locates the members of an object.
type memberTable struct {
	members []member
	// remainder is the text after members that has not been scanned. It is nil once members is complete.
	remainder            []byte
	remainderSearchCount int
	indexByName          map[string]int // nil for a small object
	names                traits.Lister  // set once all names are known to be unique
}

type member struct {
	name  []byte
	raw   jsontext.Value
	value ref.Val
}

// loadMembers returns a table that holds every member called *name, or all members if name is nil. It scans the object
// at most twice.
func (o *object) loadMembers(name *string) (*memberTable, error) {
	if table := o.table; table != nil {
		if table.remainder == nil || name != nil && o.isAbsentFrom(table, table.remainder, *name) {
			return table, nil
		}
		name = nil
	}
	table, err := o.scanMembers(name)
	if err != nil {
		return nil, err
	}
	if o.table != nil {
		copy(table.members, o.table.members) // keeps the values that are already decoded
	}
	if len(table.members) > maxLinearSearchLength {
		table.buildIndex()
	}
	o.table = table
	return table, nil
}

// scanMembers stops at the first array or object after the member *name, if that name cannot occur again. Filters
// mostly read scalars that precede a payload's large values, and searching text is much faster than parsing it.
func (o *object) scanMembers(name *string) (*memberTable, error) {
	d := o.document
	if err := d.startScan(o.raw); err != nil {
		return nil, err
	}
	if _, err := d.decoder.ReadToken(); err != nil {
		return nil, err
	}
	const typicalMemberBytes, maxInitialCapacity = 16, 8
	table := &memberTable{members: make([]member, 0, min(len(o.raw)/typicalMemberBytes+1, maxInitialCapacity))}
	for canStop := false; d.decoder.PeekKind() != '}'; {
		if !d.charge(valueCost) {
			return nil, errOverBudget
		}
		remainder := o.raw[d.decoder.InputOffset():]
		rawName, err := d.readRawValue(o.raw)
		if err != nil {
			return nil, err
		}
		if kind := d.decoder.PeekKind(); canStop && (kind == '[' || kind == '{') {
			if o.isAbsentFrom(table, remainder, *name) {
				table.remainder = remainder
				break
			}
			canStop, name = false, nil
		}
		m := member{name: unquoteString(rawName)}
		if m.raw, err = d.readRawValue(o.raw); err != nil {
			return nil, err
		}
		table.members = append(table.members, m)
		canStop = canStop || name != nil && string(m.name) == *name
	}
	return table, nil
}

// isAbsentFrom returns true only if no member in text can be called name. Without escapes, a name has one spelling.
func (o *object) isAbsentFrom(table *memberTable, text []byte, name string) bool {
	const maxNameLength = 62
	if table.remainderSearchCount++; table.remainderSearchCount > maxRemainderSearches || len(name) > maxNameLength {
		return false
	}
	// A quote is too frequent in JSON to be a good first byte for the search, so only the closing one is included.
	pattern := append(append(make([]byte, 0, maxNameLength+1), name...), '"')
	return o.document.charge(2*copyByteCost*cost(len(text))) && bytes.IndexByte(text, '\\') < 0 && !bytes.Contains(text, pattern)
}

func (t *memberTable) buildIndex() {
	t.indexByName = make(map[string]int, len(t.members))
	for index, m := range t.members {
		if _, exists := t.indexByName[string(m.name)]; exists {
			index = nameDuplicate
		}
		t.indexByName[string(m.name)] = index
	}
}

func (t *memberTable) findIndex(name string) int {
	if t.indexByName != nil {
		if index, exists := t.indexByName[name]; exists {
			return index
		}
		return nameNotFound
	}
	foundIndex := nameNotFound
	for index := range t.members {
		if string(t.members[index].name) == name {
			if foundIndex != nameNotFound {
				return nameDuplicate
			}
			foundIndex = index
		}
	}
	return foundIndex
}
