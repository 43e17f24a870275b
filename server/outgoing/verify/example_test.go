package verify_test

import (
	"io"
	"log"
	"net/http"
	"os"

	"example.com/bothy/server/outgoing/verify"
)

func Example() {
	verifier, err := verify.New(os.Getenv("SUBSCRIPTION_ID"), os.Getenv("WEBHOOK_SECRET"))
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("POST /events", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil || verifier.Verify(r.Header, body) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// Store the event here, once per webhook-id.
		w.WriteHeader(http.StatusNoContent)
	})
}
