package schema

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// GPUShare is a part of one GPU, in units of which WholeGPU make the device.
type GPUShare int

// WholeGPU is divisible by 1,000, by 64 and by each number up to 16, so that the usual
// shares are exact. Any other is rounded down, so n shares of 1/n always fit.
const WholeGPU GPUShare = 72_072_000

// MaxGPUShares is how many of the smallest share make one device.
const MaxGPUShares = 1000

// ShareOf returns a fraction of one device, rounded down.
func ShareOf(numerator, denominator int64) GPUShare {
	return GPUShare(numerator * int64(WholeGPU) / denominator)
}

// Fraction returns the share as a number between 0 and 1.
func (s GPUShare) Fraction() float64 { return float64(s) / float64(WholeGPU) }

// String returns the share as gpus= takes it, such as "0.25" or "1/3".
func (s GPUShare) String() string {
	if s%(WholeGPU/MaxGPUShares) == 0 {
		return strconv.FormatFloat(s.Fraction(), 'f', -1, 64)
	}
	for denominator := int64(3); denominator < MaxGPUShares; denominator++ {
		if numerator := s.partsOf(denominator); ShareOf(numerator, denominator) == s {
			return fmt.Sprintf("%d/%d", numerator, denominator)
		}
	}
	return strings.TrimRight(fmt.Sprintf("0.%08d", s.partsOf(1e8)), "0")
}

// partsOf returns how many of a device's equal parts cover the share.
func (s GPUShare) partsOf(parts int64) int64 {
	return (int64(s)*parts + int64(WholeGPU) - 1) / int64(WholeGPU)
}

// MarshalJSON writes the Fraction.
func (s GPUShare) MarshalJSON() ([]byte, error) { return json.Marshal(s.Fraction()) }

// UnmarshalJSON reads what MarshalJSON writes.
func (s *GPUShare) UnmarshalJSON(data []byte) error {
	var fraction float64
	err := json.Unmarshal(data, &fraction)
	*s = GPUShare(math.Round(fraction * float64(WholeGPU)))
	return err
}

// Devices returns how many GPUs r takes up, in whole or in part.
func (r Resources) Devices() int {
	if r.GPUShare > 0 {
		return r.GPUs + 1
	}
	return r.GPUs
}

// GPUText returns a task's request as gpus= takes it.
func (r Resources) GPUText() string {
	if r.GPUs == 0 && r.GPUShare > 0 {
		return r.GPUShare.String()
	}
	return strconv.Itoa(r.GPUs)
}

// FitsGPUs reports whether room has the GPUs of r.
func (r Resources) FitsGPUs(room Resources) bool {
	return r.GPUs < room.GPUs || r.GPUs == room.GPUs && r.GPUShare <= room.GPUShare
}
