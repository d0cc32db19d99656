package remote

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// peers are the servers that may be shown the token.
type peers struct {
	origins   []string
	domains   []string // each with its leading dot
	networks  []netip.Prefix
	httpsOnly bool
}

func parsePeers(entries []string, httpsOnly bool) (peers, error) {
	p := peers{httpsOnly: httpsOnly}
	if len(entries) == 0 {
		return p, errors.New("remote: Peers is empty, so no server could be asked")
	}
	for _, entry := range entries {
		if network, err := netip.ParsePrefix(entry); err == nil {
			p.networks = append(p.networks, network)
		} else if domain, ok := strings.CutPrefix(entry, "*."); ok && domain != "" && !strings.ContainsAny(domain, "*:/") {
			p.domains = append(p.domains, "."+strings.ToLower(domain))
		} else if u, ok := parseLocation(entry); ok && !strings.Contains(u.Host, "*") {
			p.origins = append(p.origins, origin(u))
		} else {
			return p, fmt.Errorf("remote: peer %q is not like https://host:port, 10.0.0.0/16 or *.example.com", entry)
		}
	}
	return p, nil
}

func parseLocation(location string) (*url.URL, bool) {
	u, err := url.Parse(location)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" &&
		u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

func origin(u *url.URL) string { return u.Scheme + "://" + strings.ToLower(u.Host) }

// endpoint returns the URL that takes a location's queries, if it is trusted.
func (p *peers) endpoint(location string) (string, error) {
	u, ok := parseLocation(location)
	switch {
	case !ok:
		return "", fmt.Errorf("%w: its location is not a plain http or https URL", ErrUntrusted)
	case p.httpsOnly && u.Scheme != "https":
		return "", fmt.Errorf("%w: the client uses TLS, and the location does not", ErrUntrusted)
	case !p.include(u):
		return "", fmt.Errorf("%w: it is not among the client's Peers", ErrUntrusted)
	}
	return u.JoinPath(queryPath).String(), nil
}

func (p *peers) include(u *url.URL) bool {
	if slices.Contains(p.origins, origin(u)) {
		return true
	}
	host := strings.ToLower(u.Hostname())
	if address, err := netip.ParseAddr(host); err == nil {
		return slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(address) })
	}
	return slices.ContainsFunc(p.domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}
