package broker

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// loginInURL matches the user and password, or the token, in each of a list of URLs.
var loginInURL = regexp.MustCompile(`(^|,\s*)(\w+://)?[^,]*@`)

// WithoutLogins returns a list of URLs that others may read.
func WithoutLogins(urls string) string { return loginInURL.ReplaceAllString(urls, "$1$2") }

// LoginFromEnv returns the URLs of a site's cluster, with the login that the
// environment holds, and the environment without it. On a shared node anyone can
// read a command line.
func LoginFromEnv(addresses, env []string) (urls, rest []string) {
	if len(addresses) == 0 {
		return nil, env
	}
	var user *url.Userinfo
	vars := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}
	switch {
	case vars["NATS_PASSWORD"] != "":
		user = url.UserPassword(vars["NATS_USER"], vars["NATS_PASSWORD"])
	case vars["NATS_TOKEN"] != "":
		user = url.User(vars["NATS_TOKEN"])
	}
	for _, address := range addresses {
		if user != nil && !strings.Contains(address, "@") {
			scheme, host, found := strings.Cut(address, "://")
			if !found {
				scheme, host = "nats", address
			}
			address = scheme + "://" + user.String() + "@" + host
		}
		urls = append(urls, address)
	}
	return urls, slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, "NATS_PASSWORD=") || strings.HasPrefix(entry, "NATS_TOKEN=")
	})
}
