package block

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

const nonceSize = 12

// KeyID checks a key and returns a name for it that is safe to store. No key has the empty name.
func KeyID(key []byte) (string, error) {
	if key == nil {
		return "", nil
	}
	if n := len(key); n != 16 && n != 24 && n != 32 {
		return "", fmt.Errorf("the encryption key has %d bytes, and must have 16, 24 or 32", n)
	}
	if _, err := newAEAD(key, Attempt{}); err != nil { // as under GODEBUG=fips140=only
		return "", fmt.Errorf("the encryption key cannot be used: %w", err)
	}
	id, err := hkdf.Key(sha256.New, key, nil, "sortshuffle key id", 16)
	return hex.EncodeToString(id), err
}

// Blind returns a digest of records as it may be stored beside them. Under a key it cannot confirm a guess at them.
func Blind(key []byte, digest uint64) uint64 {
	if key == nil {
		return digest
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(binary.BigEndian.AppendUint64([]byte("sortshuffle digest"), digest))
	return binary.BigEndian.Uint64(mac.Sum(nil))
}

// newAEAD returns AES-GCM under a key derived for one attempt, or nil if there is no key.
// An attempt never repeats an ordinal, so no nonce is used twice, whatever other tasks and processes do.
func newAEAD(key []byte, attempt Attempt) (cipher.AEAD, error) {
	if key == nil {
		return nil, nil
	}
	derived, err := hkdf.Key(sha256.New, key, attempt[:], "sortshuffle block", len(key))
	if err != nil {
		return nil, err
	}
	c, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(c)
}

func appendNonce(dst []byte, partition int, ordinal uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(dst, uint32(partition)), ordinal)
}
