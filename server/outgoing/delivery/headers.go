package delivery

import (
	"encoding/json"
	"net/http"

	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
)

// SealHeaders encrypts the fixed headers of a subscription for storing.
func SealHeaders(master secret.Key, subscription ids.ID, header http.Header) ([]byte, error) {
	plain, err := json.Marshal(header)
	return master.Seal(headersPurpose(subscription), plain), err
}

func openHeaders(master secret.Key, subscription ids.ID, sealed []byte) (header http.Header, err error) {
	if sealed == nil {
		return nil, nil
	}
	plain, err := master.Open(headersPurpose(subscription), sealed)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(plain, &header)
	return header, err
}

func headersPurpose(subscription ids.ID) string { return "webhook headers/" + subscription.String() }
