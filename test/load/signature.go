package load

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
)

// Signed reports whether a request carries the profile's signature under secret. It shares no code with the product.
func Signed(profile, secret string, header func(name string) string, body []byte) bool {
	switch profile {
	case Chorus:
		return header("X-Hub-Signature-256") == "sha256="+hex.EncodeToString(digest([]byte(secret), "", body))
	case Chab:
		sum := digest([]byte(secret), header("Chab-Timestamp")+".", body)
		return header("Chab-Signature") == "v1="+hex.EncodeToString(sum)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	sum := digest(key, header("Webhook-Id")+"."+header("Webhook-Timestamp")+".", body)
	return err == nil &&
		slices.Contains(strings.Fields(header("Webhook-Signature")), "v1,"+base64.StdEncoding.EncodeToString(sum))
}

func digest(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}
