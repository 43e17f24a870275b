// Package idempotency makes a create happen once however often it is sent with the same Idempotency-Key.
//
// The key commits in the transaction of the change itself, so no crash can let the change happen twice
// or block a key whose change never happened. The answer is stored just after, sealed under the request,
// so that the text of a message that is deleted later cannot be read out of it.
package idempotency

import (
	"context"
	"crypto/hmac"
	"errors"
	"time"

	"example.com/bothy/gen/db"
	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/ids"
	"example.com/bothy/server/base/secret"
	"example.com/bothy/server/store/eventlog"
	"example.com/bothy/server/store/postgres"
)

// The reasons of a 409.
const (
	OneTimeSecret fault.Reason = "one_time_secret"
	AnswerLost    fault.Reason = "answer_lost"
)

// How long a repeat waits for the answer of a first request that has just committed.
const (
	answerPolls     = 40
	answerPollEvery = 25 * time.Millisecond
)

var (
	errReuse  = fault.New(fault.IdempotencyKeyReuse, "This Idempotency-Key was used for another request. Use a new one for each.")
	errSecret = fault.Conflicting(OneTimeSecret, "This was created before, and its secret is shown only once. Revoke it and create another.")
	errLost   = fault.Conflicting(AnswerLost, "This was created before, but its answer is not at hand. Look it up in its list.")
)

// Keys remembers the requests of the last TTL.
type Keys struct {
	Log *eventlog.Log
	// Pepper is the HMAC key for requests, which may hold a password.
	Pepper secret.Key
	TTL    time.Duration
}

// Request is a create with its key.
type Request struct {
	Principal ids.ID
	Key       string
	Content   []byte
}

// purpose derives the key of a stored answer from the request. That is not stored, so only a repeat can decrypt it.
func (r Request) purpose() string { return "answer to " + string(r.Content) }

// Answer is the result of a create. One that holds a secret is not stored.
type Answer struct {
	Content     []byte
	HoldsSecret bool
}

// Once calls create unless it has been called for this key. Then it reports a replay, and returns the
// first answer or why it cannot.
func (k *Keys) Once(ctx context.Context, r Request, create func(context.Context) (Answer, error)) (first []byte, replay bool, err error) {
	hash := k.Pepper.MAC(r.Content)
	for range answerPolls {
		row, err := k.Log.DB.GetIdempotencyKey(ctx, r.Principal, r.Key, k.Log.Now())
		switch {
		case postgres.IsNoRows(err):
			if err := k.run(ctx, r, hash[:], create); !errors.Is(err, errTaken) {
				return nil, false, err
			}
		case err != nil:
			return nil, false, err
		case !hmac.Equal(row.RequestHash, hash[:]):
			return nil, false, errReuse
		case row.HeldSecret:
			return nil, true, errSecret
		case row.Answer != nil:
			if first, err = k.Pepper.Open(r.purpose(), row.Answer); err != nil {
				return nil, true, errLost.Because(err)
			}
			return first, true, nil
		default:
			time.Sleep(answerPollEvery)
		}
	}
	return nil, true, errLost
}

func (k *Keys) run(ctx context.Context, r Request, hash []byte, create func(context.Context) (Answer, error)) error {
	answer, err := create(withClaim(ctx, &Claim{r.Principal, r.Key, hash, k.TTL}))
	if err != nil {
		return err
	}
	var sealed []byte
	if !answer.HoldsSecret {
		sealed = k.Pepper.Seal(r.purpose(), answer.Content)
	}

	// Stored even if the caller has disconnected, since that caller is the one who will retry.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	err = k.Log.DB.SetIdempotentAnswer(ctx, db.SetIdempotentAnswerParams{
		PrincipalID: r.Principal, Key: r.Key, Answer: sealed, HeldSecret: answer.HoldsSecret,
	})
	if err != nil {
		k.Log.Logger.WarnContext(ctx, "answer not stored for its Idempotency-Key", "error", err)
	}
	return nil
}

// Expire removes up to limit keys that have run out, and returns how many.
func (k *Keys) Expire(ctx context.Context, limit int32) (int64, error) {
	return k.Log.DB.ExpireIdempotencyKeys(ctx, k.Log.Now(), limit)
}
