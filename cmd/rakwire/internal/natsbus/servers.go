package natsbus

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// errURL quotes nothing, since there is no telling which part of a broken URL is the password.
var errURL = errors.New("it must be a URL such as nats://127.0.0.1:4222 or tls://user:password@nats.example, " +
	"or several apart by commas; percent-encode any punctuation in a password")

// Servers is where to find NATS. It prints without its credentials.
type Servers struct{ secret, public string }

// ParseServers takes URLs apart by commas. It is stricter than the NATS client, whose errors quote the URL.
func ParseServers(text string) (Servers, error) {
	var public []string
	for part := range strings.SplitSeq(text, ",") {
		u, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(part), "/"))
		if err != nil || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) ||
			u.Hostname() == "" || u.Path != "" || strings.ContainsAny(part, "?#") {
			return Servers{}, errURL
		}
		public = append(public, u.Scheme+"://"+u.Host)
	}
	return Servers{text, strings.Join(public, ",")}, nil
}

func (s Servers) String() string { return s.public }
