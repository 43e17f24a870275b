package outgoing

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/outgoing/delivery"
)

// Servers commonly refuse a request whose headers are much larger.
const (
	maxHeaders     = 20
	maxHeaderBytes = 6 << 10
)

// reservedHeaders are those that make up a delivery or control its connection. So is every Webhook-*.
var reservedHeaders = []string{
	"Connection", "Content-Encoding", "Content-Length", "Content-Type", "Expect", "Host", "Keep-Alive",
	"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// sealHeaders checks the fixed headers and puts them into sub. No error quotes a value.
func (s *Service) sealHeaders(sub *db.WebhookSubscription, given map[string]secret.Text) (err error) {
	refuse := func(detail string) error { return fault.At("/headers", fault.Invalid, detail) }
	header, size := http.Header{}, 0
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, canonical := strings.TrimSpace(given[name].Reveal()), http.CanonicalHeaderKey(name)
		switch size += len(name) + len(value); {
		case len(header) == maxHeaders || size > maxHeaderBytes:
			return fault.At("/headers", fault.TooLong, fmt.Sprintf("Give at most %d headers, of %d bytes in all.", maxHeaders, maxHeaderBytes))
		case !httpguts.ValidHeaderFieldName(name):
			return refuse("A header's name is letters, digits and hyphens, without a space or a colon.")
		case slices.Contains(reservedHeaders, canonical) || strings.HasPrefix(canonical, "Webhook-"):
			return refuse("Bothy sets " + canonical + " itself. Leave it out.")
		case header[canonical] != nil:
			return refuse(canonical + " is given twice.")
		case !httpguts.ValidHeaderFieldValue(value):
			return refuse("The value of " + canonical + " must be one line without control characters.")
		}
		header.Set(canonical, value)
	}

	sub.HeaderNames, sub.Headers = slices.Sorted(maps.Keys(header)), nil
	if len(header) == 0 {
		return nil
	}
	sub.Headers, err = delivery.SealHeaders(s.master, sub.ID, header)
	return err
}
