package units

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "0": 0, "0.25": 250 * time.Millisecond, "1.5h": 90 * time.Minute,
		"2h30m": 150 * time.Minute, "2H 30M": 150 * time.Minute, "10 min": 10 * time.Minute, "2d": 48 * time.Hour,
		"00:01:00": time.Minute, "100:00:09": 100*time.Hour + 9*time.Second, "1-12": 36 * time.Hour,
		"1-02:03:04": 26*time.Hour + 3*time.Minute + 4*time.Second, "250ms": 250 * time.Millisecond,
	} {
		if got, err := ParseTime(text); got != want || err != nil {
			t.Errorf("ParseTime(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "write seconds", "-5": "write seconds", "1e3": "write seconds", "2h30": "write seconds",
		"1,5h": "write seconds", "0:61:00": "write seconds", "10:30": "10h30m or 10m30s",
		"99999999999999999999": "over 100 years", "36500d1s": "over 100 years",
	} {
		if _, err := ParseTime(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseTime(%q) = %v; want an error with %q", text, err, want)
		}
	}
}

func TestABatchTimeNeedsItsUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "30m": 30 * time.Minute, "00:30:00": 30 * time.Minute, "1-0": 24 * time.Hour} {
		if got, err := ParseBatchTime(text); got != want || err != nil {
			t.Errorf("ParseBatchTime(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{"30": "write 30m or 30s", "1.5": "write 1.5m or 1.5s", "30:00": "30h00m or 30m00s"} {
		if _, err := ParseBatchTime(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseBatchTime(%q) gave %v; want %q", text, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"512M": 512 << 20, "4gb": 4 << 30, "1.5GiB": 3 << 29, "2 k": 2048, "7B": 7, "0": 0, ".5T": 1 << 39, "0.001b": 1,
	} {
		if got, err := ParseSize(text); got != want || err != nil {
			t.Errorf("ParseSize(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"4": "4M or 4G", "": "not a size", "G": "not a size", "-1G": "not a size", "1,5G": "not a size",
		"1.2.3G": "not a size", "1BB": "not a size", "1e3M": "not a size", "9P": "over 8P", "99999999999999999P": "over 8P",
	} {
		if _, err := ParseSize(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseSize(%q) = %v; want an error with %q", text, err, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 250300 * time.Microsecond: "250ms", 1503 * time.Millisecond: "1.5s",
		59990 * time.Millisecond: "1m", 150 * time.Second: "2m30s", 9010 * time.Second: "2h30m", 76 * time.Hour: "3d4h",
	} {
		if got := FormatTime(d); got != want {
			t.Errorf("FormatTime(%v) = %q; want %q", d, got, want)
		}
	}
	for size, want := range map[int64]string{
		0: "0B", 512: "512B", 1024: "1K", 3 << 29: "1.5G", 300<<20 + 1: "301M", 1<<30 - 1: "1G", 1181116007: "1.1G",
	} {
		if got := FormatSize(size); got != want {
			t.Errorf("FormatSize(%d) = %q; want %q", size, got, want)
		}
	}
}

func TestFormatsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		d := time.Duration(random.Int64N(int64(maxTime)) >> random.IntN(62))
		if got, err := ParseTime(ExactTime(d)); got != d || err != nil {
			t.Fatalf("%d as %q reads %d, %v", d, ExactTime(d), got, err)
		}
		if got, err := ParseTime(FormatTime(d)); (got-d).Abs() > d/50+time.Millisecond/2 || err != nil {
			t.Fatalf("%v as %q reads %v, %v", d, FormatTime(d), got, err)
		}
		size := random.Int64N(maxSize) >> random.IntN(53)
		if got, err := ParseSize(ExactSize(size)); got != size || err != nil {
			t.Fatalf("%d as %q reads %d, %v", size, ExactSize(size), got, err)
		}
		if got, err := ParseSize(FormatSize(size)); got < size-1 || got > size+size/9 || err != nil {
			t.Fatalf("%d as %q reads %d, %v", size, FormatSize(size), got, err)
		}
	}
}

func TestShare(t *testing.T) {
	for text, want := range map[string]int{"8": 8, "50%": 5, "1%": 1, "200%": 20} {
		share, err := ParseShare(text)
		if err != nil || share.Of(10) != want || share.String() != text {
			t.Errorf("ParseShare(%q) = %v, %v; want %d of 10", text, share, err, want)
		}
	}
	for _, text := range []string{"", "0", "0%", "-1", "1.5", "%", "99999999999"} {
		if share, err := ParseShare(text); err == nil {
			t.Errorf("ParseShare(%q) = %v; want an error", text, share)
		}
	}
}
