"""Assignment throughput compared with an empty FastAPI route, and durability after SIGKILL.

    python benchmarks/site_serving.py

Both servers are one uvicorn process on loopback, with the same event loop and HTTP parser. Every
assignment is for a new visitor, and so writes a row. The load comes from this process.
"""

import argparse
import asyncio
import datetime as dt
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import uvloop
from sqlalchemy import text

from geoab_tasks.demo.site import insert_simulated_visits, run_site_tasks
from geoab_tasks.orchestration.standalone.home import Home, open_home
from geoab_tasks.simulation.shop_traffic import LAYOUT
from geoab_tasks.site.storage.layouts import save_layout

SETTINGS = '[markets.fi]\ntimezone = "UTC"\nsite.requests_per_minute = 100_000_000'
EMPTY_SERVER = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()

@app.post("/sites/fi/assign")
async def return_empty():
    return {}

uvicorn.run(app, port=int(sys.argv[1]), access_log=False, log_level="warning")
"""
REQUEST_HEAD = "POST /sites/fi/assign HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\r\n"


@dataclass
class LoadResult:
    acknowledged: list[str] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    error_count: int = 0


async def send_load(port: int, features: list[str], connections: int, seconds: float) -> LoadResult:
    """Each connection sends its next request after it receives the previous response."""
    result, feature_cycle = LoadResult(), itertools.cycle(features)
    deadline = time.perf_counter() + seconds

    async def send_requests() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent_at := time.perf_counter()) < deadline:
            user_id = uuid.uuid4().hex
            body = f'{{"user_id":"{user_id}","features":{next(feature_cycle)}}}'
            writer.write((REQUEST_HEAD.format(len(body)) + body).encode())
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(head.split(b"content-length: ")[1].split(b"\r")[0]))
            result.latencies.append(time.perf_counter() - sent_at)
            if head.startswith(b"HTTP/1.1 200"):
                result.acknowledged.append(user_id)
            else:
                result.error_count += 1
        writer.close()

    await asyncio.gather(*(send_requests() for _ in range(connections)), return_exceptions=True)
    return result


@contextmanager
def run_server(home: Home, *command: str) -> Iterator[tuple[psutil.Popen, int]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {"GEOAB_HOME": str(home.directory)}
    arguments = [sys.executable, *command, str(port)]
    with psutil.Popen(arguments, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while not uvloop.run(send_load(port, ["{}"], 1, 0.01)).acknowledged:
                assert process.poll() is None, "the server did not start"
                time.sleep(0.2)
            yield process, port
        finally:
            if process.poll() is None:
                process.terminate()


def train_policy(home: Home) -> list[str]:
    """Give the site the demo's slots and a learned policy. Return its visitors' features."""
    market, start = home.config.get_market("fi"), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    with home.store.begin() as connection:
        save_layout(connection, "fi", LAYOUT, replaces=0, saved_by="benchmark", saved_at=start)
        visits = insert_simulated_visits(connection, market, start, days=1, per_day=20_000)
    run_site_tasks(home.store, market, start + dt.timedelta(days=2))
    return visits["features"].tolist()


def sum_cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes if process.is_running())


def compare_throughput(
    home: Home, servers: dict, features: list[str], connections: int, seconds: float
) -> None:
    postgres = psutil.Process(
        int((home.server.data_directory / "postmaster.pid").read_text().split()[0])
    )
    rounds: dict[str, list[dict]] = {name: [] for name in servers}
    for _, (name, (process, port)) in itertools.product(range(3), servers.items()):
        processes = [process, *postgres.children()] if name == "geoab" else [process]
        initial_cpu_seconds = sum_cpu_seconds(processes)
        result = uvloop.run(send_load(port, features, connections, seconds))
        cpu_seconds = sum_cpu_seconds(processes) - initial_cpu_seconds
        assert not result.error_count
        percentiles = statistics.quantiles(result.latencies, n=100)
        rounds[name].append(
            {
                "per second": len(result.acknowledged) / seconds,
                "CPU µs per request": 1e6 * cpu_seconds / len(result.acknowledged),
                "median ms": 1e3 * percentiles[49],
                "p99 ms": 1e3 * percentiles[98],
            }
        )
    medians = {
        name: {key: round(statistics.median(row[key] for row in rows), 1) for key in rows[0]}
        for name, rows in rounds.items()
    }
    for name, metrics in medians.items():
        print(f"{connections:>4} connections, {name}: {json.dumps(metrics, ensure_ascii=False)}")
    print(f"     ratio: {medians['geoab']['per second'] / medians['empty']['per second']:.2f}")


def check_crash_durability(
    home: Home, process: psutil.Popen, port: int, features: list[str]
) -> None:
    async def kill_under_load() -> LoadResult:
        asyncio.get_running_loop().call_later(2, process.kill)
        return await send_load(port, features, 256, 10)

    acknowledged = uvloop.run(kill_under_load()).acknowledged
    with home.store.connect() as connection:
        stored = set(connection.scalars(text("select user_id from geoab.site_visits")))
    print(f"SIGKILL: {len(acknowledged):,} acknowledged, {len(set(acknowledged) - stored)} lost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, nargs="+", default=[1, 64, 256])
    parser.add_argument("--seconds", type=float, default=3, help="duration of each of 3 rounds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        (Path(directory) / "geoab.toml").write_text(SETTINGS)
        with open_home(Path(directory)) as home:
            features = train_policy(home)
            with (
                run_server(home, "-c", EMPTY_SERVER) as empty,
                run_server(home, "-m", "geoab_tasks.cli", "serve", "--port") as geoab,
            ):
                servers = {"empty": empty, "geoab": geoab}
                for connections in options.connections:
                    compare_throughput(home, servers, features, connections, options.seconds)
                check_crash_durability(home, *geoab, features)


if __name__ == "__main__":
    main()
