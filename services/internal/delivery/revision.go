package delivery

// Revision is an endpoint's subscription between two changes. It is immutable, and shared once loaded.
type Revision struct {
	EndpointID    int64
	PublicID      string // the endpoint's
	TeamID        int64
	Profile       string
	Number        int
	Enabled       bool
	URL           string
	SecretVersion int
	EventTypes    []string // nil is every type
	Filters       []byte   // JSON that only the profile reads
	Principal     Principal
	// Settings lack their encrypted fields, except in the revision of an Endpoint.
	Settings Settings
	// HeaderNames are the names of the custom headers, sorted.
	HeaderNames []string
	// Expression is the CEL filter in Filters, or "". A profile ignores it: callers evaluate it with the filter package.
	Expression string
	// DestinationType selects the transport.
	DestinationType string
	// OperationID is set on a one-off callback.
	OperationID string
	// Err is set if this process cannot read all of the revision. Nothing may be matched with it or sent under it.
	Err error
}

// DestinationHTTP is the default Revision.DestinationType.
const DestinationHTTP = "http"

// The kinds of principal.
const (
	PrincipalTeam  = "team"
	PrincipalToken = "token"
	PrincipalUser  = "user"
)

// Principal is whose authority an endpoint receives events under.
type Principal struct {
	Type string
	ID   string // the key's or user's public id
	Ref  int64  // its row
}

// Authority is what an endpoint's principal may do at this moment.
type Authority struct {
	// KeyLive: the key exists, and is neither revoked nor expired.
	KeyLive  bool
	Scopes   []string
	Projects []int64 // nil is every project
	// Capabilities are those of the key on each connection that it is granted and that is active.
	Capabilities map[string][]string
	// UserIsAdmin: the user exists, and is an admin of the team.
	UserIsAdmin bool
}

// Secret is one generation of an endpoint's signing secret, as it was shown to its owner.
type Secret struct {
	Version int
	Value   string
}
