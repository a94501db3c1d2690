// Package webhook signs and verifies webhooks in Hookwharf's three profiles: standard (Standard Webhooks 1.0), chorus
// and chab. The service signs with this code. It depends on the standard library alone.
package webhook

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// What begins each kind of signature.
const (
	hmacVersion     = "v1,"
	ed25519Version  = "v1a,"
	endpointVersion = "v2a,"
	chorusScheme    = "sha256="
)

// SignStandard returns one entry of the webhook-signature header: "v1,…" under a whsec_ secret, "v1a,…" under a whsk_
// key. Entries are joined by spaces.
func SignStandard(secret, id string, t time.Time, body []byte) (string, error) {
	var room [96]byte
	if strings.HasPrefix(secret, SigningKeyPrefix) {
		key, err := parseSigningKey(secret)
		if err != nil {
			return "", err
		}
		signature := ed25519.Sign(key, append(standardPreamble(id, t), body...))
		return string(base64.StdEncoding.AppendEncode(append(room[:0], ed25519Version...), signature)), nil
	}
	key, err := parseSecret(secret)
	if err != nil {
		return "", err
	}
	signature := digest(key, standardPreamble(id, t), body)
	return string(base64.StdEncoding.AppendEncode(append(room[:0], hmacVersion...), signature)), nil
}

// SignForEndpoint returns the entries that an endpoint receives for one secret: "v1,…" under a whsec_ secret, and
// "v2a,… v1a,…" under a whsk_ key. v2a also covers endpointID; v1a is for receivers that predate it.
func SignForEndpoint(secret, endpointID, id string, t time.Time, body []byte) (string, error) {
	if !strings.HasPrefix(secret, SigningKeyPrefix) {
		return SignStandard(secret, id, t, body)
	}
	key, err := parseSigningKey(secret)
	if err != nil {
		return "", err
	}
	v2a := ed25519.Sign(key, hashForEndpoint(endpointID, id, t, body))
	v1a, err := SignStandard(secret, id, t, body)
	return endpointVersion + base64.StdEncoding.EncodeToString(v2a) + " " + v1a, err
}

// hashForEndpoint returns what v2a signs: the SHA-256 of "endpointID.id.timestamp.body".
func hashForEndpoint(endpointID, id string, t time.Time, body []byte) []byte {
	hash := sha256.New()
	hash.Write(standardPreamble(endpointID+"."+id, t))
	hash.Write(body)
	return hash.Sum(nil)
}

// SignChorus returns the value of the X-Hub-Signature-256 header, "sha256=" and a hex digest.
func SignChorus(secret string, body []byte) string {
	return chorusScheme + hex.EncodeToString(digest([]byte(secret), nil, body))
}

// SignChab returns the hex digest that follows "v1=" in the Chab-Signature header.
func SignChab(secret string, t time.Time, body []byte) string {
	return hex.EncodeToString(digest([]byte(secret), appendTime(make([]byte, 0, sha256.Size), t), body))
}

// standardPreamble is what is signed ahead of the body.
func standardPreamble(id string, t time.Time) []byte {
	return appendTime(append(append(make([]byte, 0, 64), id...), '.'), t)
}

func appendTime(b []byte, t time.Time) []byte {
	return append(strconv.AppendInt(b, t.Unix(), 10), '.')
}

// digest is the HMAC of preamble and body. It overwrites preamble, to save an allocation.
func digest(key, preamble, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(preamble)
	mac.Write(body)
	return mac.Sum(preamble[:0])
}
