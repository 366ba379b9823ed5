# salvo run --resident 'python3 model.py' ::: 1 2 3 ::: 280 300
import json, sys
for line in sys.stdin:
    tag, seed, temp = line.rstrip("\n").split("\t")
    if int(temp) <= 0: print(tag, "fail", "the temperature must be positive")
    else: print(tag, "ok", json.dumps({"energy": int(seed) * int(temp)}))
