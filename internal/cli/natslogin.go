package cli

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"salvo/internal/cluster/scheduler"
)

// login matches the user and password, or the token, in each of a list of URLs.
var login = regexp.MustCompile(`(^|,\s*)(\w+://)?[^,]*@`)

func withoutLogins(urls string) string { return login.ReplaceAllString(urls, "$1$2") }

// natsLogin returns the URLs of a site's cluster, with the login that the
// environment holds, and the environment without it. On a shared node anyone can
// read a command line.
func natsLogin(list string, env []string) (urls, rest []string) {
	if list == "" {
		return nil, env
	}
	var user *url.Userinfo
	switch vars := scheduler.Environ(env); {
	case vars.Get("NATS_PASSWORD") != "":
		user = url.UserPassword(vars.Get("NATS_USER"), vars.Get("NATS_PASSWORD"))
	case vars.Get("NATS_TOKEN") != "":
		user = url.User(vars.Get("NATS_TOKEN"))
	}
	for _, address := range commaList([]string{list}) {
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
