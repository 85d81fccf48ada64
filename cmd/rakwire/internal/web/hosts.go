package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// onlyHosts guards against DNS rebinding, by which a web page points a name of its own at this
// server to read it. Nobody else decides where localhost or an IP address leads.
func onlyHosts(names []string, next http.Handler) http.HandlerFunc {
	known := map[string]bool{"localhost": true}
	for _, name := range names {
		known[canonical(name)] = true
	}
	return func(w http.ResponseWriter, r *http.Request) {
		name := canonical((&url.URL{Host: r.Host}).Hostname())
		if _, err := netip.ParseAddr(name); err != nil && !known[name] {
			http.Error(w, fmt.Sprintf("%.255q is not a name of this server: use its IP address, or add the name to --http-hosts", name),
				http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }
