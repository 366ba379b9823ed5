#!/bin/bash
# salvo run --resident 'bash model.sh' ::: 1 2 3 ::: 280 300
while IFS=$'\t' read -r tag seed temp; do
  if [ "$temp" -le 0 ]; then echo "$tag fail the temperature must be positive"
  else echo "$tag ok {\"energy\": $((seed * temp))}"; fi
done
