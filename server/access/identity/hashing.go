package identity

import (
	"context"
	"time"

	"github.com/alexedwards/argon2id"
	"golang.org/x/sync/semaphore"

	"example.com/bothy/server/base/fault"
	"example.com/bothy/server/base/secret"
)

// hashParams is OWASP's recommendation for argon2id with little memory. A hash names its own
// parameters, so they can be raised without a migration.
var hashParams = &argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// nobodysHash is checked for an unknown handle, so that it takes as long as a known one.
const nobodysHash = "$argon2id$v=19$m=19456,t=2,p=1$EXAMPLEEXAMPLEEXAMPLEA$EXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEEXAMPLEA"

// hashSlot lets one hash run at a time in the process, so that a flood of sign-ins costs one core and
// one hash's memory, and the posts keep the rest.
var hashSlot = semaphore.NewWeighted(1)

const hashSlotTimeout = 5 * time.Second

// PasswordHash is a password as it is stored.
type PasswordHash string

// HashPassword is slow on purpose. Call it before a transaction, not in one.
func HashPassword(ctx context.Context, password secret.Text) (PasswordHash, error) {
	result, err := hashOnce(ctx, hashJob{password: password})
	return result.hash, err
}

func passwordMatches(ctx context.Context, password secret.Text, hash string) (bool, error) {
	result, err := hashOnce(ctx, hashJob{password, hash})
	return result.matches, err
}

// hashJob is a password to check against a hash, or without one to make a hash of.
type hashJob struct {
	password secret.Text
	against  string
}

type hashResult struct {
	hash    PasswordHash
	matches bool
}

// HashMemo holds the last hash of one call. A call is run again when the rights change before its commit, and if
// it hashed again each time, rights that change more often than a hash takes would starve it.
type HashMemo struct {
	job    hashJob
	result *hashResult
}

type hashMemoKey struct{}

// WithHashMemo returns a context whose password checks are remembered in memo. It is for one goroutine.
func WithHashMemo(ctx context.Context, memo *HashMemo) context.Context {
	return context.WithValue(ctx, hashMemoKey{}, memo)
}

func hashOnce(ctx context.Context, job hashJob) (hashResult, error) {
	memo, _ := ctx.Value(hashMemoKey{}).(*HashMemo)
	if memo != nil && memo.result != nil && memo.job == job {
		return *memo.result, nil
	}
	result, err := job.run(ctx)
	if memo != nil && err == nil {
		*memo = HashMemo{job, &result}
	}
	return result, err
}

func (job hashJob) run(ctx context.Context) (hashResult, error) {
	ctx, cancel := context.WithTimeout(ctx, hashSlotTimeout)
	defer cancel()
	if err := hashSlot.Acquire(ctx, 1); err != nil {
		return hashResult{}, fault.Busy("Too many passwords are being checked. Try again shortly.", err)
	}
	defer hashSlot.Release(1)

	if job.against == "" {
		hash, err := argon2id.CreateHash(job.password.Reveal(), hashParams)
		return hashResult{hash: PasswordHash(hash)}, err
	}
	matches, err := argon2id.ComparePasswordAndHash(job.password.Reveal(), job.against)
	return hashResult{matches: matches}, err
}
