"""A real vLLM server on loopback, started as the manual says."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import torch

from tests.support import ROOT, free_port

FLAGS = "--host 127.0.0.1 --logprobs-mode processed_logprobs --enable-prompt-tokens-details"
FLAGS += " --enforce-eager --block-size 32 --no-enable-chunked-prefill --disable-uvicorn-access-log"


class Server:
    def __init__(self, model, dtype, *flags):
        self.model, port = model, free_port()
        self.url, self._flags = f"http://127.0.0.1:{port}", [f"--port={port}", f"--dtype={dtype}", *flags]

    def start(self):
        flags = [*FLAGS.split(), *self._flags, *(["--gpu-memory-utilization=0.3"] if torch.cuda.is_available() else [])]
        flags += ["--worker-extension-cls=tests.emulated_bf16.InWorker"] if "--dtype=bfloat16" in flags else []
        environment = os.environ | {"VLLM_SERVER_DEV_MODE": "1", "PYTHONPATH": f"{ROOT}:{ROOT / 'envs'}"}
        # Otherwise a CPU's worker gets a process of its own, which a GPU's does not.
        environment["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        command = [Path(sys.executable).with_name("vllm"), "serve", self.model, *flags]
        self.process = subprocess.Popen(command, env=environment, stdout=sys.__stderr__, start_new_session=True)

    def wait(self):
        for _ in range(600):
            assert self.process.poll() is None, "the server died"
            with suppress(OSError), urlopen(f"{self.url}/health"):
                return
            time.sleep(1)
        raise TimeoutError

    def send(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.process.wait()


@contextmanager
def serving(model, dtype, *flags):
    server = Server(model, dtype, *flags)
    server.start()
    try:
        server.wait()
        yield server
    finally:
        server.kill()
