package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// delivery is a job's arguments. The body is a string so that jsonb keeps its bytes, and need not parse it.
type delivery struct {
	URL     string `json:"url"`
	EventID string `json:"event_id"`
	Body    string `json:"body"`
}

func (delivery) Kind() string { return "delivery" }

// sender signs by Standard Webhooks and posts over pooled connections.
type sender struct {
	key    []byte
	client *http.Client
}

func newSender(secret string) (*sender, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil {
		return nil, fmt.Errorf("reading the secret: %w", err)
	}
	transport := &http.Transport{MaxIdleConnsPerHost: workers, DisableCompression: true}
	return &sender{key: key, client: &http.Client{Transport: transport, Timeout: 15 * time.Second}}, nil
}

func (s *sender) send(ctx context.Context, d delivery) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, strings.NewReader(d.Body))
	if err != nil {
		return err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, s.key)
	mac.Write([]byte(d.EventID + "." + timestamp + "." + d.Body))
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"Webhook-Id":        {d.EventID},
		"Webhook-Timestamp": {timestamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered %d", response.StatusCode)
	}
	return nil
}
