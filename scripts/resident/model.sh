#!/bin/bash
# salvo run --resident 'bash model.sh' ::: 1 2 3 ::: 280 300
while IFS= read -r line; do
  IFS=$'\1' read -r tag seed temp <<<"${line//$'\t'/$'\1'}" # split at tabs, read would skip an empty value
  if [ "$seed" -ge 0 ] && [ "$temp" -gt 0 ]; then echo "$tag ok {\"energy\": $((10#$seed * 10#$temp))}"
  else echo "$tag fail the temperature must be positive"; fi
done
