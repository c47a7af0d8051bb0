"""FastAPI and uvicorn round `implicit`, set up for speed, on one of our models' factors.

It has uvloop and httptools, no access log, no thread pool, no response model and one BLAS thread.
"""

import socket
import sys

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from threadpoolctl import threadpool_limits

import alswr
from bench.ranking.recommend import peer_of


def main():
    model = alswr.load(sys.argv[1])
    (peer, seen), app = peer_of(model), FastAPI()
    rows = {str(user): row for row, user in enumerate(model.user_ids)}
    items = [str(item) for item in model.item_ids]

    @app.get("/recommend")
    async def recommend(user: str, top: int = 10):
        ids, scores = peer.recommend(rows[user], seen[rows[user]], top)
        pairs = zip(ids.tolist(), scores.tolist(), strict=True)
        return JSONResponse({"items": [{"item": items[n], "score": x} for n, x in pairs]})

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    config = uvicorn.Config(
        app,
        http="httptools",
        loop="uvloop",
        log_level="error",
        access_log=False,
        proxy_headers=False,
    )
    with threadpool_limits(1):
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
