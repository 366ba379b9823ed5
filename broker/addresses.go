package broker

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// ListenAll as Config.Listen opens the broker on every interface.
const ListenAll = "all"

// bindAddress reads Config.Listen. Port -1 asks nats-server for a free one.
func bindAddress(listen string) (host string, port int, err error) {
	host, port = listen, -1
	if name, service, err := net.SplitHostPort(listen); err == nil {
		if port, err = net.LookupPort("tcp", service); err != nil {
			return "", 0, err
		}
		if host = name; name == "" {
			host = ListenAll
		}
		if port == 0 {
			port = -1
		}
	}
	switch host {
	case "":
		return "127.0.0.1", port, nil
	case ListenAll:
		return "0.0.0.0", port, nil
	}
	if device, err := net.InterfaceByName(host); err == nil {
		if addrs := usable(device.Addrs()); len(addrs) > 0 {
			return addrs[0].String(), port, nil
		}
		return "", 0, fmt.Errorf("interface %s has no address", host)
	}
	return host, port, nil
}

// reachableAt lists the URLs of a listener. A node's name may resolve to an
// address that others cannot reach, so every address is given as well.
func reachableAt(bound netip.AddrPort, hostname string) []string {
	addrs := []netip.Addr{bound.Addr().Unmap()}
	if bound.Addr().IsUnspecified() {
		addrs = usable(net.InterfaceAddrs())
	}
	var urls []string
	for _, addr := range addrs {
		urls = append(urls, "tls://"+netip.AddrPortFrom(addr, bound.Port()).String())
	}
	if bound.Addr().IsUnspecified() {
		urls = append(urls, fmt.Sprintf("tls://%s:%d", hostname, bound.Port()))
	}
	return urls
}

// usable drops link-local addresses, and puts IPv4 first.
func usable(addrs []net.Addr, _ error) []netip.Addr {
	var found []netip.Addr
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			found = append(found, prefix.Addr())
		}
	}
	slices.SortStableFunc(found, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return found
}
