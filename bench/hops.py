"""Baselines on bare ZeroMQ: a source, a middle and an end, as three processes."""

import multiprocessing
import tempfile
import time
from functools import partial

import numpy as np
import zmq


def _source(endpoint, arrays, count, period_s):
    socket = zmq.Context().socket(zmq.PUSH)
    socket.hwm = 32
    socket.bind(endpoint)
    for at in range(count):
        if period_s:
            time.sleep(period_s)
        socket.send(time.monotonic_ns().to_bytes(8), zmq.SNDMORE)
        socket.send(arrays[at % len(arrays)], copy=False)
    socket.context.destroy()


def _middle(source, end, count, work):
    context = zmq.Context()
    inlet, outlet = context.socket(zmq.PULL), context.socket(zmq.PUSH)
    inlet.hwm = 32
    inlet.connect(source)
    outlet.connect(end)
    for _ in range(count):
        stamp, payload = inlet.recv(), inlet.recv(copy=False)
        outlet.send(stamp + work(payload) if work else stamp)
    context.destroy()


def _estimate(pipeline, payload):
    return pipeline.predict(np.frombuffer(payload, np.float32)[None]).tobytes()


def through_two_hops(arrays, count, period_s=0.0, pipeline=None) -> tuple[float, float]:
    """Messages a second, and their median latency in seconds, leaving out the first tenth. Nothing is lost."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.PULL) as end:
        first, second = f"ipc://{folder}/first", f"ipc://{folder}/second"
        end.bind(second)
        processes = [
            spawn.Process(target=_source, args=(first, arrays, count, period_s)),
            spawn.Process(target=_middle, args=(first, second, count, pipeline and partial(_estimate, pipeline))),
        ]
        for process in processes:
            process.start()
        stamps_ns = [(int.from_bytes(end.recv()[:8]), time.monotonic_ns()) for _ in range(count)]
        for process in processes:
            process.join()
    sent_ns, received_ns = np.transpose(stamps_ns[count // 10 :])
    return 1e9 * (received_ns.size - 1) / np.ptp(received_ns), float(np.median(received_ns - sent_ns)) / 1e9
