// Package words converts lists between string types. Scopes, event types and the like have types of
// their own in the domains, and are plain strings in the database and in the API.
package words

// As converts each word of list. The result is never nil, so it is never NULL in the database.
func As[To, From ~string](list []From) []To {
	converted := make([]To, len(list))
	for i, word := range list {
		converted[i] = To(word)
	}
	return converted
}
