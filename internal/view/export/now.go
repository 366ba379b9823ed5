package export

import (
	"strconv"
	"time"

	"salvo/internal/store/tasklog"
	"salvo/schema"
)

// nowColumns follow those of the log in a list that may have tasks which run or wait.
const nowColumns = ",waits_for,retry_at,cpu_now,rss_now"

// known says which measures a record has. A row of the log, for which now is nil, has all.
func known(r *schema.Result, now *schema.Now) (elapsed, cpu bool) {
	return now == nil || !r.Start.IsZero(), now == nil || now.Measured
}

func appendSecondsOr(buf []byte, d time.Duration, known bool, none string) []byte {
	if !known {
		return append(buf, none...)
	}
	return tasklog.AppendSeconds(buf, d)
}

func appendCores(buf []byte, cores float64) []byte {
	return strconv.AppendFloat(buf, cores, 'f', 2, 64)
}

func (c *CSVRows) appendNow(buf []byte, now *schema.Now) []byte {
	if now == nil {
		return append(buf, ",,,,"...)
	}
	buf = c.clock.Append(append(appendCells(buf, string(now.Kind)), ','), now.Until)
	if !now.Measured {
		return append(buf, ",,"...)
	}
	return appendInts(appendCores(append(buf, ','), now.CPU), now.RSS)
}

func (j *JSONRows) appendNow(buf []byte, now *schema.Now) []byte {
	if now == nil {
		return buf
	}
	if now.Kind != "" {
		buf = appendString(buf, `,"waits_for":`, string(now.Kind))
	}
	if !now.Until.IsZero() {
		buf = append(j.clock.Append(append(buf, `,"retry_at":"`...), now.Until), '"')
	}
	if now.Measured {
		buf = appendInt(appendCores(append(buf, `,"cpu_now":`...), now.CPU), `,"rss_now":`, now.RSS)
	}
	return buf
}
