"""Sixteen clients that send a bounded number of requests to a local server: `python -m … URL CASES COUNT`.

CASES is a JSON list of [body, expected text]. It prints how each request ended.
"""

import http.client
import json
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

CLIENTS = 16


def request(port, cases, number):
    chance = random.Random(number)
    (body, expected), stream, leaves = chance.choice(cases), chance.random() < 0.6, chance.random() < 0.2
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=240)
    headers = {"Content-Type": "application/json", "User-Agent": f"client-{number % CLIENTS}"}
    try:
        connection.request("POST", "/v1/chat/completions", json.dumps(body | {"stream": stream}), headers)
        if leaves:  # While it waits, or after its first chunks.
            if stream and chance.random() < 0.7:
                connection.getresponse().read(chance.randrange(1, 600))
            return "left"
        text = connection.getresponse().read().decode()
    finally:
        connection.close()
    if stream:
        *events, done = (event.removeprefix("data: ") for event in text.split("\n\n")[:-1])
        chunks = list(map(json.loads, events))
        whole = done == "[DONE]" and len({chunk["id"] for chunk in chunks}) == 1
        reply = whole and "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    else:
        reply = json.loads(text)["choices"][0]["message"]["content"]
    return "right" if reply == expected else f"wrong: {reply!r} for {expected!r}"


if __name__ == "__main__":
    port, cases = urlsplit(sys.argv[1]).port, json.loads(sys.argv[2])
    with ThreadPoolExecutor(CLIENTS) as pool:
        print(json.dumps(Counter(pool.map(lambda number: request(port, cases, number), range(int(sys.argv[3]))))))
